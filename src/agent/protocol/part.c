#include "agent/protocol/part.h"

#include "base/text.h"

#include <errno.h>
#include <sys/random.h>

/* The most that each takes on the wire, beside its strings. A part has under 2^21 of anything. */
enum { STRING_BYTES = 4, ID_BYTES = 3, ROW_BYTES = 24, MODULE_BYTES = 128 };

struct error *part_init(struct part *part, const struct series *series,
                        const struct profile *source)
{
    part->series = *series;
    part->source = source;
    if (getrandom(part->id, sizeof(part->id), 0) < 0)
        return error_from_errno(errno, "cannot get random bytes");
    part->id[6] = (part->id[6] & 0x0f) | 0x40;
    part->id[8] = (part->id[8] & 0x3f) | 0x80;
    return profile_create(&part->tables);
}

void part_deinit(struct part *part)
{
    profile_destroy(part->tables);
    vector_deinit(&part->samples);
    vector_deinit(&part->functions);
    map_deinit(&part->function_ids);
    map_deinit(&part->location_ids);
    map_deinit(&part->sample_positions);
    vector_deinit(&part->path);
    vector_deinit(&part->frames);
    buffer_deinit(&part->text);
}

uint32_t part_string(struct part *part, const char *text)
{
    size_t known = string_table_count(&part->tables->strings);
    buffer_clear(&part->text);
    text_append_printable(&part->text, text);
    part->tables->out_of_memory |= part->text.failed;
    uint32_t id = profile_intern_string(part->tables, buffer_string(&part->text));
    if (id >= known)
        part->bytes += STRING_BYTES + part->text.length;
    return id;
}

static uint32_t add_module(struct part *part, uint32_t id)
{
    const struct module *source = &part->source->modules.items[id];
    struct module module = {part_string(part, profile_string(part->source, source->path)),
                            .build_id_size = source->build_id_size};
    memcpy(module.build_id, source->build_id, source->build_id_size);
    size_t known = part->tables->modules.count;
    id = id ? profile_intern_module(part->tables, &module) : 0;
    part->bytes += id >= known ? MODULE_BYTES : 0;
    return id;
}

static struct error *add_frame(struct part *part, const struct frame *source)
{
    const char *name = source->name ? profile_string(part->source, source->name) : "[unknown]";
    struct frame frame = {.name = part_string(part, name), .line = source->line};
    frame.file = part_string(part, profile_string(part->source, source->file));
    uint64_t *id = map_insert(&part->function_ids, pack_pair(frame.name, frame.file));
    TRY_ALLOC(id && vector_push(&part->frames, frame));
    if (!*id) {
        TRY_ALLOC(vector_push(&part->functions, (struct part_function){frame.name, frame.file}));
        *id = part->functions.count;
        part->bytes += ROW_BYTES;
    }
    return NULL;
}

static struct error *add_location(struct part *part, uint32_t source_id, uint64_t *id)
{
    const struct location *location = &part->source->locations.items[source_id];
    part->frames.count = 0;
    if (!location->frame_count)
        TRY(add_frame(part, &(struct frame){0}));
    for (size_t i = 0; i < location->frame_count; i++)
        TRY(add_frame(part, &part->source->frames.items[location->first_frame + i]));
    size_t known = part->tables->locations.count;
    *id = profile_intern_named(part->tables, add_module(part, location->module), part->frames.items,
                               part->frames.count);
    part->bytes += *id >= known ? ROW_BYTES * (1 + part->frames.count) : 0;
    return NULL;
}

struct error *part_add(struct part *part, uint32_t stack, uint64_t weight)
{
    const struct stack *stacks = part->source->stacks.items;
    /* A server would drop a sample that has no frame, so the empty stack has the blank location. */
    part->path.count = 0;
    do
        TRY_ALLOC(vector_push(&part->path, stacks[stack].location));
    while ((stack = stacks[stack].parent));
    for (size_t i = part->path.count; i--;) {
        uint64_t *id = map_insert(&part->location_ids, part->path.items[i]);
        TRY_ALLOC(id);
        if (!*id)
            TRY(add_location(part, part->path.items[i], id));
        stack = profile_intern_stack(part->tables, stack, (uint32_t)*id);
    }
    TRY(profile_check(part->tables));
    /* Stacks that differ only in their addresses are one here. */
    uint64_t *position = map_insert(&part->sample_positions, stack);
    TRY_ALLOC(position);
    if (!*position) {
        TRY_ALLOC(vector_push(&part->samples, (struct part_sample){stack}));
        *position = part->samples.count;
        part->bytes += ROW_BYTES + ID_BYTES * (part->path.count + 2);
    }
    part->samples.items[*position - 1].weight += weight;
    return NULL;
}

uint32_t part_function_of(const struct part *part, const struct frame *frame)
{
    return (uint32_t)*map_find(&part->function_ids, pack_pair(frame->name, frame->file));
}

void part_append_stack(const struct part *part, uint32_t stack, struct buffer *packed)
{
    for (; stack; stack = part->tables->stacks.items[stack].parent)
        buffer_append_varint(packed, part->tables->stacks.items[stack].location);
}
