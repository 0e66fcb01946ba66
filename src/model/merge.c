/* Adding one profile to another. */
#include "model/copy.h"
#include "model/curve.h"

/* Tools have different names for CPU time; other events join only under one name. */
static ptrdiff_t find_partner(const struct profile *profile, size_t among,
                              const struct event *event)
{
    ptrdiff_t index = profile_find_event(profile, event->name);
    if (index >= 0 && (size_t)index < among)
        return index;
    for (size_t i = 0; i < among; i++)
        if (event_is_cpu_time(event) && event_is_cpu_time(&profile->events.items[i]))
            return (ptrdiff_t)i;
    return -1;
}

static void join_counters(struct event *joined, const struct event *event)
{
    unsigned either =
        (joined->flags | event->flags) & (EVENT_AGGREGATED | EVENT_CHECKS_ROOT | EVENT_PREFERRED);
    joined->flags = (joined->flags & event->flags) | either;
    if (joined->period != event->period)
        joined->period = 0;
    if (joined->frequency != event->frequency)
        joined->frequency = 0;
    joined->lost += event->lost;
    joined->throttled += event->throttled;
    bool known = joined->cpu_time && event->cpu_time;
    joined->cpu_time = known ? joined->cpu_time + event->cpu_time : 0;
    joined->sampled_time = known ? joined->sampled_time + event->sampled_time : 0;
}

/* What one input held at its end is not held during a later one. */
static struct error *release_held(struct copier *copier, const struct event *curve, size_t index)
{
    cleanup(curve_reader_deinit) struct curve_reader reader = {0};
    TRY_ALLOC(curve_reader_init(&reader, curve));
    curve_reader_sum(&reader, curve->count);
    for (size_t i = 0; i < curve->count; i++) {
        struct sample release = copier_sample(copier, event_sample(curve, i));
        release.time = MAX(copier->source->end_time, curve->times[curve->count - 1] + 1);
        release.weight = -reader.held[i];
        if (release.weight)
            profile_add_sample(copier->destination, index, &release);
    }
    return NULL;
}

static struct error *merge_event(struct copier *copier, size_t source_index, size_t old_events,
                                 bool *taken)
{
    struct profile *destination = copier->destination;
    const struct event *event = &copier->source->events.items[source_index];
    ptrdiff_t partner = find_partner(destination, old_events, event);
    size_t index = (size_t)partner;
    if (partner < 0 || taken[partner]) {
        TRY(copier_event(copier, source_index, &index));
    } else if ((destination->events.items[index].flags ^ event->flags) & EVENT_CURVE) {
        return error_create(ERROR_INPUT,
                            "the event %s is a curve over time in one input and a single moment "
                            "in another; export them one at a time",
                            event->name);
    } else if (string_equal(destination->events.items[index].unit, event->unit)) {
        taken[partner] = true;
        join_counters(&destination->events.items[index], event);
    } else {
        return error_create(ERROR_INPUT,
                            "the event %s counts %s here but %s in an earlier input; export them "
                            "one at a time",
                            event->name, event->unit, destination->events.items[index].unit);
    }
    for (size_t i = 0; i < event->count; i++) {
        struct sample sample = copier_sample(copier, event_sample(event, i));
        profile_add_scaled_sample(destination, index, &sample, event->scale);
    }
    if (event->flags & EVENT_CURVE)
        TRY(release_held(copier, event, index));
    struct event *joined = &destination->events.items[index];
    if (!(joined->flags & EVENT_TIMED))
        event_forget_times(joined);
    return profile_check(destination);
}

struct error *profile_merge(struct profile *destination, const struct profile *source)
{
    size_t old_events = destination->events.count;
    if (old_events && destination->differential != source->differential)
        return error_create(ERROR_INPUT, "a two-column differential profile can't be merged with "
                                         "a plain one; export them one at a time");
    cleanup(copier_deinit) struct copier copier = {0};
    cleanup_free bool *taken = calloc(old_events + 1, sizeof(*taken));
    TRY_ALLOC(taken);
    TRY(copier_init(&copier, destination, source));
    for (size_t i = 0; i < source->events.count; i++)
        TRY(merge_event(&copier, i, old_events, taken));
    profile_copy_code(destination, source);
    if (!old_events) {
        copier_description(&copier);
    } else {
        profile_copy_problems(destination, source);
        destination->merged = true;
        destination->owner = either_user(destination->owner, source->owner);
        destination->truncated |= source->truncated;
        destination->start_time = destination->end_time = 0;
    }
    profile_sort(destination);
    return profile_check(destination);
}
