/* Which process runs which language runtime, and how many of their stacks could be read. */
#pragma once

#include "ingest/tasks.h"

/* Of one version of a runtime. */
struct runtime_tally {
    char version[sizeof(((struct runtime_file *)0)->version)];
    bool supported;
    const char *gap_remedy;
    struct runtime_counts {
        uint64_t samples, gaps, polled;
    } now, earlier; /* in this interval, and in those before */
};

/* A zeroed one is empty. */
struct runtimes {
    VECTOR(struct runtime_tally) tallies;
    struct script_stack stack; /* of the sample at hand */
    struct memory *memory;
    struct buffer snapshot;  /* that was last polled */
    uint64_t last_late_read; /* the latest sample's time, of a runtime that has `idle_threads` */
};

void runtimes_deinit(struct runtimes *runtimes);

/* Tells LISTENER if the RECORD_MAP is of a runtime, without waiting for that record's turn. */
must_check struct error *runtimes_announce(const struct ingest_listener *listener,
                                           const struct record *record, struct mapped_file *file);
/* Tells it again, now and then, of a process that it may have missed, such as an early fork. */
must_check struct error *runtimes_remind(const struct ingest_listener *listener,
                                         struct process *process, uint64_t time);
/* The same for a task that was just made, if it is likely to go on running the runtime. */
must_check struct error *runtimes_fork(const struct ingest_listener *listener,
                                       struct process *child, uint64_t time);
/* In its turn: if it is of a runtime, PROCESS runs that from now on. */
must_check struct error *runtimes_map(struct task_set *tasks, struct process *process,
                                      const struct record *record, struct mapped_file *file);

/* Gives the sample a snapshot, which lasts until the next call, if PROCESS's runtime needs one. */
must_check struct error *runtimes_poll(struct runtimes *runtimes, const struct process *process,
                                       struct record *record);
/* Fills `stack`, and counts the outcome. */
must_check struct error *runtimes_find_frames(struct runtimes *runtimes,
                                              const struct process *process,
                                              const struct record *record,
                                              const struct unwind_request *request,
                                              const struct unwind_result *native);

must_check struct error *runtimes_report(const struct runtimes *runtimes, struct profile *profile);
/* The counts start again from 0; or take back in all that earlier intervals counted. */
void runtimes_begin_interval(struct runtimes *runtimes);
void runtimes_join_intervals(struct runtimes *runtimes);
