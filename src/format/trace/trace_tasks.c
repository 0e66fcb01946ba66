#include "format/trace/trace_tasks.h"

void trace_tasks_deinit(struct trace_tasks *tasks)
{
    string_table_deinit(&tasks->ids);
    vector_deinit(&tasks->tracks);
    map_deinit(&tasks->indexes);
    map_deinit(&tasks->process_names);
}

uint32_t trace_intern_id(struct trace_tasks *tasks, struct span value)
{
    /* A script that has read the numbers as floats writes them back so. */
    span_drop_end(&value, ".0");
    value = json_unquoted(value);
    return string_table_intern(&tasks->ids, value.start, span_length(value));
}

struct error *trace_find_track(struct trace_tasks *tasks, struct span pid, struct span tid,
                               uint32_t *track)
{
    struct trace_track wanted = {trace_intern_id(tasks, pid), trace_intern_id(tasks, tid)};
    uint64_t *index = map_insert(&tasks->indexes, pack_pair(wanted.pid, wanted.tid));
    TRY_ALLOC(index && !tasks->ids.failed);
    if (!*index) {
        TRY_ALLOC(vector_push(&tasks->tracks, wanted));
        *index = tasks->tracks.count;
    }
    *track = (uint32_t)*index - 1;
    return NULL;
}

/* An id that is no number of 32 bits serves as the *NAME, if there is none. */
static uint32_t number_of_id(const struct trace_tasks *tasks, uint32_t id, uint32_t *name)
{
    const char *text = string_table_text(&tasks->ids, id);
    uint64_t number;
    if (span_decimal(span_of(text), &number) && number <= UINT32_MAX)
        return (uint32_t)number;
    if (!*name)
        *name = profile_intern_string(tasks->profile, text);
    return 0;
}

uint32_t trace_thread(const struct trace_tasks *tasks, uint32_t track)
{
    const struct trace_track *own = &tasks->tracks.items[track];
    const uint64_t *process_name = map_find(&tasks->process_names, own->pid);
    struct thread thread = {
        .name = own->name,
        .process_name = process_name ? (uint32_t)*process_name : 0,
    };
    thread.pid = number_of_id(tasks, own->pid, &thread.process_name);
    thread.tid = number_of_id(tasks, own->tid, &thread.name);
    if (!thread.name)
        thread.name = thread.process_name;
    return thread.pid || thread.tid || thread.name ? profile_intern_thread(tasks->profile, &thread)
                                                   : 0;
}
