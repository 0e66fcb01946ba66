/* The eBPF programs in the kernel. Only descriptors hold them, so they end with this process. */
#pragma once

#include "capture/bpf/plan.h"
#include "capture/target/target.h"

struct programs;
struct runtime_notice;

/* What loading needs: the capabilities, and the kernel's BTF. */
bool may_load_programs(void);
bool has_kernel_types(void);

/*
 * Loads PLAN's programs, and those that follow the target, and attaches the ones that name their
 * own tracepoint. Nothing is recorded yet.
 */
must_check struct error *programs_create(const struct target *target,
                                         const struct program_plan *plan, struct programs **result);
void programs_destroy(struct programs *programs);

/* Has the program NAME run for the perf event FD. */
must_check struct error *programs_attach(struct programs *programs, const char *name, int fd,
                                         uint64_t cookie);
/* Runs the iterator NAME over every task. */
must_check struct error *programs_iterate(struct programs *programs, const char *name);
/* Follows the tasks that TARGET lists. */
must_check struct error *programs_adopt(struct programs *programs, const struct target *target);
volatile struct controls *programs_controls(struct programs *programs);

int programs_ring(const struct programs *programs);
void programs_set_stack_top(struct programs *programs, uint32_t tid, uint64_t top);
void programs_set_large_frames(struct programs *programs, uint32_t tid,
                               const struct frame_insides *frames);
void programs_watch_runtime(struct programs *programs, const struct runtime_notice *notice);
void programs_forget_block(struct programs *programs, uint32_t pid, uint64_t address);
/* A bit for each followed process, with `marks_pids`. */
const volatile __u64 *programs_followed_pids(const struct programs *programs);

/* These are summed over the CPUs. The CPU time is that of the followed tasks. */
struct event_counts programs_count(struct programs *programs, size_t collector, size_t which);
uint64_t programs_cpu_time(struct programs *programs);
struct losses programs_losses(const struct programs *programs);
