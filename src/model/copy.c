#include "model/copy.h"

static size_t table_size(const struct profile *profile, enum profile_table table)
{
    const size_t sizes[TABLE_COUNT] = {string_table_count(&profile->strings),
                                       profile->modules.count, profile->locations.count,
                                       profile->stacks.count, profile->threads.count};
    return sizes[table];
}

struct error *copier_init(struct copier *copier, struct profile *destination,
                          const struct profile *source)
{
    *copier = (struct copier){.destination = destination, .source = source};
    for (enum profile_table table = 0; table < TABLE_COUNT; table++)
        TRY_ALLOC(vector_resize(&copier->ids[table], table_size(source, table)));
    return NULL;
}

void copier_deinit(struct copier *copier)
{
    for (size_t table = 0; table < TABLE_COUNT; table++)
        vector_deinit(&copier->ids[table]);
    vector_deinit(&copier->path);
    vector_deinit(&copier->frames);
}

uint32_t copier_string(struct copier *copier, uint32_t id)
{
    uint32_t *copy = &copier->ids[TABLE_STRINGS].items[id];
    if (id && !*copy)
        *copy = profile_intern_text(copier->destination, profile_string(copier->source, id),
                                    string_table_length(&copier->source->strings, id));
    return *copy;
}

uint32_t copier_module(struct copier *copier, uint32_t id)
{
    uint32_t *copy = &copier->ids[TABLE_MODULES].items[id];
    if (id && !*copy) {
        struct module module = copier->source->modules.items[id];
        module.path = copier_string(copier, module.path);
        *copy = profile_intern_module(copier->destination, &module);
    }
    return *copy;
}

struct frame copier_frame(struct copier *copier, const struct frame *frame)
{
    struct frame copy = *frame;
    copy.name = copier_string(copier, frame->name);
    copy.file = copier_string(copier, frame->file);
    return copy;
}

/* Higher for frames that tell more, so that a merge never trades a name for none. */
static size_t frames_worth(const struct frame *frames, size_t count)
{
    return count && !(frames[0].flags & FRAME_UNNAMED) ? 2 * count + !!frames[0].file : !!count;
}

uint32_t copier_location_with(struct copier *copier, uint32_t id, const struct frame *frames,
                              size_t count)
{
    struct profile *destination = copier->destination;
    const struct location *location = &copier->source->locations.items[id];
    uint32_t module = copier_module(copier, location->module);
    if (!location->has_address)
        return profile_intern_named(destination, module, frames, count);
    uint32_t copy =
        profile_intern_location(destination, module, location->address, location->generation);
    const struct location *known = &destination->locations.items[copy];
    if (frames_worth(frames, count) >
        frames_worth(&destination->frames.items[known->first_frame], known->frame_count))
        profile_set_frames(destination, copy, frames, count, location->naming);
    return copy;
}

uint32_t copier_location(struct copier *copier, uint32_t id)
{
    uint32_t *copy = &copier->ids[TABLE_LOCATIONS].items[id];
    if (!id || *copy)
        return *copy;
    const struct location *location = &copier->source->locations.items[id];
    if (!vector_resize(&copier->frames, location->frame_count)) {
        copier->destination->out_of_memory = true;
        return 0;
    }
    for (size_t i = 0; i < location->frame_count; i++)
        copier->frames.items[i] =
            copier_frame(copier, &copier->source->frames.items[location->first_frame + i]);
    *copy = copier_location_with(copier, id, copier->frames.items, location->frame_count);
    return *copy;
}

/* Lists ID and those of its ancestors that are not copied yet, in `path`. */
static void find_uncopied(struct copier *copier, enum profile_table table, uint32_t id)
{
    const struct profile *source = copier->source;
    copier->path.count = 0;
    while (id && !copier->ids[table].items[id]) {
        if (!vector_push(&copier->path, id)) {
            copier->destination->out_of_memory = true;
            return;
        }
        id = table == TABLE_STACKS ? source->stacks.items[id].parent
                                   : source->threads.items[id].parent;
    }
}

uint32_t copier_stack(struct copier *copier, uint32_t id)
{
    uint32_t *copies = copier->ids[TABLE_STACKS].items;
    for (find_uncopied(copier, TABLE_STACKS, id); copier->path.count;) {
        uint32_t next = copier->path.items[--copier->path.count];
        const struct stack *stack = &copier->source->stacks.items[next];
        copies[next] = profile_intern_stack(copier->destination, copies[stack->parent],
                                            copier_location(copier, stack->location));
    }
    return copies[id];
}

uint32_t copier_thread(struct copier *copier, uint32_t id)
{
    uint32_t *copies = copier->ids[TABLE_THREADS].items;
    for (find_uncopied(copier, TABLE_THREADS, id); copier->path.count;) {
        uint32_t next = copier->path.items[--copier->path.count];
        struct thread thread = copier->source->threads.items[next];
        thread.name = copier_string(copier, thread.name);
        thread.process_name = copier_string(copier, thread.process_name);
        thread.label = copier_string(copier, thread.label);
        thread.command_line = copier_string(copier, thread.command_line);
        thread.parent = copies[thread.parent];
        copies[next] = profile_intern_thread(copier->destination, &thread);
    }
    return copies[id];
}

static void copy_problems(struct profile *destination, const struct profile *source)
{
    vector_for_each (problem, &source->problems)
        profile_set_problem(destination, profile_string(source, problem->key),
                            profile_string(source, problem->what),
                            profile_string(source, problem->fix));
}

static void copy_facts(struct profile *destination, const struct profile *source)
{
    destination->format = source->format;
    destination->owner = source->owner;
    destination->start_time = source->start_time;
    destination->end_time = source->end_time;
    destination->truncated = source->truncated;
    destination->merged = source->merged;
    destination->differential = source->differential;
}

void copier_description(struct copier *copier)
{
    const struct profile *source = copier->source;
    copy_facts(copier->destination, source);
    copy_problems(copier->destination, source);
    vector_for_each (attribute, &source->attributes)
        profile_set_attribute(copier->destination, profile_string(source, attribute->key),
                              profile_string(source, attribute->value));
}

struct error *copier_event(struct copier *copier, size_t event, size_t *index)
{
    struct event copy = copier->source->events.items[event];
    copy.count = copy.capacity = copy.barrier = copy.total = 0;
    copy.times = copy.weights = NULL;
    copy.stacks = copy.threads = NULL;
    copy.cpus = NULL;
    copy.unsorted = false;
    TRY(profile_add_event(copier->destination, copy.name, copy.unit, index));
    copier->destination->events.items[*index] = copy;
    return NULL;
}

#define COPY_VECTOR(to, from)                                                                      \
    (vector_reserve(to, (from)->count + 1) &&                                                      \
     copy_items((to)->items, (from)->items, (to)->count = (from)->count, vector_item_size(to)))

static bool copy_items(void *to, const void *from, size_t count, size_t size)
{
    if (count)
        memcpy(to, from, count * size);
    return true;
}

static bool snapshot_strings(struct string_table *copy, const struct string_table *strings)
{
    if (!COPY_VECTOR(&copy->texts, &strings->texts) ||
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
    if (!event_reserve(copy, event->count))
        return false;
    copy->count = event->count;
    copy->total = event->total;
    copy->unsorted = event->unsorted;
    copy_items(copy->times, event->times, event->count, sizeof(*event->times));
    copy_items(copy->weights, event->weights, event->count, sizeof(*event->weights));
    copy_items(copy->stacks, event->stacks, event->count, sizeof(*event->stacks));
    copy_items(copy->threads, event->threads, event->count, sizeof(*event->threads));
    copy_items(copy->cpus, event->cpus, event->count, sizeof(*event->cpus));
    return event_sort(copy);
}

struct error *profile_snapshot(const struct profile *profile, struct profile **result)
{
    cleanup(profile_destroy_pointer) struct profile *copy = NULL;
    TRY(profile_create(&copy));
    copy_facts(copy, profile);
    copy->epoch = profile->epoch;
    TRY_ALLOC(snapshot_strings(&copy->strings, &profile->strings) &&
              COPY_VECTOR(&copy->modules, &profile->modules) &&
              COPY_VECTOR(&copy->locations, &profile->locations) &&
              COPY_VECTOR(&copy->frames, &profile->frames) &&
              COPY_VECTOR(&copy->stacks, &profile->stacks) &&
              COPY_VECTOR(&copy->threads, &profile->threads) &&
              COPY_VECTOR(&copy->problems, &profile->problems) &&
              COPY_VECTOR(&copy->attributes, &profile->attributes));
    struct copier copier = {.destination = copy, .source = profile};
    for (size_t i = 0, index; i < profile->events.count; i++) {
        TRY(copier_event(&copier, i, &index));
        TRY_ALLOC(snapshot_samples(&copy->events.items[index], &profile->events.items[i]));
    }
    *result = TAKE(copy);
    return NULL;
}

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
    unsigned either = (joined->flags | event->flags) & (EVENT_AGGREGATED | EVENT_CHECKS_ROOT);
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

static struct error *merge_event(struct copier *copier, size_t source_index, size_t old_events,
                                 bool *taken)
{
    struct profile *destination = copier->destination;
    const struct event *event = &copier->source->events.items[source_index];
    ptrdiff_t partner = find_partner(destination, old_events, event);
    size_t index = (size_t)partner;
    if (partner < 0 || taken[partner]) {
        TRY(copier_event(copier, source_index, &index));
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
        struct sample sample = event_sample(event, i);
        sample.stack = copier_stack(copier, sample.stack);
        sample.thread = copier_thread(copier, sample.thread);
        profile_add_scaled_sample(destination, index, &sample, event->scale);
    }
    struct event *joined = &destination->events.items[index];
    if (!(joined->flags & EVENT_TIMED) && joined->count)
        memset(joined->times, 0, joined->count * sizeof(*joined->times));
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
    if (!old_events) {
        copier_description(&copier);
    } else {
        copy_problems(destination, source);
        destination->merged = true;
        destination->owner = either_user(destination->owner, source->owner);
        destination->truncated |= source->truncated;
        destination->start_time = destination->end_time = 0;
    }
    profile_sort(destination);
    return profile_check(destination);
}
