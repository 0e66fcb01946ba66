/*
 * Turns the channel's entries into messages for the accountant. A thread that runs a language
 * runtime stands still until its entry is read here, so that its frames are those of the call.
 */
#pragma once

#include "capture/dispatch.h"
#include "capture/preload/followed.h"
#include "capture/preload/reader.h"

/* Set the first three members; the rest starts as zero. */
struct relay {
    struct collector *collector;
    struct followed *followed;
    struct channel_reader reader;

    struct buffer fetched_stack;
    uint64_t strangers;     /* entries of tasks that are not known to have the library */
    double bytes, variance; /* of all the samples' weights */
};

void relay_deinit(struct relay *relay);

/* The records of tasks have been dispatched up to the time KNOWN. *MORE: call it again at once. */
must_check struct error *relay_entries(struct relay *relay, struct dispatch *dispatch,
                                       uint64_t known, bool *more);
