/*
 * The scheduler's tracepoints about another task, such as sched_waking, give a sample to the perf
 * events of the task that runs, and then to those of the other task. So a target that wakes itself
 * gets each hit twice, and one that is woken from outside gets hits that are not its own. This
 * tells those samples from the true ones, for events that are opened on tasks.
 */
#pragma once

#include "capture/target/target.h"
#include "ingest/perf_record.h"

/* A zeroed one is empty. */
struct wakeups {
    bool in_use;
    struct map threads;    /* the target's: when each exited, or 0 */
    struct map own_events; /* by collector and CPU: the id of that of the task that runs there */
};

void wakeups_deinit(struct wakeups *wakeups);

/* Whether the event of this name is such a tracepoint. */
bool reaches_other_tasks(const char *event);
/* Has ATTR give what is needed here, which includes records of context switches. */
void wakeups_prepare(struct wakeups *wakeups, struct perf_event_attr *attr);
/* Notes the threads that run as the recording starts. */
must_check struct error *wakeups_start(struct wakeups *wakeups, const struct target *target);
/* Takes each fork and exit, before the samples that follow it. */
must_check struct error *wakeups_observe(struct wakeups *wakeups, const struct record *record);
/* These two take each CPU's samples and switches in order. */
must_check struct error *wakeups_check(struct wakeups *wakeups, size_t collector,
                                       const struct perf_record *sample, bool *is_true);
void wakeups_note_switch(struct wakeups *wakeups, size_t collector, uint32_t cpu);
