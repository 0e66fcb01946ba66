/* Opening perf events on a target, and saying why the kernel refuses. */
#pragma once

#include "capture/perf/rings.h"
#include "capture/target/target.h"

#include <linux/perf_event.h>

typedef VECTOR(int) fd_vector;

/* Disabled, on wick's clock, and with the fields that all of wick's records have. */
struct perf_event_attr perf_attr(uint32_t type, uint64_t config);
/* A descriptor, or -1 and errno. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);
/* 0, or why that event can't be opened. It is never started. */
int perf_try(const struct perf_event_attr *attr, int pid, int cpu);
/* Whether kernel.perf_event_paranoid keeps this process from what it allows everyone at LEVEL. */
bool paranoia_forbids(long long level);
/* For a failed perf_open. WIDE says that a whole CPU was asked for. */
makes_error struct error *perf_refusal(int number, const char *subject, bool wide);

enum perf_scope {
    ON_TARGET,    /* its tasks and those that they start, on the chosen CPUs */
    ON_PROCESSES, /* every thread of the target's processes, on every CPU */
    ON_CPUS,      /* every task on the chosen CPUs, for a program that filters */
};

struct perf_request {
    struct perf_event_attr attr;
    enum perf_scope scope;
    const struct ring_set *rings; /* to write to, or NULL */
    fd_vector *fds;               /* to append the descriptors to */
};

/* Whether the scope means events of tasks, rather than one event of each CPU. */
bool perf_is_on_tasks(const struct target *target, enum perf_scope scope);
const u32_vector *perf_cpus_of(const struct target *target, enum perf_scope scope);
/* Events on a command start when it does; all others wait for perf_enable. */
must_check struct error *perf_open_on_tasks(const struct target *target,
                                            const struct perf_request *request);
must_check struct error *perf_open_on_cpu(const struct target *target,
                                          const struct perf_request *request, uint32_t cpu);

void perf_enable(const fd_vector *fds, bool enable);
/* The sum of their counts, children included. */
uint64_t perf_count(const fd_vector *fds);
/* Takes FD over, even if memory runs out. */
must_check struct error *keep_fd(fd_vector *fds, int fd);
void close_all(fd_vector *fds);
