#include "model/profile.h"

#include "base/input_limits.h"

static const char too_heavy[] =
    "the weights add up to more than 64 bits can hold; use a larger unit, or fewer decimals";

struct error *profile_create(struct profile **result)
{
    cleanup(profile_destroy_pointer) struct profile *profile = calloc(1, sizeof(*profile));
    TRY_ALLOC(profile);
    profile->format = "wick";
    TRY_ALLOC(vector_resize(&profile->modules, 1) && vector_resize(&profile->locations, 1) &&
              vector_resize(&profile->frames, 1) && vector_resize(&profile->stacks, 1) &&
              vector_resize(&profile->labels, 1) && vector_resize(&profile->threads, 1));
    profile->locations.items[0].naming = NAMING_SETTLED;
    *result = TAKE(profile);
    return NULL;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    vector_for_each (event, &profile->events)
        event_deinit(event);
    vector_for_each (samples, &profile->provisional)
        vector_deinit(samples);
    void *vectors[] = {&profile->modules,  &profile->locations,   &profile->frames,
                       &profile->stacks,   &profile->threads,     &profile->events,
                       &profile->problems, &profile->attributes,  &profile->renamed,
                       &profile->holds,    &profile->provisional, &profile->labels,
                       &profile->watchers};
    for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
        vector_deinit(vectors[i]);
    id_index_deinit(&profile->module_index);
    id_index_deinit(&profile->location_index);
    id_index_deinit(&profile->stack_index);
    id_index_deinit(&profile->label_index);
    id_index_deinit(&profile->thread_index);
    code_store_deinit(&profile->code);
    string_table_deinit(&profile->strings);
    free(profile);
}

struct error *profile_check(const struct profile *profile)
{
    if (profile->out_of_memory || profile->strings.failed)
        return error_no_memory();
    return profile->failure ? error_create(ERROR_INPUT, "%s", profile->failure) : NULL;
}

uint32_t profile_intern_text(struct profile *profile, const char *text, size_t length)
{
    return string_table_intern(&profile->strings, text, length);
}

uint32_t profile_intern_string(struct profile *profile, const char *text)
{
    return text ? profile_intern_text(profile, text, strlen(text)) : 0;
}

/* Indexes the row that was just pushed, as the last of COUNT, and gives its id. */
static uint32_t index_row(struct profile *profile, bool pushed, size_t count,
                          struct id_index *index, uint64_t hash)
{
    if (pushed && count < UINT32_MAX && id_index_add(index, hash, (uint32_t)(count - 1)))
        return (uint32_t)(count - 1);
    profile->out_of_memory = true;
    return 0;
}

static uint64_t hash_module(const struct module *module)
{
    return hash_pair(hash_bytes(module->build_id, MIN(module->build_id_size, BUILD_ID_MAX)),
                     hash_pair(pack_pair(module->path, module->pid), module->identity));
}

uint32_t profile_find_module(const struct profile *profile, const struct module *module)
{
    uint64_t hash = hash_module(module);
    id_index_for_each (id, &profile->module_index, hash) {
        const struct module *other = &profile->modules.items[id];
        if (other->path == module->path && other->kind == module->kind &&
            other->virtual_addresses == module->virtual_addresses &&
            other->identity == module->identity && other->pid == module->pid &&
            other->build_id_size == module->build_id_size &&
            !memcmp(other->build_id, module->build_id, MIN(module->build_id_size, BUILD_ID_MAX)))
            return id;
    }
    return 0;
}

uint32_t profile_intern_module(struct profile *profile, const struct module *module)
{
    uint32_t id = profile_find_module(profile, module);
    if (id)
        return id;
    struct module copy = *module;
    bool pushed = vector_push(&profile->modules, copy);
    return index_row(profile, pushed, profile->modules.count, &profile->module_index,
                     hash_module(&copy));
}

uint64_t module_build(const struct module *module)
{
    size_t size = MIN(module->build_id_size, BUILD_ID_MAX);
    return size ? hash_bytes(module->build_id, size) + module->virtual_addresses : module->identity;
}

const char *profile_module_name(const struct profile *profile, uint32_t module)
{
    return path_base(profile_string(profile, profile->modules.items[module].path));
}

uint32_t profile_find_location(const struct profile *profile, uint32_t module, uint64_t address,
                               uint32_t generation)
{
    uint64_t hash = hash_pair(pack_pair(module, generation), address);
    id_index_for_each (id, &profile->location_index, hash) {
        const struct location *other = &profile->locations.items[id];
        if (other->address == address && other->module == module &&
            other->generation == generation && other->has_address)
            return id;
    }
    return 0;
}

uint32_t profile_intern_location(struct profile *profile, uint32_t module, uint64_t address,
                                 uint32_t generation)
{
    uint32_t id = profile_find_location(profile, module, address, generation);
    if (id)
        return id;
    struct location location = {
        .address = address, .module = module, .has_address = true, .generation = generation};
    bool pushed = vector_push(&profile->locations, location);
    return index_row(profile, pushed, profile->locations.count, &profile->location_index,
                     hash_pair(pack_pair(module, generation), address));
}

static bool has_frames(const struct profile *profile, const struct location *location,
                       const struct frame *frames, size_t count)
{
    if (location->frame_count != count)
        return false;
    const struct frame *own = &profile->frames.items[location->first_frame];
    for (size_t i = 0; i < count; i++)
        if (own[i].name != frames[i].name || own[i].file != frames[i].file ||
            own[i].line != frames[i].line || own[i].kind != frames[i].kind ||
            own[i].flags != frames[i].flags)
            return false;
    return true;
}

static bool store_frames(struct profile *profile, struct location *location,
                         const struct frame *frames, size_t count)
{
    if (count > UINT16_MAX) {
        profile->failure = "one address has more than 65,535 inlined frames";
        return false;
    }
    if (count > location->frame_count) {
        size_t first = profile->frames.count;
        if (first + count >= UINT32_MAX || !vector_reserve(&profile->frames, first + count)) {
            profile->out_of_memory = true;
            return false;
        }
        profile->frames.count += count;
        location->first_frame = (uint32_t)first;
    }
    for (size_t i = 0; i < count; i++)
        profile->frames.items[location->first_frame + i] = frames[i];
    location->frame_count = (uint16_t)count;
    return true;
}

void profile_set_frames(struct profile *profile, uint32_t id, const struct frame *frames,
                        size_t count, enum naming naming)
{
    struct location *location = &profile->locations.items[id];
    if (!location->has_address)
        return;
    location->naming = (uint8_t)naming;
    if (!has_frames(profile, location, frames, count) &&
        store_frames(profile, location, frames, count) && !vector_push(&profile->renamed, id))
        profile->out_of_memory = true;
}

uint32_t profile_intern_named(struct profile *profile, uint32_t module, const struct frame *frames,
                              size_t count)
{
    uint64_t hash = module;
    for (size_t i = 0; i < count; i++)
        hash = hash_pair(hash + frames[i].line, pack_pair(frames[i].name, frames[i].file));
    id_index_for_each (id, &profile->location_index, hash) {
        const struct location *other = &profile->locations.items[id];
        if (other->module == module && !other->has_address &&
            has_frames(profile, other, frames, count))
            return id;
    }
    struct location location = {.module = module, .naming = NAMING_SETTLED};
    if (!store_frames(profile, &location, frames, count))
        return 0;
    bool pushed = vector_push(&profile->locations, location);
    return index_row(profile, pushed, profile->locations.count, &profile->location_index, hash);
}

uint32_t profile_intern_marker(struct profile *profile, const char *name, enum frame_kind kind)
{
    struct frame frame = {.name = profile_intern_string(profile, name), .kind = (uint8_t)kind};
    return profile_intern_named(profile, 0, &frame, 1);
}

/*
 * A new path is added from its root on, so most stacks lie right after their parent. Those are
 * found there and stay out of the index, which saves most of its size and its cache misses.
 */
uint32_t profile_intern_stack(struct profile *profile, uint32_t parent, uint32_t location)
{
    uint32_t next = parent + 1;
    if (next == profile->stacks.count) {
        if (next < UINT32_MAX - 1 &&
            vector_push(&profile->stacks, (struct stack){parent, location}))
            return next;
        profile->out_of_memory = true;
        return 0;
    }
    if (profile->stacks.items[next].parent == parent &&
        profile->stacks.items[next].location == location)
        return next;
    uint64_t hash = hash_integer(pack_pair(parent, location));
    id_index_for_each (id, &profile->stack_index, hash) {
        const struct stack *other = &profile->stacks.items[id];
        if (other->parent == parent && other->location == location)
            return id;
    }
    bool pushed = vector_push(&profile->stacks, (struct stack){parent, location});
    return index_row(profile, pushed, profile->stacks.count, &profile->stack_index, hash);
}

uint32_t profile_intern_thread(struct profile *profile, const struct thread *thread)
{
    enum { SIZE = offsetof(struct thread, labels) + sizeof(thread->labels) };
    _Static_assert(SIZE == 9 * sizeof(uint32_t) + sizeof(uint64_t), "padding only at the end");
    uint64_t hash = hash_bytes(thread, SIZE);
    id_index_for_each (id, &profile->thread_index, hash)
        if (!memcmp(&profile->threads.items[id], thread, SIZE))
            return id;
    struct thread copy = *thread;
    bool pushed = vector_push(&profile->threads, copy);
    return index_row(profile, pushed, profile->threads.count, &profile->thread_index, hash);
}

struct error *profile_add_event(struct profile *profile, const char *name, const char *unit,
                                size_t *index)
{
    if (profile->events.count >= LIMIT_EVENTS)
        return error_create(ERROR_INPUT, "there are more events than the limit of %u",
                            LIMIT_EVENTS);
    struct event event = {0};
    snprintf(event.name, sizeof(event.name), "%s", name);
    snprintf(event.unit, sizeof(event.unit), "%s", unit);
    TRY_ALLOC(vector_push(&profile->events, event));
    *index = profile->events.count - 1;
    return NULL;
}

ptrdiff_t profile_find_event(const struct profile *profile, const char *name)
{
    vector_for_each (event, &profile->events)
        if (strncmp(event->name, name, sizeof(event->name) - 1) == 0)
            return event - profile->events.items;
    return -1;
}

void profile_add_sample(struct profile *profile, size_t index, const struct sample *sample)
{
    struct event *event = &profile->events.items[index];
    if (unlikely(event->flags & EVENT_CURVE ? (int64_t)(event->total + sample->weight) < 0
                                            : sample->weight > UINT64_MAX - event->total))
        profile->failure = too_heavy;
    else if (!event_append(event, sample))
        profile->out_of_memory = true;
}

static bool raise_scale(struct event *event, unsigned scale)
{
    uint64_t factor = power_of_ten(scale - event->scale);
    if (event->total > UINT64_MAX / factor)
        return false;
    for (size_t i = 0; i < event->count; i++)
        event->weights[i] *= factor;
    event->total *= factor;
    event->scale = scale;
    return true;
}

void profile_add_scaled_sample(struct profile *profile, size_t index, const struct sample *sample,
                               unsigned scale)
{
    struct event *event = &profile->events.items[index];
    struct sample scaled = *sample;
    if ((scale > event->scale && !raise_scale(event, scale)) ||
        __builtin_mul_overflow(sample->weight, power_of_ten(event->scale - scale), &scaled.weight))
        profile->failure = too_heavy;
    else
        profile_add_sample(profile, index, &scaled);
}

void profile_sort(struct profile *profile)
{
    vector_for_each (event, &profile->events)
        if (!event_sort(event))
            profile->out_of_memory = true;
}

bool profile_time_span(const struct profile *profile, uint64_t *first, uint64_t *last)
{
    bool found = false;
    *first = *last = 0;
    vector_for_each (event, &profile->events) {
        if (!(event->flags & EVENT_TIMED) || !event->count)
            continue;
        *first = found ? MIN(*first, event->times[0]) : event->times[0];
        *last = MAX(*last, event->times[event->count - 1]);
        /* What is held goes on being held, with no row to say so. */
        if (event->flags & EVENT_CURVE)
            *last = MAX(*last, MIN(profile->end_time, UINT64_MAX - 1));
        found = true;
    }
    return found;
}

uint64_t profile_duration(const struct profile *profile)
{
    uint64_t first, last;
    if (profile->start_time && profile->end_time > profile->start_time)
        return profile->end_time - profile->start_time;
    return profile_time_span(profile, &first, &last) ? last - first : 0;
}

uint64_t profile_start_date(const struct profile *profile)
{
    return strtoull(profile_attribute(profile, ATTRIBUTE_STARTED) ?: "", NULL, 10);
}

uint64_t profile_recording_date(const struct profile *profile)
{
    const char *date = profile_attribute(profile, ATTRIBUTE_RECORDING_STARTED);
    return date ? strtoull(date, NULL, 10) : profile_start_date(profile);
}

void profile_set_problem(struct profile *profile, const char *key, const char *what,
                         const char *fix)
{
    size_t at = 0, count = profile->problems.count;
    while (at < count &&
           !string_equal(profile_string(profile, profile->problems.items[at].key), key))
        at++;
    if (!what) {
        for (; at + 1 < count; at++)
            profile->problems.items[at] = profile->problems.items[at + 1];
        profile->problems.count = at;
        return;
    }
    struct problem problem = {profile_intern_string(profile, key),
                              profile_intern_string(profile, what),
                              profile_intern_string(profile, fix)};
    if (at < count)
        profile->problems.items[at] = problem;
    else if (count < LIMIT_NOTES && !vector_push(&profile->problems, problem))
        profile->out_of_memory = true;
}

static struct attribute *find_attribute(const struct profile *profile, const char *key)
{
    vector_for_each (attribute, &profile->attributes)
        if (string_equal(profile_string(profile, attribute->key), key))
            return attribute;
    return NULL;
}

void profile_set_attribute(struct profile *profile, const char *key, const char *value)
{
    struct attribute attribute = {profile_intern_string(profile, key),
                                  profile_intern_string(profile, value)};
    struct attribute *known = find_attribute(profile, key);
    if (known)
        *known = attribute;
    else if (profile->attributes.count < LIMIT_NOTES &&
             !vector_push(&profile->attributes, attribute))
        profile->out_of_memory = true;
}

const char *profile_attribute(const struct profile *profile, const char *key)
{
    const struct attribute *attribute = find_attribute(profile, key);
    return attribute ? profile_string(profile, attribute->value) : NULL;
}
