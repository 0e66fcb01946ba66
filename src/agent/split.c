#include "agent/split.h"

#include "base/clock.h"

typedef VECTOR(struct map_slot) sum_vector; /* the key is a service and a stack */

static int compare_keys(const void *first, const void *second)
{
    const struct map_slot *a = first, *b = second;
    return COMPARE(a->key, b->key);
}

static struct error *sum_stacks(const struct split *split, const struct event *event,
                                sum_vector *sums)
{
    cleanup(map_deinit) struct map weights = {0};
    for (size_t i = 0; i < event->count; i++) {
        uint32_t service =
            split->services ? split->services->by_thread.items[event->threads[i]] : 0;
        uint64_t *weight = map_insert(&weights, pack_pair(service, event->stacks[i]));
        TRY_ALLOC(weight);
        *weight += event->weights[i];
    }
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&weights, &position));)
        if (slot->value)
            TRY_ALLOC(vector_push(sums, *slot));
    vector_sort(sums, compare_keys);
    return NULL;
}

static struct error *split_series(const struct split *split, struct series series,
                                  const struct map_slot *sum, const struct map_slot *end)
{
    /* A server may take two profiles of one series and one millisecond for copies. */
    for (; sum < end; series.date += MILLISECOND) {
        cleanup(part_deinit) struct part part = {0};
        TRY(part_init(&part, &series, split->profile));
        for (; sum < end && part.samples.count < PART_STACKS && part.bytes < split->most_bytes;
             sum++)
            TRY(part_add(&part, (uint32_t)sum->key, sum->value));
        TRY(split->take(split->context, &part));
    }
    return NULL;
}

static struct error *split_event(const struct split *split, size_t index)
{
    const struct event *event = &split->profile->events.items[index];
    struct profile_type type = profile_type_of(split->profile, index);
    struct series series = split->common;
    series.type = &type;
    series.period = event->period;
    cleanup_vector sum_vector sums = {0};
    TRY(sum_stacks(split, event, &sums));
    for (size_t first = 0, end = 0; first < sums.count; first = end) {
        uint32_t service = (uint32_t)(sums.items[first].key >> 32);
        while (end < sums.count && sums.items[end].key >> 32 == service)
            end++;
        if (split->services)
            series.service = string_table_text(&split->services->names, service);
        TRY(split_series(split, series, &sums.items[first], &sums.items[end]));
    }
    return NULL;
}

struct error *split_interval(const struct split *split)
{
    for (size_t i = 0; i < split->profile->events.count; i++)
        TRY(split_event(split, i));
    return NULL;
}
