/* perf_event_open: what this kernel has of it, and why it refuses. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <linux/perf_event.h>

enum { SHORTEST_TIMER_PERIOD = 10000 }; /* nanoseconds; the kernel's timers go no faster */

/* Disabled, on wick's clock, and with the fields that all of wick's records have. */
struct perf_event_attr perf_attr(uint32_t type, uint64_t config);
/* Of an event that counts nothing, and that needs no privileges. */
struct perf_event_attr perf_dummy_attr(void);
/* A descriptor, or -1 and errno. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);
/* 0, or why it can't be opened. The event is never started. */
int perf_try(const struct perf_event_attr *attr, int pid, int cpu);

bool may_sample_kernel(void);
bool perf_counts_losses(void);            /* since Linux 6.0 */
bool perf_can_inherit_threads_only(void); /* since Linux 5.13 */
/* Since Linux 5.7, unless the controller is bound to a hierarchy of version 1. */
bool perf_can_sample_cgroups(void);
/* The sample types that give the task's cgroup, or 0. */
uint64_t perf_cgroup_fields(void);

/* Whether kernel.perf_event_paranoid keeps this process from what it allows everyone at LEVEL. */
bool paranoia_forbids(long long level);
/* For a failed perf_open. WIDE says that a whole CPU was asked for. */
makes_error struct error *perf_refusal(int number, const char *subject, bool wide);

/* What reading an event gives, if it was opened with perf_read_format. */
struct perf_reading {
    uint64_t count;
    uint64_t enabled, running; /* nanoseconds that it wanted a counter, and had one */
    uint64_t lost;             /* records that found its ring full; 0 unless perf_counts_losses */
};

uint64_t perf_read_format(void);
/* Adds nothing if FD is -1. */
void perf_add_reading(int fd, struct perf_reading *sum);
/* By how much an event's counts fell short between two readings, because it lacked a counter. */
double perf_scale(const struct perf_reading *before, const struct perf_reading *after);

typedef VECTOR(int) fd_vector;

/* Takes FD over, even if memory runs out. */
must_check struct error *keep_fd(fd_vector *fds, int fd);
void close_all(fd_vector *fds);
