#include "capture/dispatch.h"

#include "base/clock.h"
#include "capture/kernel_frames.h"

struct error *dispatch_init(struct dispatch *dispatch, struct recording *recording,
                            struct collectors *collectors)
{
    *dispatch = (struct dispatch){recording, collectors};
    return storm_init(&dispatch->storm, recording->profile);
}

void dispatch_deinit(struct dispatch *dispatch)
{
    storm_deinit(&dispatch->storm);
    map_deinit(&dispatch->known_processes);
    map_deinit(&dispatch->own_threads);
}

struct error *dispatch_running_processes(struct dispatch *dispatch)
{
    struct recording *recording = dispatch->recording;
    /*
     * A command may end within a poll, so its cgroup is read now, while it waits to be run. Exec
     * switches its events on a moment before it names it, so it gets that name now too.
     */
    if (recording->target.kind == TARGET_COMMAND) {
        uint32_t pid = (uint32_t)recording->target.child.pid;
        struct record named = {RECORD_NAME, recording->time, pid, pid,
                               .name = {path_base(recording->target.child.path)}};
        TRY(ingest_handle(recording->ingest, &named));
    }
    vector_for_each (pid, &recording->target.processes) {
        TRY(ingest_add_running_process(recording->ingest, *pid, recording->time));
        if (recording->target.kind == TARGET_CGROUP)
            TRY_ALLOC(map_set(&dispatch->known_processes, *pid, 0));
    }
    return NULL;
}

/* A running process may be moved into a cgroup, and no record says so. */
static struct error *meet_process(struct dispatch *dispatch, const struct record *record)
{
    struct recording *recording = dispatch->recording;
    if (recording->target.kind != TARGET_CGROUP || !record->pid || record->pid == RECORD_KERNEL_PID)
        return NULL;
    uint32_t pid = record->type == RECORD_FORK ? record->fork.parent_pid : record->pid;
    bool known = map_find(&dispatch->known_processes, pid) != NULL;
    TRY_ALLOC(map_set(&dispatch->known_processes, pid, 0) &&
              map_set(&dispatch->known_processes, record->pid, 0));
    if (known || record->type == RECORD_NAME)
        return NULL;
    return ingest_add_running_process(
        recording->ingest, pid, record->type == RECORD_FORK ? record->time - 1 : recording->time);
}

struct error *dispatch_task_record(struct dispatch *dispatch, const struct record *record)
{
    struct recording *recording = dispatch->recording;
    bool named = record->type == RECORD_NAME;
    if (named && recording->target.kind == TARGET_SELF && is_own_thread_name(record->name.text))
        TRY_ALLOC(map_set(&dispatch->own_threads, record->tid, 0));
    if ((record->type == RECORD_FORK && record->pid == record->tid) || (named && record->name.exec))
        TRY(meet_process(dispatch, record));
    TRY(ingest_push(recording->ingest, record));
    for_each_collector (collector, dispatch->collectors)
        if (collector->type->observe && !map_find(&dispatch->own_threads, record->tid))
            TRY(collector->type->observe(collector, record));
    return NULL;
}

static bool is_idle_task(const struct record *record)
{
    return !record->tid && record->sample.name && starts_with(record->sample.name, "swapper/");
}

/*
 * The kernel skips the ticks that fall due while a sample is being taken. The thread stood where it
 * was for all of them. A much longer time than any sample needs was a virtual machine's pause.
 */
static uint64_t time_of_tick(const struct collector *collector, const struct hit_message *hit)
{
    enum { LONGEST_SAMPLE = 4 * MILLISECOND };
    bool skips = hit->duration >= hit->weight && hit->duration < LONGEST_SAMPLE && hit->weight &&
                 !collector->type->handle;
    return skips ? hit->weight * (1 + hit->duration / hit->weight) : hit->weight;
}

/*
 * Some views count a timer's rows, so a tick that stands for several periods gets a row for each.
 * After slow samples, newer kernels also lengthen the period itself.
 */
static void add_tick(struct collector *collector, const struct occurrence *tick)
{
    uint64_t period = collector->attr.sample_period;
    uint64_t left = time_of_tick(collector, &tick->message->hit);
    uint64_t rows = likely(left < period + period / 2) ? 1 : (left + period / 2) / period;
    for (; rows > 1; rows--) {
        collector_add_row(collector, 0, row_of(tick, left / rows));
        left -= left / rows;
    }
    collector_add_row(collector, 0, row_of(tick, left));
}

static struct error *deliver(struct dispatch *dispatch, const struct resolved_record *resolved)
{
    struct recording *recording = dispatch->recording;
    const struct record *record = resolved->record;
    const struct message *message = record->attachment;
    struct collector *collector = &dispatch->collectors->items[message->collector];
    if (recording->trigger_time || map_find(&dispatch->own_threads, record->tid))
        return NULL;
    struct occurrence occurrence = {message,         record->time,    record->pid,
                                    record->tid,     record->cpu,     record->type == RECORD_SAMPLE,
                                    resolved->stack, resolved->thread};
    if (message->site)
        TRY(storm_take(&dispatch->storm, collector, &occurrence));
    if (collector->trigger)
        recording->trigger_time = record->time;
    if (collector->type->handle)
        return collector->type->handle(collector, &occurrence);
    uint64_t weight = message->hit.weight;
    if (collector->scale > 1)
        weight = (uint64_t)((double)weight * collector->scale);
    if (collector->timer)
        add_tick(collector, &occurrence);
    else
        collector_add_row(collector, 0, row_of(&occurrence, weight));
    return NULL;
}

struct error *dispatch_advance(struct dispatch *dispatch, uint64_t time)
{
    for (;;) {
        struct resolved_record resolved;
        TRY(ingest_next(dispatch->recording->ingest, time, &resolved));
        if (!resolved.record)
            return NULL;
        TRY(deliver(dispatch, &resolved));
    }
}

/* Sets *WANTED to false for a sample that finds a CPU with nothing to do, unless those are kept. */
static struct error *prepare_sample(struct dispatch *dispatch, struct collector *collector,
                                    struct record *record, const struct message *message,
                                    bool *wanted)
{
    bool busy = true;
    if (collector->paced && is_idle_task(record))
        TRY(is_interrupt_work(dispatch->recording, &record->sample, &busy));
    *wanted = busy || dispatch->recording->options->idle;
    if (busy && collector->timer && message->type == MESSAGE_HIT &&
        !map_find(&dispatch->own_threads, record->tid)) {
        collector->sampled_time += time_of_tick(collector, &message->hit);
        collector->slow_ticks += message->hit.duration > collector->attr.sample_period / 3;
    }
    if (collector->type->adjust)
        TRY(collector->type->adjust(collector, message, &record->sample));
    return meet_process(dispatch, record);
}

struct error *dispatch_message(struct dispatch *dispatch, struct record *record,
                               const struct message *message, bool in_order)
{
    struct ingest *ingest = dispatch->recording->ingest;
    struct collector *collector = &dispatch->collectors->items[message->collector];
    bool wanted = true;
    if (record->type == RECORD_SAMPLE)
        TRY(prepare_sample(dispatch, collector, record, message, &wanted));
    if (!wanted)
        return NULL;
    dispatch->trigger_is_queued |= collector->trigger;
    record->attachment = message;
    record->attachment_size = sizeof(*message);
    if (!in_order)
        return ingest_push(ingest, record);
    TRY(dispatch_advance(dispatch, record->time));
    struct resolved_record resolved;
    TRY(ingest_resolve(ingest, record, &resolved));
    return deliver(dispatch, &resolved);
}

struct error *dispatch_note(struct dispatch *dispatch, const struct record *about,
                            struct message message)
{
    struct record note = {.type = RECORD_NOTE,
                          .time = about->time,
                          .pid = about->pid,
                          .tid = about->tid,
                          .cpu = about->cpu};
    return dispatch_message(dispatch, &note, &message, false);
}
