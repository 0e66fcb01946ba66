/*
 * Waits without eBPF. PERF_RECORD_SWITCH says when a thread leaves a CPU and comes back, but has no
 * stack, so wick looks at the threads that are asleep, through /proc. This turns both into the
 * messages that the eBPF programs would send.
 */
#pragma once

#include "capture/dispatch.h"
#include "ingest/perf_record.h"

#define PEEK_INTERVAL (5 * MILLISECOND)

/* Set the first two members; the rest starts as zero. */
struct switches {
    struct dispatch *dispatch;
    struct collector *collector;
    struct map threads;  /* struct switching_thread, by tid */
    struct map sleepers; /* by pid and tid: when a sleep began that has not been looked at */
    struct buffer stack;
    uint64_t next_census, census_cost;
    bool tells_preemption; /* the kernel's records do */
    const char *refusal;   /* why wick may not look, or NULL */
};

void switches_deinit(struct switches *switches);

/* Reports the threads that are running or asleep as the recording starts. */
must_check struct error *switches_start(struct switches *switches);
/* Task records come in order of time, and before the switches that were read with them. */
must_check struct error *switches_take_task_record(struct switches *switches,
                                                   const struct record *record);
must_check struct error *switches_take_switch(struct switches *switches,
                                              const struct perf_record *decoded);
/* Says that records were lost from FROM up to TO. */
must_check struct error *switches_note_gap(struct switches *switches, uint64_t from, uint64_t to,
                                           bool loses_switches);
/* Looks at the threads that have fallen asleep, and now and then for those that have gone. */
must_check struct error *switches_poll(struct switches *switches);
/* Sets the problem that says what is approximate. */
void switches_explain(const struct switches *switches);
