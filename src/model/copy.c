#include "model/copy.h"

#include "base/input_limits.h"
#include "model/labels.h"

static size_t table_size(const struct profile *profile, enum profile_table table)
{
    const size_t sizes[TABLE_COUNT] = {string_table_count(&profile->strings),
                                       profile->modules.count,
                                       profile->locations.count,
                                       profile->stacks.count,
                                       profile->labels.count,
                                       profile->threads.count};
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
    struct location *known = &destination->locations.items[copy];
    known->is_derived |= copy && location->is_derived;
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

/* Not with `path`, which a thread's ancestors may be using. */
uint32_t copier_labels(struct copier *copier, uint32_t id)
{
    const struct label *labels = copier->source->labels.items;
    uint32_t *copies = copier->ids[TABLE_LABELS].items, uncopied[LIMIT_LABELS];
    size_t count = 0;
    for (uint32_t next = id; next && !copies[next]; next = labels[next].parent)
        uncopied[count++] = next;
    while (count--) {
        struct label label = labels[uncopied[count]];
        label.parent = copies[label.parent];
        label.key = copier_string(copier, label.key);
        label.text = copier_string(copier, label.text);
        label.unit = copier_string(copier, label.unit);
        copies[uncopied[count]] = labels_intern_row(copier->destination, label);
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
        thread.title = copier_string(copier, thread.title);
        thread.command_line = copier_string(copier, thread.command_line);
        thread.labels = copier_labels(copier, thread.labels);
        thread.parent = copies[thread.parent];
        copies[next] = profile_intern_thread(copier->destination, &thread);
    }
    return copies[id];
}

struct sample copier_sample(struct copier *copier, struct sample sample)
{
    sample.stack = copier_stack(copier, sample.stack);
    sample.waker = copier_stack(copier, sample.waker);
    sample.thread = copier_thread(copier, sample.thread);
    sample.labels = copier_labels(copier, sample.labels);
    return sample;
}

void profile_copy_problems(struct profile *destination, const struct profile *source)
{
    vector_for_each (problem, &source->problems)
        profile_set_problem(destination, profile_string(source, problem->key),
                            profile_string(source, problem->what),
                            profile_string(source, problem->fix));
}

void profile_copy_code(struct profile *destination, const struct profile *source)
{
    cleanup(map_deinit) struct map builds = {0};
    bool copied = true;
    for (size_t id = 1; source->code.bytes && id < destination->locations.count; id++) {
        const struct location *location = &destination->locations.items[id];
        uint64_t build = module_build(&destination->modules.items[location->module]);
        struct function_code *code = code_store_find(&source->code, build, location->address);
        if (code && location->has_address)
            copied &= code_store_add(&destination->code, code);
    }
    vector_for_each (module, &destination->modules)
        copied &= map_set(&builds, module_build(module), 1);
    vector_for_each (hash, &source->code.sources)
        if (map_find(&builds, hash->build))
            copied &= code_store_add_source(&destination->code, *hash);
    destination->out_of_memory |= !copied;
}

void profile_copy_facts(struct profile *destination, const struct profile *source)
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
    profile_copy_facts(copier->destination, source);
    profile_copy_problems(copier->destination, source);
    vector_for_each (attribute, &source->attributes)
        profile_set_attribute(copier->destination, profile_string(source, attribute->key),
                              profile_string(source, attribute->value));
}

struct error *copier_event(struct copier *copier, size_t event, size_t *index)
{
    struct event copy = event_without_samples(&copier->source->events.items[event]);
    TRY(profile_add_event(copier->destination, copy.name, copy.unit, index));
    copier->destination->events.items[*index] = copy;
    return NULL;
}
