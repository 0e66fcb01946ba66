#include "query/slice.h"

bool event_holds_waits(const struct event *event)
{
    /* Other tools' events of this name date a wait in their own ways. */
    bool is_lock = string_equal(event->name, "lock") && event->flags & EVENT_CHECKS_ROOT;
    return (string_equal(event->name, "off-cpu") || string_equal(event->name, "wall") || is_lock) &&
           string_equal(event->unit, UNIT_NANOSECONDS) && !event->scale &&
           !(event->flags & EVENT_AGGREGATED);
}

struct slice slice_between(const struct event *event, uint64_t from, uint64_t to)
{
    struct slice slice = {event, from, to, .cuts_waits = event_holds_waits(event) && from < to};
    slice.begin = from ? event_search(event, from) : 0;
    slice.end = to == UINT64_MAX || slice.cuts_waits ? event->count : event_search(event, to);
    slice.end = MAX(slice.begin, slice.end);
    return slice;
}

struct slice slice_of_options(const struct event *event, const struct view_options *options,
                              uint64_t first_time)
{
    uint64_t room = UINT64_MAX - first_time;
    return slice_between(event, options->from ? first_time + MIN(options->from, room) : 0,
                         options->to ? first_time + MIN(options->to, room) : UINT64_MAX);
}
