/* A view's weight over time, in all or by thread. */
#pragma once

#include "query/view.h"

/* From FROM up to, but not including, TO. A zeroed range is none. */
struct time_range {
    uint64_t from, to;
};

static inline uint64_t range_length(struct time_range range)
{
    return range.to - range.from;
}

static inline bool range_equal(struct time_range a, struct time_range b)
{
    return a.from == b.from && a.to == b.to;
}

/* The INDEXth of COUNT equal parts. */
struct time_range range_part(struct time_range range, size_t index, size_t count);
/* Which of COUNT equal parts holds TIME, or is nearest to it. */
size_t range_part_at(struct time_range range, uint64_t time, size_t count);

/* Whether a sample's weight is the stretch of time that ends with it. */
bool view_has_durations(const struct view *view);

struct lane {
    uint32_t thread; /* the latest row of its task */
    uint64_t weight;
};

struct lanes {
    VECTOR(struct lane) busiest; /* by falling weight */
    size_t task_count;           /* of all that have weight */
    u32_vector by_thread;        /* a thread's index in `busiest`, or LANE_NONE */
};

#define LANE_NONE UINT32_MAX

/* Finds the LIMIT busiest tasks of RANGE. A task keeps its lane through renames and execs. */
must_check struct error *lanes_find(struct lanes *lanes, const struct view *view,
                                    struct time_range range, size_t limit);
void lanes_deinit(struct lanes *lanes);

struct bucket {
    double weight, waiting; /* the second is part of the first */
};

struct timeline {
    VECTOR(struct bucket) buckets; /* row after row */
    double peak;
};

/*
 * Sums RANGE into COUNT buckets, in a row for each of LANES, or in one row if that is NULL. A
 * duration is spread over the buckets that it covers. A curve's bucket has the most that it held.
 */
must_check struct error *timeline_fill(struct timeline *timeline, const struct view *view,
                                       struct time_range range, size_t count,
                                       const struct lanes *lanes);
void timeline_deinit(struct timeline *timeline);

/*
 * What each lane was doing in the middle of each of COUNT parts of RANGE: row after row, the node
 * of the nearest sample, or VIEW_DROPPED where there is none.
 */
must_check struct error *timeline_trace(const struct view *view, struct time_range range,
                                        size_t count, const struct lanes *lanes, u32_vector *nodes);
