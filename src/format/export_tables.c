#include "format/export_tables.h"

#include "format/code_names.h"

static int compare_tracks(const void *first, const void *second)
{
    const struct track *a = first, *b = second;
    if (a->event != b->event)
        return COMPARE(a->event, b->event);
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->thread, b->thread);
}

static struct error *add_tracks(const struct profile *profile, uint32_t index,
                                struct export_tables *tables)
{
    const struct event *event = &profile->events.items[index];
    cleanup(map_deinit) struct map by_thread = {0};
    if (!event->count)
        TRY_ALLOC(vector_push(&tables->tracks, (struct track){.event = index}));
    for (size_t i = 0; i < event->count; i++) {
        uint64_t *position = map_insert(&by_thread, event->threads[i]);
        TRY_ALLOC(position);
        if (!*position) {
            TRY_ALLOC(vector_push(&tables->tracks, (struct track){index, event->threads[i]}));
            *position = tables->tracks.count;
        }
        struct track *track = &tables->tracks.items[*position - 1];
        TRY_ALLOC(vector_push(&track->samples, (uint32_t)i));
        track->weight += event->weights[i];
        tables->stack_reached.items[event->stacks[i]] = true;
    }
    return NULL;
}

static struct error *intern_function(struct export_tables *tables, struct id_index *index,
                                     struct exported_function function, uint32_t *position)
{
    uint64_t hash = hash_bytes(&function, sizeof(function));
    id_index_for_each (id, index, hash) {
        if (memcmp(&tables->functions.items[id - 1], &function, sizeof(function)) == 0) {
            *position = id - 1;
            return NULL;
        }
    }
    *position = (uint32_t)tables->functions.count;
    TRY_ALLOC(vector_push(&tables->functions, function));
    TRY_ALLOC(id_index_add(index, hash, *position + 1));
    return NULL;
}

static struct error *add_location(const struct profile *profile, uint32_t id,
                                  struct id_index *functions, struct export_tables *tables)
{
    const struct location *location = &profile->locations.items[id];
    uint16_t count = MAX(location->frame_count, 1);
    tables->locations.items[id] = (struct frame_range){(uint32_t)tables->frames.count, count};
    tables->module_reached.items[location->module] = location->module != 0;
    for (uint16_t depth = 0; depth < count; depth++) {
        struct frame frame = {0};
        if (location->frame_count)
            frame = profile->frames.items[location->first_frame + depth];
        struct exported_frame exported = {0, id, frame.line, depth, frame.kind};
        struct exported_function function = {frame.name, frame.file, location->module,
                                             frame.kind == FRAME_GROUP};
        TRY(intern_function(tables, functions, function, &exported.function));
        TRY_ALLOC(vector_push(&tables->frames, exported));
    }
    return NULL;
}

struct error *export_tables_init(const struct profile *profile, struct export_tables *tables)
{
    TRY_ALLOC(vector_resize(&tables->stack_reached, profile->stacks.count) &&
              vector_resize(&tables->module_reached, profile->modules.count) &&
              vector_resize(&tables->locations, profile->locations.count));
    for (uint32_t event = 0; event < profile->events.count; event++)
        TRY(add_tracks(profile, event, tables));
    vector_sort(&tables->tracks, compare_tracks);

    bool *reached = tables->stack_reached.items;
    for (size_t id = profile->stacks.count; id--;)
        reached[profile->stacks.items[id].parent] |= reached[id];
    reached[0] = false;
    cleanup(id_index_deinit) struct id_index functions = {0};
    for (size_t id = 1; id < profile->stacks.count; id++) {
        uint32_t location = profile->stacks.items[id].location;
        if (reached[id] && !tables->locations.items[location].count)
            TRY(add_location(profile, location, &functions, tables));
    }
    return NULL;
}

void export_tables_deinit(struct export_tables *tables)
{
    vector_for_each (track, &tables->tracks)
        vector_deinit(&track->samples);
    vector_deinit(&tables->tracks);
    vector_deinit(&tables->functions);
    vector_deinit(&tables->frames);
    vector_deinit(&tables->locations);
    vector_deinit(&tables->stack_reached);
    vector_deinit(&tables->module_reached);
}

const char *exported_function_name(const struct profile *profile,
                                   const struct exported_function *function)
{
    return function->name ? profile_string(profile, function->name) : "[unknown]";
}

const char *exported_function_file(const struct profile *profile,
                                   const struct exported_function *function)
{
    return function->is_group ? FILE_OF_GROUPS : profile_string(profile, function->file);
}

void track_append_title(struct buffer *title, const struct profile *profile,
                        const struct track *track)
{
    const struct thread *thread = &profile->threads.items[track->thread];
    bool has_thread = thread->name || thread->tid;
    if (profile->events.count > 1 || !has_thread)
        buffer_printf(title, "%s%s", profile->events.items[track->event].name,
                      has_thread ? ": " : "");
    buffer_append_string(title, profile_string(profile, thread->name));
    if (thread->tid)
        buffer_printf(title, "%s%u", thread->name ? " " : "thread ", thread->tid);
}
