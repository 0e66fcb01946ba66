/*
 * The way from a back end to the collectors. Records and messages go in as they are read. Ingest
 * puts them in order of time and unwinds their stacks, and each message then reaches its collector.
 */
#pragma once

#include "base/clock.h"
#include "capture/collector.h"
#include "capture/storm.h"

struct dispatch {
    struct recording *recording;
    struct collectors *collectors;
    struct storm storm;
    struct map known_processes; /* of a cgroup, which a running process may join */
    struct map own_threads;     /* for TARGET_SELF */
    bool trigger_is_queued;
};

/* Call dispatch_deinit whatever the outcome. */
must_check struct error *dispatch_init(struct dispatch *dispatch, struct recording *recording,
                                       struct collectors *collectors);
void dispatch_deinit(struct dispatch *dispatch);

/* Learns from /proc of the target's processes that were running already. */
must_check struct error *dispatch_running_processes(struct dispatch *dispatch);
/* Takes a mapping, a name, a fork, an exit or a command line. */
must_check struct error *dispatch_task_record(struct dispatch *dispatch,
                                              const struct record *record);
/*
 * RECORD is the sample that comes with MESSAGE, or a note of its time and task. One that is
 * IN_ORDER, since none still to come is earlier, is spared the copy into the queue.
 */
must_check struct error *dispatch_message(struct dispatch *dispatch, struct record *record,
                                          const struct message *message, bool in_order);
/* Queues MESSAGE as a note with the time and the task of ABOUT. */
must_check struct error *dispatch_note(struct dispatch *dispatch, const struct record *about,
                                       struct message message);
/* Delivers all that is queued up to TIME. */
must_check struct error *dispatch_advance(struct dispatch *dispatch, uint64_t time);
