/*
 * Waits without eBPF. PERF_RECORD_SWITCH says when a thread leaves a CPU and comes back, but has no
 * stack, so wick looks at the threads that are asleep, through /proc.
 */
#pragma once

#include "base/clock.h"
#include "capture/recording.h"

#define PEEK_INTERVAL (5 * MILLISECOND)

/* A zeroed one is empty. */
struct switches {
    struct map sleepers; /* by pid and tid: when a sleep began that has not been looked at */
    bool refused;        /* wick may not look */
    struct map members;  /* the threads in the recorded cgroup, as of the last roll call */
    uint64_t next_roll_call;
};

void switches_deinit(struct switches *switches);

must_check struct error *switches_open(struct capture *capture, struct source *source);
/* These give SOURCE the notes and samples that the eBPF programs would. */
must_check struct error *switches_find_waiting(struct switches *switches, struct capture *capture,
                                               struct source *source);
must_check struct error *switches_observe(struct switches *switches, struct capture *capture,
                                          struct source *source, const struct perf_record *record);
must_check struct error *switches_peek(struct switches *switches, struct capture *capture,
                                       struct source *source);
/*
 * No record tells that a thread has left a cgroup, and that of an exit may be lost. When it is time
 * to ask which of COUNT threads are present, this sets *TIME to now; otherwise to 0.
 */
must_check struct error *switches_call_roll(struct switches *switches, struct capture *capture,
                                            size_t count, uint64_t *time);
bool switches_is_present(const struct switches *switches, const struct capture *capture,
                         uint32_t tid);
/* Sets the problem that says what is approximate. */
void switches_explain(const struct switches *switches, struct capture *capture,
                      struct source *source);
