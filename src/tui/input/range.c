#include "tui/input/range.h"

enum { MOST_STEPS = 15 };

uint64_t round_step(uint64_t least)
{
    uint64_t power = 1;
    while (power * 5 < least && power < UINT64_MAX / 50)
        power *= 10;
    return power >= least ? power : power * 2 >= least ? power * 2 : power * 5;
}

/* The selected range, within the timeline; or all of that. */
static struct time_range current_range(const struct viewer *viewer)
{
    struct time_range span = scene_span(viewer->scene), range = viewer->query.range;
    range = (struct time_range){MAX(range.from, span.from), MIN(range.to, span.to)};
    return range.from < range.to ? range : span;
}

static uint64_t column_time(const struct viewer *viewer)
{
    return MAX(range_length(scene_span(viewer->scene)) / (uint64_t)MAX(viewer->grid.width, 1), 1);
}

/* Moves the range by DISTANCE, up to the edge. With none, takes a round part at one end. */
static void shift_range(struct viewer *viewer, int direction, uint64_t distance)
{
    struct time_range span = scene_span(viewer->scene), range = current_range(viewer);
    if (range_equal(range, span)) {
        uint64_t length = round_step(range_length(span) / MOST_STEPS);
        range.from = direction > 0 ? span.from : span.to - length;
        range.to = range.from + length;
    } else if (direction > 0) {
        distance = MIN(distance, span.to - range.to);
        range = (struct time_range){range.from + distance, range.to + distance};
    } else {
        distance = MIN(distance, range.from - span.from);
        range = (struct time_range){range.from - distance, range.to - distance};
    }
    viewer_set_range(viewer, range, true);
}

void range_step(struct viewer *viewer, int direction)
{
    shift_range(viewer, direction, range_length(current_range(viewer)));
}

void range_scrub(struct viewer *viewer, int direction)
{
    uint64_t quarter = range_length(current_range(viewer)) / 4 + 1;
    shift_range(viewer, direction, MIN(column_time(viewer), quarter));
}

void range_move_end(struct viewer *viewer, int direction)
{
    struct time_range range = current_range(viewer);
    uint64_t distance = MIN(column_time(viewer), range_length(range) / 2);
    if (direction > 0)
        range.to += MIN(MAX(distance, 1), scene_span(viewer->scene).to - range.to);
    else
        range.to -= distance;
    viewer_set_range(viewer, range, true);
}

void range_widen(struct viewer *viewer, int direction)
{
    struct time_range span = scene_span(viewer->scene), range = current_range(viewer);
    uint64_t length = range_length(range);
    if (direction < 0) {
        range = (struct time_range){range.from + length / 4, range.to - length / 4};
    } else if (length >= range_length(span) / 2) {
        range = viewer->query.baseline.to ? span : (struct time_range){0};
    } else {
        range.from =
            MIN(range.from - MIN(length / 2, range.from - span.from), span.to - 2 * length);
        range.to = range.from + 2 * length;
    }
    viewer_set_range(viewer, range, true);
}

void range_clear(struct viewer *viewer, int unused)
{
    (void)unused;
    viewer_set_range(viewer, (struct time_range){0}, false);
}

void range_toggle_baseline(struct viewer *viewer, int unused)
{
    (void)unused;
    struct time_range span = scene_span(viewer->scene), range = current_range(viewer);
    if (viewer->query.baseline.to) {
        viewer_edit(viewer)->baseline = (struct time_range){0};
    } else if (range_equal(range, span)) {
        viewer_say(viewer,
                   "first select the time to compare with: press ] or drag on the timeline");
    } else {
        viewer_edit(viewer)->baseline = range;
        viewer->editing_range = true;
        range_step(viewer,
                   span.to - range.to >= MIN(range_length(range), range.from - span.from) ? 1 : -1);
    }
}
