/*
 * A sink is where intervals go, such as a file. Each has a queue and a thread of its own, so one
 * that is slow holds up neither the recording nor another sink. One thread calls these functions.
 */
#pragma once

#include "engine/sink/interval.h"

struct sink_options {
    unsigned forms; /* the enum interval_form that it takes */
    /*
     * Called on the sink's thread, in order, and free to block. An error ends the recording, but
     * the remaining intervals still come. To keep one past the call, retain it.
     */
    struct error *(*take)(void *context, struct interval *interval);
    void *context;
};

struct sink;

must_check struct error *sink_start(const struct sink_options *options, struct sink **result);
/* Queues INTERVAL if the sink takes its form. Never waits, and never refuses for want of room. */
must_check struct error *sink_push(struct sink *sink, struct interval *interval);
/*
 * Whether more than LIMIT bytes wait. The largest interval is not counted, since one alone may be
 * of any size without the sink being slow.
 */
bool sink_is_full(struct sink *sink, size_t limit);
bool sink_has_failed(struct sink *sink);
/* Waits until all that is queued has been taken, frees the sink, and gives its first error. */
must_check struct error *sink_finish(struct sink *sink);
