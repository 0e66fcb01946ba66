/*
 * A view's samples as JSON, for the page's timeline and thread filter; assets/page-samples.js reads
 * them. Time is cut into a few thousand ticks, and equal samples of a tick become one row. A curve
 * has two points in each tick, the highest and the last, and the rows of each are signed changes.
 */
#pragma once

#include "query/view.h"

/* All events of a page share their ticks, so that a range is the same in each. */
struct time_axis {
    uint64_t tick;                   /* in nanoseconds */
    uint64_t first_tick, tick_count; /* counted from the profile's first sample */
};

#define TIME_AXIS_NONE ((struct time_axis){.tick = 1, .tick_count = 1})

/* The ticks that cover the options' range. */
struct time_axis time_axis_of(const struct profile *profile, const struct view_options *options);
/* Appends the member "axis" and a comma. */
void time_axis_append(struct buffer *json, const struct time_axis *axis);

/*
 * Appends the member "samples" and a comma, unless the view has neither times nor threads.
 * DATA_INDEXES is what tree_data_append gave; for a curve, after view_weigh_every_peak.
 */
must_check struct error *sample_data_append(struct buffer *json, const struct view *view,
                                            const struct time_axis *axis,
                                            const uint32_t *data_indexes);
