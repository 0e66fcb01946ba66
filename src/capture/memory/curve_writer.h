/*
 * Turns every change of what is held into few rows of a curve (model/curve.h). Changes are gathered
 * in steps of time. Each step gives two points: its highest moment, and its end. So the peak is
 * exact however long the steps are. A quiet program gets a step for each change; a busy one's steps
 * grow with the time that the curve covers, and its rows only with the logarithm of that.
 */
#pragma once

#include "capture/memory/origins.h"

/* What one origin holds. */
struct level {
    uint64_t now, at_peak, written;
    bool in_step, since_peak; /* whether it is in those lists */
};

/* A zeroed one has nothing; set `origins` and `event`. */
struct curve_writer {
    struct origins *origins;
    size_t event; /* in the profile */

    VECTOR(struct level) levels;    /* by origin */
    u32_vector in_step, since_peak; /* the origins that have changed in the step, and since then */
    uint64_t total, last_change;
    uint64_t step_start, peak, peak_time;
    size_t last_step_rows;

    uint64_t highest_written;
    /* The sum of the squares of what the blocks weigh; and at the peak, that over the total. */
    double squares, weight_at_peak;
    double credit; /* the rows that may be spent on ending steps early */
    uint64_t credit_time;
};

void curve_writer_deinit(struct curve_writer *writer);

/* CHANGE is one block's, in two's complement. All changes of one TIME take effect together. */
must_check struct error *curve_writer_change(struct curve_writer *writer, uint32_t origin,
                                             uint64_t change, uint64_t time);
/* No more changes will come up to TIME. Ends the step if that is due, or else with FORCE. */
void curve_writer_update(struct curve_writer *writer, uint64_t time, bool force);
