/* The CPU time that the target really used, to set beside what the samples account for. */
#pragma once

#include "capture/target/target.h"

/* A zeroed one is ready for cpu_time_start. */
struct cpu_time {
    uint64_t busy_before; /* of the whole system */
    /* The running processes that are still there, and their own accounts at the start. */
    u32_vector processes;
    uint64_t accounted_before;
    uint64_t uncounted; /* the most by which those accounts have been ahead of the count */
};

void cpu_time_start(struct cpu_time *self, const struct target *target);
void cpu_time_deinit(struct cpu_time *self);

/*
 * perf's clocks stop before a process is torn down, and the scheduler's accounts do not. These two
 * let a back end that counts with those clocks add what /proc shows beyond its COUNTED time.
 */
must_check struct error *cpu_time_watch_processes(struct cpu_time *self,
                                                  const struct target *target);
void cpu_time_compare(struct cpu_time *self, const struct target *target, uint64_t counted);

/* COUNTED is what the back end has counted of a target that is not the whole system. */
uint64_t cpu_time_used(const struct cpu_time *self, const struct target *target, uint64_t counted);
