/* The samples of an event that lie in a range of time. */
#pragma once

#include "model/event.h"
#include "query/options.h"

/*
 * A wait has one sample, at its end, however long it was. So that a range shows what went on within
 * it, a wait that crosses an edge counts for the part that lies inside.
 */
struct slice {
    const struct event *event;
    uint64_t from, to;
    size_t begin, end; /* the indexes of the samples to ask slice_sample about */
    bool cuts_waits;
};

/* Whether each of its samples is a stretch of one thread's time. */
bool event_holds_waits(const struct event *event);

/* From FROM up to, but not including, TO. 0 and UINT64_MAX leave an end open. */
struct slice slice_between(const struct event *event, uint64_t from, uint64_t to);
/* The options' range. FIRST_TIME is the profile's. */
struct slice slice_of_options(const struct event *event, const struct view_options *options,
                              uint64_t first_time);

/* Gives whether any of the INDEXth sample lies in the slice, and that part of it. */
static inline bool slice_sample(const struct slice *slice, size_t index, struct sample *sample)
{
    *sample = event_sample(slice->event, index);
    if (!slice->cuts_waits)
        return true;
    if (slice->from)
        sample->weight = MIN(sample->weight, sample->time - slice->from);
    if (sample->time < slice->to)
        return true;
    sample->weight -= MIN(sample->weight, sample->time - slice->to);
    sample->time = slice->to;
    return sample->weight > 0;
}
