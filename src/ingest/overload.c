#include "ingest/overload.h"

static bool counts_hits(const struct event *event)
{
    return !event->frequency && event->period && string_equal(event->unit, UNIT_EVENTS);
}

enum cause cause_of_haste(const struct event *event)
{
    if (counts_hits(event))
        return CAUSE_MANY_HITS;
    if (is_memory_event(event->name))
        return CAUSE_MANY_ALLOCATIONS;
    return event->frequency ? CAUSE_HIGH_RATE : CAUSE_NONE;
}

/* Many hits may share a row, and so may all that were lost. */
static uint64_t samples_sent(const struct event *event)
{
    return counts_hits(event) ? event->total / event->period : event->count + event->lost;
}

const char *remedy_for_overload(const struct profile *profile)
{
    const struct event *busiest = NULL;
    vector_for_each (event, &profile->events)
        if (!busiest || samples_sent(event) > samples_sent(busiest))
            busiest = event;
    enum cause cause = busiest ? cause_of_haste(busiest) : CAUSE_NONE;
    return cause ? remedy_for(cause) : "give wick more CPU time, or record fewer tasks";
}
