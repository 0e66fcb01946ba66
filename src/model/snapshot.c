/* Copying a profile whole, table by table. */
#include "model/copy.h"
#include "model/wakers.h"

#define COPY_VECTOR(to, from)                                                                      \
    (vector_reserve(to, (from)->count + 1) &&                                                      \
     copy_items((to)->items, (from)->items, (to)->count = (from)->count, vector_item_size(to)))

static bool copy_items(void *to, const void *from, size_t count, size_t size)
{
    if (count)
        memcpy(to, from, count * size);
    return true;
}

static bool snapshot_index(struct id_index *copy, const struct id_index *index)
{
    *copy = *index;
    if (!index->slots)
        return true;
    copy->slots = malloc((index->mask + 1) * sizeof(*index->slots));
    return copy->slots &&
           copy_items(copy->slots, index->slots, index->mask + 1, sizeof(*index->slots));
}

/* With their index, since views look names up. */
static bool snapshot_strings(struct string_table *copy, const struct string_table *strings)
{
    if (!snapshot_index(&copy->index, &strings->index) ||
        !COPY_VECTOR(&copy->texts, &strings->texts) ||
        !COPY_VECTOR(&copy->lengths, &strings->lengths))
        return false;
    for (size_t id = 1; id < strings->texts.count; id++) {
        copy->texts.items[id] =
            arena_copy_text(&copy->arena, strings->texts.items[id], strings->lengths.items[id]);
        if (!copy->texts.items[id])
            return false;
    }
    return true;
}

static bool snapshot_samples(struct event *copy, const struct event *event)
{
    if (!event_reserve(copy, event->count) ||
        (event->labels && !event_add_column(copy, &copy->labels)) ||
        (event->wakers && !event_add_column(copy, &copy->wakers)))
        return false;
    copy->count = event->count;
    copy->total = event->total;
    copy->unsorted = event->unsorted;
    copy_items(copy->times, event->times, event->count, sizeof(*event->times));
    copy_items(copy->weights, event->weights, event->count, sizeof(*event->weights));
    copy_items(copy->stacks, event->stacks, event->count, sizeof(*event->stacks));
    copy_items(copy->threads, event->threads, event->count, sizeof(*event->threads));
    copy_items(copy->cpus, event->cpus, event->count, sizeof(*event->cpus));
    if (event->labels)
        copy_items(copy->labels, event->labels, event->count, sizeof(*event->labels));
    if (event->wakers)
        copy_items(copy->wakers, event->wakers, event->count, sizeof(*event->wakers));
    return event_sort(copy);
}

struct error *profile_snapshot(const struct profile *profile, struct profile **result)
{
    cleanup(profile_destroy_pointer) struct profile *copy = NULL;
    TRY(profile_create(&copy));
    profile_copy_facts(copy, profile);
    copy->epoch = profile->epoch;
    TRY_ALLOC(snapshot_strings(&copy->strings, &profile->strings) &&
              COPY_VECTOR(&copy->modules, &profile->modules) &&
              COPY_VECTOR(&copy->locations, &profile->locations) &&
              COPY_VECTOR(&copy->frames, &profile->frames) &&
              COPY_VECTOR(&copy->stacks, &profile->stacks) &&
              COPY_VECTOR(&copy->labels, &profile->labels) &&
              COPY_VECTOR(&copy->threads, &profile->threads) &&
              COPY_VECTOR(&copy->problems, &profile->problems) &&
              COPY_VECTOR(&copy->attributes, &profile->attributes) &&
              code_store_copy(&copy->code, &profile->code));
    struct copier copier = {.destination = copy, .source = profile};
    for (size_t i = 0, index; i < profile->events.count; i++) {
        TRY(copier_event(&copier, i, &index));
        TRY_ALLOC(snapshot_samples(&copy->events.items[index], &profile->events.items[i]));
    }
    TRY(profile_spread_wakers(copy));
    *result = TAKE(copy);
    return NULL;
}
