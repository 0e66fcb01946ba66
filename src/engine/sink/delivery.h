/*
 * The recording thread's side of the sinks: cuts the live profile into intervals, and queues them.
 * Nothing here waits for a sink, but delivery_finish.
 */
#pragma once

#include "engine/sink/sink.h"
#include "format/wick/wick_file.h"

/* A zeroed one has no sinks. */
struct delivery {
    VECTOR(struct sink *) sinks;
    unsigned forms; /* that any sink takes */
    unsigned serial, last_serial;
    uint64_t start_time, start_date; /* of this interval */
    struct output encoded;           /* in memory */
    struct wick_writer *writer;
};

must_check struct error *delivery_add_sink(struct delivery *delivery,
                                           const struct sink_options *options);
/* Waits for every sink to take what is queued, frees all, and gives the first of their errors. */
must_check struct error *delivery_finish(struct delivery *delivery);

/* See sink_is_full. While any is, the caller sends nothing but the recording's end. */
bool delivery_is_full(const struct delivery *delivery, size_t limit);
bool delivery_has_failed(const struct delivery *delivery);

/* An interval starts at PROFILE's `start_time`, which is DATE nanoseconds after 1970. */
void delivery_begin_interval(struct delivery *delivery, struct profile *profile, uint64_t date,
                             bool numbered);
/* Sends what PROFILE has gained, in a form of INTERVAL_STREAM, and moves its events' `barrier`. */
must_check struct error *delivery_send_piece(struct delivery *delivery, struct profile *profile,
                                             enum interval_form form);
/*
 * Sends PROFILE as INTERVAL_WHOLE or INTERVAL_COPY. If it is FINISHED, it is lent and not copied,
 * and must stay as it is until delivery_finish.
 */
must_check struct error *delivery_send_profile(struct delivery *delivery, struct profile *profile,
                                               enum interval_form form, bool finished);
