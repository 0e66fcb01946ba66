/* From the names after -e to their collectors. */
#pragma once

#include "capture/collector.h"

/* Adds one for each of the recording's events, and for its trigger. */
must_check struct error *add_collectors(struct collectors *collectors, struct recording *recording,
                                        struct program_plan *plan);

extern const struct event_type counter_events, wait_events, alloc_events, io_events, lock_events,
    tracepoint_events, kprobe_events, uprobe_events;
