/*
 * What both back ends take from perf_event: the events that interrupt the target, and the records
 * of its mappings, names, forks and exits.
 */
#pragma once

#include "capture/backend.h"
#include "capture/drain.h"
#include "capture/perf/events.h"
#include "capture/target/cpu_time.h"
#include "ingest/perf_record.h"
#include "ingest/procfs.h"

struct perf_session {
    struct dispatch *dispatch;
    struct recording *recording;
    struct perf_events events;
    struct ring_set task_rings, sample_rings;
    struct drain *drain;
    struct batch batch;
    struct perf_layout layout; /* of every record that is no sample */
    struct perf_record *decoded;
    struct map cpus; /* see hotplug.h */
    struct cpu_time cpu_time;

    /* Not NULL: task records come from whole CPUs, and those of processes with a bit here count. */
    const volatile __u64 *followed_pids;
    struct record_sink observer; /* also sees the task records, if it is set */
    bool command_has_run, kernel_counts_losses, has_uncounted_losses;

    struct perf_tally {
        uint64_t lost, throttled;
        struct perf_reading window_start, total; /* of a hardware counter */
    } tallies[MOST_COLLECTORS + 1];              /* the last is of the task records */
    uint64_t next_scaling;
};

/* SESSION is zeroed. Call perf_session_deinit whatever the outcome. The caller opens the rings. */
must_check struct error *perf_session_init(struct perf_session *session, struct dispatch *dispatch);
void perf_session_deinit(struct perf_session *session);

must_check struct error *perf_session_open_task_records(struct perf_session *session);
/* Counts the target's CPU time, unless it is the whole system. */
must_check struct error *perf_session_open_clocks(struct perf_session *session);
/* The rings in OPTIONS, and its limit, are set here. */
must_check struct error *perf_session_open_drain(struct perf_session *session,
                                                 struct drain_options options);

void perf_session_start(struct perf_session *session);
/*
 * Lists a running target again, and opens the events on the threads that it has started meanwhile.
 * Some of them began before their creator had events to pass on. *MORE says whether to repeat this.
 */
must_check struct error *perf_session_catch_up(struct perf_session *session, size_t round,
                                               bool *more);

/* Fills `batch`, and dispatches its task records, and what the collectors read themselves. */
must_check struct error *perf_session_read(struct perf_session *session);
/* Counts a decoded record that tells of losses or throttling. Gives whether it was one. */
bool perf_session_count(struct perf_session *session, const struct perf_record *decoded);
/* Asks the kernel how many records have been lost, where it can tell. Gives whether more may be. */
must_check struct error *perf_session_recount(struct perf_session *session, bool *more);
/* Sets what it knows of TOTALS, given the CPU time that has been COUNTED. */
must_check struct error *perf_session_update(struct perf_session *session, uint64_t counted,
                                             struct backend_totals *totals);
