#include "model/eviction.h"

#include "base/cause.h"
#include "model/copy.h"
#include "model/curve.h"

/* Smaller tables are not worth compacting. */
enum { SMALL_TABLE_BYTES = 1 << 20 };

static bool can_expire(const struct event *event)
{
    return (event->flags & EVENT_TIMED) && !(event->flags & (EVENT_GAUGE | EVENT_CURVE));
}

static void expire_samples(struct profile *profile, uint64_t time)
{
    profile_sort(profile);
    bool shortened = profile->start_time && profile->start_time < time;
    vector_for_each (event, &profile->events) {
        if (!can_expire(event))
            continue;
        event_drop_front(event, event_search(event, time));
        /* How much of the CPU time falls into what is left is not known. */
        if (shortened)
            event->cpu_time = event->sampled_time = 0;
    }
    if (shortened)
        profile->start_time = time;
}

void profile_expire(struct profile *profile, uint64_t time)
{
    expire_samples(profile, time);
    vector_for_each (event, &profile->events)
        if (event->flags & EVENT_CURVE && !curve_begin_at(event, time))
            profile->out_of_memory = true;
}

struct error *profile_hold(struct profile *profile, enum profile_table table, u32_vector *ids)
{
    TRY_ALLOC(vector_push(&profile->holds, (struct profile_hold){table, ids}));
    return NULL;
}

struct error *profile_watch(struct profile *profile, struct error *(*renumbered)(void *context),
                            void *context)
{
    TRY_ALLOC(vector_push(&profile->watchers, (struct profile_watcher){renumbered, context}));
    return NULL;
}

void profile_release(struct profile *profile, const void *user)
{
    for (size_t i = profile->holds.count; i--;)
        if (profile->holds.items[i].ids == user)
            profile->holds.items[i] = profile->holds.items[--profile->holds.count];
    for (size_t i = profile->watchers.count; i--;)
        if (profile->watchers.items[i].context == user)
            profile->watchers.items[i] = profile->watchers.items[--profile->watchers.count];
}

/* Marks, by table and id, the rows that are still in use. */
static void mark_reachable(const struct profile *profile, bool *const used[TABLE_COUNT])
{
    vector_for_each (hold, &profile->holds)
        vector_for_each (id, hold->ids)
            used[hold->table][*id] = true;
    vector_for_each (event, &profile->events) {
        for (size_t i = 0; i < event->count; i++) {
            used[TABLE_STACKS][event->stacks[i]] = true;
            used[TABLE_STACKS][event_waker(event, i)] = true;
            used[TABLE_THREADS][event->threads[i]] = true;
            used[TABLE_LABELS][event_labels(event, i)] = true;
        }
    }
    vector_for_each (samples, &profile->provisional)
        vector_for_each (sample, samples) {
            used[TABLE_STACKS][sample->stack] = used[TABLE_THREADS][sample->thread] = true;
            used[TABLE_LABELS][sample->labels] = true;
        }
    for (size_t id = profile->threads.count; id--;) {
        used[TABLE_THREADS][profile->threads.items[id].parent] |= used[TABLE_THREADS][id];
        used[TABLE_LABELS][profile->threads.items[id].labels] |= used[TABLE_THREADS][id];
    }
    for (size_t id = profile->labels.count; id--;)
        used[TABLE_LABELS][profile->labels.items[id].parent] |= used[TABLE_LABELS][id];
    for (size_t id = profile->stacks.count; id--;) {
        used[TABLE_STACKS][profile->stacks.items[id].parent] |= used[TABLE_STACKS][id];
        used[TABLE_LOCATIONS][profile->stacks.items[id].location] |= used[TABLE_STACKS][id];
    }
    for (size_t id = profile->locations.count; id--;)
        used[TABLE_MODULES][profile->locations.items[id].module] |= used[TABLE_LOCATIONS][id];
}

static struct error *copy_reachable(struct copier *copier)
{
    static uint32_t (*const copy_row[TABLE_COUNT])(struct copier *, uint32_t) = {
        copier_string, copier_module, copier_location, copier_stack, copier_labels, copier_thread};
    size_t rows = 0;
    for (size_t table = 0; table < TABLE_COUNT; table++)
        rows += copier->ids[table].count;
    cleanup_free bool *marks = calloc(rows + 1, sizeof(*marks));
    TRY_ALLOC(marks);
    bool *used[TABLE_COUNT] = {marks};
    for (size_t table = 1; table < TABLE_COUNT; table++)
        used[table] = used[table - 1] + copier->ids[table - 1].count;
    mark_reachable(copier->source, used);
    for (size_t table = 0; table < TABLE_COUNT; table++)
        for (uint32_t id = 1; id < copier->ids[table].count; id++)
            if (used[table][id])
                copy_row[table](copier, id);
    copier_description(copier);
    profile_copy_code(copier->destination, copier->source);
    return profile_check(copier->destination);
}

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __auto_type swapped_ = (a);                                                                \
        (a) = (b);                                                                                 \
        (b) = swapped_;                                                                            \
    } while (0)

struct error *profile_compact(struct profile *profile)
{
    cleanup(profile_destroy_pointer) struct profile *fresh = NULL;
    cleanup(copier_deinit) struct copier copier = {0};
    TRY(profile_check(profile));
    TRY(profile_create(&fresh));
    TRY(copier_init(&copier, fresh, profile));
    TRY(copy_reachable(&copier));

    /* Nothing can fail from here on, so the profile is never left half renumbered. */
    vector_for_each (hold, &profile->holds)
        vector_for_each (id, hold->ids)
            *id = copier.ids[hold->table].items[*id];
    vector_for_each (event, &profile->events) {
        for (size_t i = 0; i < event->count; i++) {
            event->stacks[i] = copier.ids[TABLE_STACKS].items[event->stacks[i]];
            event->threads[i] = copier.ids[TABLE_THREADS].items[event->threads[i]];
            if (event->wakers)
                event->wakers[i] = copier.ids[TABLE_STACKS].items[event->wakers[i]];
            if (event->labels)
                event->labels[i] = copier.ids[TABLE_LABELS].items[event->labels[i]];
        }
    }
    vector_for_each (samples, &profile->provisional) {
        vector_for_each (sample, samples) {
            sample->stack = copier.ids[TABLE_STACKS].items[sample->stack];
            sample->thread = copier.ids[TABLE_THREADS].items[sample->thread];
            sample->labels = copier.ids[TABLE_LABELS].items[sample->labels];
        }
    }
    SWAP(fresh->provisional, profile->provisional);
    SWAP(fresh->events, profile->events);
    SWAP(fresh->holds, profile->holds);
    SWAP(fresh->watchers, profile->watchers);
    vector_deinit(&fresh->renamed);
    fresh->epoch = profile->epoch + 1;
    SWAP(*fresh, *profile);
    struct error *error = NULL;
    vector_for_each (watcher, &profile->watchers)
        error = error_first(error, watcher->renumbered(watcher->context));
    return error;
}

size_t profile_sample_bytes(const struct profile *profile)
{
    size_t bytes = 0, row = 2 * sizeof(uint64_t) + 2 * sizeof(uint32_t) + sizeof(uint16_t);
    vector_for_each (event, &profile->events)
        bytes +=
            event->count * (row + (size_t)(!!event->labels + !!event->wakers) * sizeof(uint32_t));
    return bytes;
}

#define VECTOR_BYTES(vector) ((vector).count * sizeof(*(vector).items))

size_t profile_table_bytes(const struct profile *profile)
{
    size_t slots = profile->strings.index.mask + profile->module_index.mask +
                   profile->location_index.mask + profile->stack_index.mask +
                   profile->label_index.mask + profile->thread_index.mask;
    return slots * sizeof(struct id_slot) + profile->strings.arena.bytes +
           VECTOR_BYTES(profile->strings.texts) + VECTOR_BYTES(profile->strings.lengths) +
           VECTOR_BYTES(profile->modules) + VECTOR_BYTES(profile->locations) +
           VECTOR_BYTES(profile->frames) + VECTOR_BYTES(profile->stacks) +
           VECTOR_BYTES(profile->labels) + VECTOR_BYTES(profile->threads) +
           VECTOR_BYTES(profile->renamed);
}

/* Drops the oldest third of the largest event, and all else that is as old, but for curves. */
static bool drop_oldest(struct profile *profile)
{
    const struct event *largest = NULL;
    profile_sort(profile);
    vector_for_each (event, &profile->events)
        if (can_expire(event) && event->count > (largest ? largest->count : 0))
            largest = event;
    if (!largest)
        return false;
    expire_samples(profile, largest->times[largest->count / 3] + 1);
    profile_set_problem(profile, "budget", "the oldest samples were dropped to keep memory bounded",
                        remedy_for(CAUSE_MEMORY_BUDGET));
    return true;
}

struct error *profile_retain(struct profile *profile, struct retention *retention, uint64_t now)
{
    if (retention->window && now > retention->window)
        profile_expire(profile, now - retention->window);
    size_t tables = profile_table_bytes(profile);
    bool dropped = retention->budget &&
                   tables + profile_sample_bytes(profile) > retention->budget &&
                   drop_oldest(profile);
    if (dropped || tables > 2 * MAX(retention->table_bytes_after_compaction, SMALL_TABLE_BYTES)) {
        TRY(profile_compact(profile));
        retention->table_bytes_after_compaction = profile_table_bytes(profile);
    }
    return profile_check(profile);
}
