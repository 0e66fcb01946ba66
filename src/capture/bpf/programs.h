/* The eBPF programs in the kernel. Only descriptors hold them, so they end with this process. */
#pragma once

#include "capture/bpf/kernel/shared.h"
#include "capture/target/target.h"

typedef VECTOR(const char *) program_names;

struct programs;

/* What loading needs: the capabilities, and the kernel's BTF. */
bool may_load_programs(void);
bool has_kernel_types(void);

/*
 * Loads the named programs, and those that follow the target, and attaches the ones that name their
 * own tracepoint. Nothing is recorded yet.
 */
must_check struct error *programs_create(const struct target *target,
                                         const struct settings *settings,
                                         const program_names *names, struct programs **result);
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
void programs_forget_block(struct programs *programs, uint32_t pid, uint64_t address);
/* The counts of a meter, summed over the CPUs. */
struct meter programs_read_meter(struct programs *programs, size_t source, size_t which);
struct losses programs_losses(const struct programs *programs);
