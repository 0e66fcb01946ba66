/* A copy follows its original at once, with the same fields, from the event of another task. */
#include "capture/probe/wakeups.h"

#include "base/clock.h"
#include "capture/probe/user_probes.h"

void wakeups_deinit(struct wakeups *wakeups)
{
    map_deinit(&wakeups->threads);
    map_deinit(&wakeups->hits);
}

bool reaches_other_tasks(const char *event)
{
    return starts_with(event, "tracepoint:sched:sched_wak") ||
           starts_with(event, "tracepoint:sched:sched_stat_");
}

void wakeups_prepare(struct wakeups *wakeups, struct perf_event_attr *attr)
{
    wakeups->in_use = true;
    attr->sample_type |= PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_RAW;
    /* Or a task's next hit may come from another event too, and pass for a copy. */
    attr->sample_type |= can_forbid_swapping() ? PERF_SAMPLE_READ : 0;
    attr->read_format = perf_read_format();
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
    uint64_t *last = map_insert(&wakeups->hits, pack_pair((uint32_t)collector, record->cpu));
    TRY_ALLOC(last);
    uint32_t fields = (uint32_t)hash_bytes(sample->details.raw, sample->details.raw_size);
    uint32_t event = (uint32_t)sample->details.stream_id;
    if (*last && *last >> 32 == fields && (uint32_t)*last != event)
        *is_true = false;
    *last = *is_true ? pack_pair(fields, event) : 0;
    return NULL;
}
