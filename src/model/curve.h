/*
 * A curve is an event whose amount rises and falls, such as the bytes that a heap holds. Its rows
 * are changes, with weights in two's complement. The rows of one time are one point of the curve,
 * and what is held there is the sum of all rows up to it. So a filter on stacks or threads leaves a
 * curve too, with a peak of its own.
 *
 * The rows that share a stack, a thread and labels are one series. No series falls below zero.
 */
#pragma once

#include "model/profile.h"

#define CURVE_DROPPED UINT32_MAX

struct peak {
    uint64_t weight, time;
    size_t end; /* it is the sum of the rows before this index */
};

/* Answers questions about a curve whose rows are in order. A zeroed one may be deinitialised. */
struct curve_reader {
    const struct event *event;
    /* By row: the first row of its series. Set it to CURVE_DROPPED to leave a series out. */
    uint32_t *series;
    /* By row, after a sum: what its series holds if it is that series' first row, and else 0. */
    uint64_t *held;
};

must_check bool curve_reader_init(struct curve_reader *reader, const struct event *event);
void curve_reader_deinit(struct curve_reader *reader);
/* Sets `held` from the rows before END. */
void curve_reader_sum(struct curve_reader *reader, size_t end);
/* Sets `held` to the most that each series holds up to END, whenever that is. */
void curve_reader_sum_peaks(struct curve_reader *reader, size_t end);
/*
 * The first of the highest points from FROM up to, but not including, TO. What is held at FROM
 * counts as a point. A range that starts after the profile's LAST_TIME has nothing.
 */
struct peak curve_reader_peak(const struct curve_reader *reader, uint64_t from, uint64_t to,
                              uint64_t last_time);

/* The peak of the whole curve. */
struct peak curve_peak(const struct event *event);
/* One number for any event: its total, or a curve's peak. */
uint64_t event_amount(const struct event *event);
bool profile_has_curve(const struct profile *profile);

/* These give false when memory runs out. */

/* Replaces the rows before TIME by one point, which has what was held then. */
must_check bool curve_begin_at(struct event *event, uint64_t time);
/* Drops the rows from TIME on, and releases all that was held then. */
must_check bool curve_end_at(struct event *event, uint64_t time);
/* Has the curve reach TIME, with a row that changes nothing. */
must_check bool curve_extend_to(struct event *event, uint64_t time);

/* Makes EVENT, which has no rows yet, one that says what is held at a single moment. */
static inline void curve_make_gauge(struct event *event)
{
    event->flags = (event->flags & ~(unsigned)EVENT_CURVE) | EVENT_GAUGE;
}
