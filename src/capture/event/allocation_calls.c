#include "capture/event/allocation_calls.h"

#include "capture/target/system.h"

struct error *allocation_calls_init(struct allocation_calls *calls, struct capture *capture,
                                    struct source *source, size_t which)
{
    *calls = (struct allocation_calls){capture, source, which};
    return handles_init(&calls->places, capture->profile);
}

void allocation_calls_deinit(struct allocation_calls *calls)
{
    handles_deinit(&calls->places);
    vector_deinit(&calls->calls);
    map_deinit(&calls->by_thread);
}

struct error *allocation_calls_begin(struct allocation_calls *calls, const struct record *record,
                                     uint32_t stack, uint32_t thread)
{
    const uint64_t *detail = record->sample.detail;
    struct sample row = row_of(record, record->sample.weight, stack, thread);
    if (allocation_calls_end(calls, record->tid, true).weight)
        calls->unseen_returns += calls->capture->settings.leaks;
    if (detail[0] == ALLOC_CERTAIN) {
        source_add_row(calls->capture, calls->source, calls->which, row);
        return NULL;
    }
    uint32_t place = 0;
    TRY(handles_set(&calls->places, &place, stack, thread));
    TRY_ALLOC(vector_resize(&calls->calls, calls->places.stacks.count) &&
              map_set(&calls->by_thread, record->tid, place));
    calls->calls.items[place] = (struct allocation_call){row, detail[1]};
    return NULL;
}

struct sample allocation_calls_end(struct allocation_calls *calls, uint32_t tid, bool granted)
{
    const uint64_t *found = map_find(&calls->by_thread, tid);
    if (!found)
        return (struct sample){0};
    uint32_t place = (uint32_t)*found;
    struct sample row = calls->calls.items[place].row;
    row.stack = calls->places.stacks.items[place];
    row.thread = calls->places.threads.items[place];
    map_remove(&calls->by_thread, tid);
    handles_release(&calls->places, &place);
    if (granted)
        source_add_row(calls->capture, calls->source, calls->which, row);
    else
        calls->source->tallies[calls->which].withdrawn += row.weight;
    return row;
}

enum outcome { OUTCOME_OPEN, OUTCOME_GRANTED, OUTCOME_REFUSED };

static enum outcome outcome_of(struct capture *capture, uint32_t tid, struct allocation_call *call)
{
    uint64_t peak_kilobytes;
    if (!proc_is_ours() ||
        !read_keyed_number(task_path(tid, "status").text, "VmPeak:", 10, &peak_kilobytes)) {
        /* Its last note may be on the way. */
        call->gone_at = call->gone_at ?: capture_now(capture);
        return capture->finished || call->gone_at < capture->time ? OUTCOME_GRANTED : OUTCOME_OPEN;
    }
    bool fits = call->size <= peak_kilobytes * 1024;
    if (capture->finished)
        return fits ? OUTCOME_GRANTED : OUTCOME_REFUSED;
    return fits && !capture->settings.leaks ? OUTCOME_GRANTED : OUTCOME_OPEN;
}

struct error *allocation_calls_update(struct allocation_calls *calls)
{
    cleanup_vector u32_vector tids = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&calls->by_thread, &position));)
        TRY_ALLOC(vector_push(&tids, (uint32_t)slot->key));
    vector_for_each (tid, &tids) {
        struct allocation_call *call = &calls->calls.items[*map_find(&calls->by_thread, *tid)];
        enum outcome outcome = outcome_of(calls->capture, *tid, call);
        if (outcome != OUTCOME_OPEN)
            allocation_calls_end(calls, *tid, outcome == OUTCOME_GRANTED);
    }
    return NULL;
}
