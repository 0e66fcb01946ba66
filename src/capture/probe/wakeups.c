/*
 * A task's own event has each hit first, so its first sample on a CPU shows which event that is.
 * This holds until the next context switch, at which relatives may swap their events.
 */
#include "capture/probe/wakeups.h"

#include "base/clock.h"

void wakeups_deinit(struct wakeups *wakeups)
{
    map_deinit(&wakeups->threads);
    map_deinit(&wakeups->own_events);
}

bool reaches_other_tasks(const char *event)
{
    return starts_with(event, "tracepoint:sched:sched_wak") ||
           starts_with(event, "tracepoint:sched:sched_stat_");
}

void wakeups_prepare(struct wakeups *wakeups, struct perf_event_attr *attr)
{
    wakeups->in_use = true;
    attr->sample_type |= PERF_SAMPLE_STREAM_ID;
    attr->context_switch = 1;
}

struct error *wakeups_start(struct wakeups *wakeups, const struct target *target)
{
    for (size_t i = 0; wakeups->in_use && i < target->threads.count; i++)
        TRY_ALLOC(map_insert(&wakeups->threads, target->threads.items[i]));
    return NULL;
}

struct error *wakeups_observe(struct wakeups *wakeups, const struct record *record)
{
    bool exec = record->type == RECORD_NAME && record->name.exec;
    if (wakeups->in_use && (exec || record->type == RECORD_FORK))
        TRY_ALLOC(map_set(&wakeups->threads, record->tid, 0));
    uint64_t *exited =
        record->type == RECORD_EXIT ? map_find(&wakeups->threads, record->tid) : NULL;
    if (exited)
        *exited = record->time;
    return NULL;
}

struct error *wakeups_check(struct wakeups *wakeups, size_t collector,
                            const struct perf_record *sample, bool *is_true)
{
    const struct record *record = &sample->record;
    const uint64_t *exited = map_find(&wakeups->threads, record->tid);
    /* A task wakes its parent after its exit is reported. Later, its id may be another's. */
    *is_true = exited && (!*exited || record->time < *exited + SECOND);
    uint64_t *own = map_insert(&wakeups->own_events, pack_pair((uint32_t)collector, record->cpu));
    TRY_ALLOC(own);
    if (*is_true && !*own)
        *own = sample->details.stream_id;
    *is_true &= *own == sample->details.stream_id;
    return NULL;
}

void wakeups_note_switch(struct wakeups *wakeups, size_t collector, uint32_t cpu)
{
    map_remove(&wakeups->own_events, pack_pair((uint32_t)collector, cpu));
}
