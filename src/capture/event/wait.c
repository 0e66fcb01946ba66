/*
 * off-cpu and wall. Each thread is either running or waiting, and every switch between the two is
 * known, so both times are measured. Timer ticks only say which stack to give running time to.
 */
#include "base/clock.h"
#include "capture/event/switches.h"
#include "model/provisional.h"

enum { OFF_CPU, WALL };

/* A wait is held back for so long, to learn who ends it. Meanwhile it is provisional. */
#define PATIENCE (10 * SECOND)
/* A long wait is cut into rows, so that any range of time has its part. */
#define SHORTEST_SLICE (20 * MILLISECOND)
#define SLICE_PER_THREAD (100 * MICROSECOND)
/* Without eBPF, waits as short as this are caught only now and then. */
#define BRIEF (4 * PEEK_INTERVAL)

struct waiter {
    bool waiting, has_stack;
    enum wait_reason reason;
    uint16_t cpu;
    uint64_t began;    /* the present wait */
    uint64_t since;    /* the time before this is accounted for */
    uint64_t unplaced; /* running time that no tick has taken yet */
    uint64_t exited_at, ends_at;
    uint64_t absent_at; /* the last roll call, if that missed it */
    uint32_t pid;
    /* Places: of the last wait, the last tick, and the last brief wait that had a stack. */
    uint32_t wait, tick, brief;
};

struct waits {
    struct capture *capture;
    struct source *source;
    struct handles places;
    struct map waiters; /* by tid */
    uint64_t running_time;
    struct switches switches;
};

static bool matches(const char *name)
{
    return string_equal(name, "off-cpu") || string_equal(name, "wall");
}

static struct error *create_waits(struct capture *capture, struct source *source)
{
    static const char *const programs[] = {
        "on_switch",    "on_waking",    "find_waiting",  "enter_timer",   "leave_timer",
        "enter_device", "leave_device", "enter_softirq", "leave_softirq",
    };
    struct waits *waits = source->state = calloc(1, sizeof(*waits));
    TRY_ALLOC(waits);
    *waits = (struct waits){capture, source};
    capture->settings.wait_source = (uint32_t)source->index + 1;
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        TRY(source_use_program(capture, programs[i]));
    return handles_init(&waits->places, capture->profile);
}

static struct error *add(struct capture *capture, struct source *source, const char *name)
{
    if (!source->state)
        TRY(create_waits(capture, source));
    if (string_equal(name, "off-cpu"))
        return source_add_event(capture, source, OFF_CPU, name, UNIT_NANOSECONDS, EVENT_HAS_CPU);
    TRY(source_add_event(capture, source, WALL, name, UNIT_NANOSECONDS, EVENT_HAS_CPU));
    TRY(source_use_timer(capture, source));
    source_event(capture, source, WALL)->period = source->attr.sample_period;
    return NULL;
}

static struct error *open_waits(struct capture *capture, struct source *source)
{
    if (!capture->programs) {
        TRY(switches_open(capture, source));
        /* Only a tick can tell where a thread is when it is preempted. */
        if (!source->timer)
            TRY(source_use_timer(capture, source));
    }
    return source->timer ? source_open_counter(capture, source) : NULL;
}

static struct error *start(struct capture *capture, struct source *source)
{
    struct waits *waits = source->state;
    if (capture->target.kind == TARGET_COMMAND || capture->options->cpus.count)
        return NULL;
    if (!capture->programs)
        return switches_find_waiting(&waits->switches, capture, source);
    TRY(programs_iterate(capture->programs, "find_waiting"));
    /* Their stacks must be fetched before they wake. */
    return dispatch_batch(capture, 0);
}

static struct error *observe(struct capture *capture, struct source *source,
                             const struct perf_record *record)
{
    struct waits *waits = source->state;
    if (!capture->programs)
        return switches_observe(&waits->switches, capture, source, record);
    /* This comes through another ring, in case the last switch is lost. */
    bool exits = record->kind == PERF_KIND_RECORD && record->record.type == RECORD_EXIT;
    return exits ? source_push_note(capture, source, &record->record, WAIT_EXITING, 0) : NULL;
}

static struct error *adjust(struct capture *capture, struct source *source,
                            struct sample_record *sample)
{
    (void)source;
    return sample->detail[0] == WAIT_BEGINS ? drop_tracing_frames(capture, sample) : NULL;
}

static uint32_t stack_at(const struct waits *waits, uint32_t place)
{
    return waits->places.stacks.items[place];
}

/* The stack of a wait that has lasted until TIME. */
static uint32_t stack_of_wait(struct waits *waits, const struct waiter *waiter, uint64_t time)
{
    if (waiter->has_stack || waiter->reason == WAIT_TO_START)
        return stack_at(waits, waiter->wait);
    uint32_t like = waiter->reason == WAIT_FOR_CPU ? waiter->tick
                    : time - waiter->began < BRIEF ? waiter->brief
                                                   : 0;
    return like && !waits->capture->programs ? stack_at(waits, like)
                                             : unknown_stack(waits->capture->profile);
}

static uint32_t stack_with_reason(struct waits *waits, const struct waiter *waiter, uint64_t time,
                                  enum wait_reason reason)
{
    static const char *const names[] = {[WAIT_FOR_CPU] = "[waiting for a CPU]",
                                        [WAIT_ASLEEP] = "[sleeping]",
                                        [WAIT_FOR_DISK] = "[disk wait]",
                                        [WAIT_TO_START] = "[waiting for a CPU]"};
    return marker_stack(waits->capture->profile, stack_of_wait(waits, waiter, time), names[reason],
                        FRAME_WAIT);
}

/* Accounts for a wait up to TIME. */
static void place_wait(struct waits *waits, struct waiter *waiter, uint64_t time,
                       enum wait_reason reason, const char *waker)
{
    struct profile *profile = waits->capture->profile;
    if (time <= waiter->since)
        return;
    uint32_t stack = stack_with_reason(waits, waiter, time, reason);
    if (waker && waker[0]) {
        char name[2 * TASK_NAME_SIZE];
        snprintf(name, sizeof(name), "[woken by %s]", waker);
        stack = marker_stack(profile, stack, name, FRAME_WAIT);
    }
    uint64_t slice = MAX(SHORTEST_SLICE, waits->waiters.count * SLICE_PER_THREAD);
    struct sample row = {
        .stack = stack, .thread = waits->places.threads.items[waiter->wait], .cpu = waiter->cpu};
    for (; waiter->since < time; waiter->since = row.time) {
        row.time = MIN(time, waiter->since + slice);
        row.weight = row.time - waiter->since;
        for (size_t which = OFF_CPU; which <= WALL; which++)
            source_add_row(waits->capture, waits->source, which, row);
    }
}

/* Accounts for whatever the thread has been doing, up to TIME. */
static void catch_up(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    if (waiter->waiting) {
        place_wait(waits, waiter, time, waiter->reason, NULL);
    } else if (time > waiter->since) {
        waiter->unplaced += time - waiter->since;
        waits->running_time += time - waiter->since;
        waiter->since = time;
    }
}

/* Running time goes where the last tick found the thread. */
static struct sample running_row(struct waits *waits, const struct waiter *waiter)
{
    uint32_t stack = waiter->tick
                         ? stack_at(waits, waiter->tick)
                         : marker_stack(waits->capture->profile, 0, "[on a CPU]", FRAME_MARKER);
    return (struct sample){waiter->since, waiter->unplaced, stack,
                           waits->places.threads.items[waiter->tick ?: waiter->wait], waiter->cpu};
}

static void place_running_time(struct waits *waits, struct waiter *waiter)
{
    if (!waiter->unplaced)
        return;
    source_add_row(waits->capture, waits->source, WALL, running_row(waits, waiter));
    waiter->unplaced = 0;
}

/*
 * Ticks may keep missing a thread that runs in short bursts. Its time must not pile up for some
 * later tick in other code, so the excess goes to where it has just stopped.
 */
static void place_missed_time(struct waits *waits, struct waiter *waiter,
                              const struct record *record, uint32_t stack, uint32_t thread)
{
    enum { MOST_PERIODS = 4 };
    uint64_t most = MOST_PERIODS * waits->source->attr.sample_period;
    if (waiter->unplaced <= most)
        return;
    source_add_row(waits->capture, waits->source, WALL,
                   row_of(record, waiter->unplaced - most, stack, thread));
    waiter->unplaced = most;
}

/* Whether the thread ran or waited until TIME is not known, so only `wall` has that time. */
static void place_lost_time(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    time = MAX(time, waiter->since);
    struct sample row = {time, time - waiter->since, lost_stack(waits->capture->profile),
                         waits->places.threads.items[waiter->wait], waiter->cpu};
    source_add_row(waits->capture, waits->source, WALL, row);
    waiter->since = time;
    waiter->waiting = false;
}

static void end_task(struct waits *waits, uint32_t tid, uint64_t time)
{
    struct waiter *waiter = map_get_pointer(&waits->waiters, tid);
    if (!waiter)
        return;
    catch_up(waits, waiter, time);
    place_running_time(waits, waiter);
    handles_release(&waits->places, &waiter->wait);
    handles_release(&waits->places, &waiter->tick);
    handles_release(&waits->places, &waiter->brief);
    map_remove(&waits->waiters, tid);
    free(waiter);
}

/* Ends the threads that have an `ends_at`; a map can't lose keys while it is walked. */
static struct error *end_marked_tasks(struct waits *waits)
{
    cleanup_vector u32_vector marked = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&waits->waiters, &position));) {
        const struct waiter *waiter = map_value_pointer(slot->value);
        if (waiter->ends_at)
            TRY_ALLOC(vector_push(&marked, (uint32_t)slot->key));
    }
    vector_for_each (tid, &marked) {
        const struct waiter *waiter = map_get_pointer(&waits->waiters, *tid);
        end_task(waits, *tid, waiter->ends_at);
    }
    return NULL;
}

/* Without eBPF, nothing else ends the id that a thread had before exec gave it the process's. */
static struct error *end_process(struct waits *waits, uint32_t pid, uint64_t time)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&waits->waiters, &position));) {
        struct waiter *waiter = map_value_pointer(slot->value);
        if (waiter->pid == pid)
            waiter->ends_at = time;
    }
    return end_marked_tasks(waits);
}

static struct error *begin_wait(struct waits *waits, struct waiter *waiter, uint64_t time,
                                enum wait_reason reason, uint32_t thread)
{
    catch_up(waits, waiter, time);
    waiter->waiting = true;
    waiter->has_stack = false;
    waiter->reason = reason;
    waiter->began = time;
    return handles_set(&waits->places, &waiter->wait, 0, thread);
}

static struct error *end_wait(struct waits *waits, struct waiter *waiter, const struct record *note,
                              uint32_t thread)
{
    const uint64_t *detail = note->note.detail;
    bool late = detail[0] == WAIT_ENDED;
    uint64_t began = late ? 0 : detail[1], ended = late ? detail[1] : note->time, woken = detail[2];
    /* Its beginning was lost, or the thread was waiting for a CPU as the recording began. */
    if (!waiter->waiting && began)
        TRY(begin_wait(waits, waiter, began, woken ? WAIT_ASLEEP : WAIT_FOR_CPU, thread));
    if (!waiter->waiting)
        return NULL;
    bool slept = waiter->reason == WAIT_ASLEEP || waiter->reason == WAIT_FOR_DISK;
    if (slept)
        place_wait(waits, waiter, woken ? MIN(woken, ended) : ended, waiter->reason,
                   woken ? note->note.text : NULL);
    place_wait(waits, waiter, ended, WAIT_FOR_CPU, NULL);
    waiter->waiting = false;
    if (waits->capture->programs || !waiter->has_stack || ended - waiter->began >= BRIEF)
        return NULL;
    return handles_set(&waits->places, &waiter->brief, stack_at(waits, waiter->wait), 0);
}

static struct error *take_tick(struct waits *waits, struct waiter *waiter,
                               const struct record *record, uint32_t stack, uint32_t thread)
{
    /* A task whose switches are not followed, such as wick itself, is only sampled. */
    if (!waiter) {
        source_add_row(waits->capture, waits->source, WALL,
                       row_of(record, record->sample.weight, stack, thread));
        return NULL;
    }
    TRY(handles_set(&waits->places, &waiter->tick, stack, thread));
    if (!waiter->waiting) {
        catch_up(waits, waiter, record->time);
        waiter->cpu = record->cpu;
        place_running_time(waits, waiter);
    }
    return NULL;
}

/* NULL when memory runs out. */
static struct waiter *add_waiter(struct waits *waits, const struct record *record, uint64_t time)
{
    cleanup_free struct waiter *waiter = calloc(1, sizeof(*waiter));
    if (!waiter || !map_set_pointer(&waits->waiters, record->tid, waiter))
        return NULL;
    waiter->pid = record->pid;
    waiter->since = time;
    return TAKE(waiter);
}

/* The thread is on a CPU, or has left one, or is found to be waiting still. */
static struct error *take_state(struct waits *waits, struct waiter *waiter,
                                const struct record *record, const uint64_t *detail, uint32_t stack,
                                uint32_t thread)
{
    if (detail[0] == WAIT_RUNNING) {
        catch_up(waits, waiter, record->time);
        waiter->waiting = false;
        waiter->exited_at = 0; /* another thread's exec has taken its id over */
    } else if (detail[0] == WAIT_BEGINS) {
        TRY(begin_wait(waits, waiter, record->time, (enum wait_reason)detail[1], thread));
    }
    if (detail[0] != WAIT_PEEKED)
        waiter->cpu = record->cpu;
    waiter->has_stack = record->type == RECORD_SAMPLE;
    if (waiter->has_stack)
        place_missed_time(waits, waiter, record, stack, thread);
    return handles_set(&waits->places, &waiter->wait, stack, thread);
}

static struct error *handle(struct capture *capture, struct source *source,
                            const struct record *record, uint32_t stack, uint32_t thread)
{
    struct waits *waits = source->state;
    const uint64_t *detail =
        record->type == RECORD_SAMPLE ? record->sample.detail : record->note.detail;
    struct waiter *waiter = map_get_pointer(&waits->waiters, record->tid);
    switch (detail[0]) {
    case WAIT_TICK:
        return take_tick(waits, waiter, record, stack, thread);
    case WAIT_TASK_ENDS:
        end_task(waits, (uint32_t)detail[1] ?: record->tid, record->time);
        return NULL;
    case WAIT_MISSED:
        if (waiter)
            place_lost_time(waits, waiter, record->time);
        return NULL;
    case WAIT_EXITING:
        if (waiter)
            waiter->exited_at = record->time;
        return NULL;
    case WAIT_ENDED:
        return waiter ? end_wait(waits, waiter, record, thread) : NULL;
    case WAIT_REPLACED:
        if (!waiter)
            TRY(end_process(waits, record->pid, record->time));
        return NULL;
    case WAIT_PEEKED:
        if (!waiter || !waiter->waiting || waiter->began != detail[1])
            return NULL;
        break;
    }
    if (!record->tid)
        return NULL;
    if (!waiter) {
        /* An event on a whole CPU also reports the last switches of a thread that has exited. */
        if (!capture->programs && ingest_task_has_exited(capture->ingest, record->tid))
            return NULL;
        uint64_t began = detail[0] == WAIT_ENDS ? detail[1] : 0;
        TRY_ALLOC(waiter = add_waiter(waits, record, began ?: record->time));
        TRY(handles_set(&waits->places, &waiter->wait, 0, thread));
    }
    return detail[0] == WAIT_ENDS ? end_wait(waits, waiter, record, thread)
                                  : take_state(waits, waiter, record, detail, stack, thread);
}

/* One roll call may miss a thread as it moves within a cgroup, so it takes two. */
static struct error *end_absent_tasks(struct waits *waits)
{
    uint64_t time;
    TRY(switches_call_roll(&waits->switches, waits->capture, waits->waiters.count, &time));
    if (!time)
        return NULL;
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&waits->waiters, &position));) {
        struct waiter *waiter = map_value_pointer(slot->value);
        bool absent = !switches_is_present(&waits->switches, waits->capture, (uint32_t)slot->key);
        waiter->ends_at = absent ? waiter->absent_at : 0;
        waiter->absent_at = absent ? time : 0;
    }
    return end_marked_tasks(waits);
}

static struct error *advance(struct capture *capture, struct source *source, uint64_t time)
{
    (void)time;
    struct waits *waits = source->state;
    if (capture->finished || capture->programs)
        return NULL;
    TRY(end_absent_tasks(waits));
    return switches_peek(&waits->switches, capture, source);
}

/* Ends the threads that have exited, if their last switch may have been lost. */
static struct error *end_silent_tasks(struct waits *waits)
{
    struct capture *capture = waits->capture;
    if (!capture->programs || !programs_read_meter(capture->programs, waits->source->index, 0).lost)
        return NULL;
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&waits->waiters, &position));) {
        struct waiter *waiter = map_value_pointer(slot->value);
        if (waiter->exited_at) {
            place_lost_time(waits, waiter, waiter->exited_at);
            waiter->ends_at = waiter->exited_at;
        }
    }
    return end_marked_tasks(waits);
}

/* What is held back: waits for their wakers, and running time for a tick. */
static void set_provisional(struct waits *waits, size_t which)
{
    struct profile *profile = waits->capture->profile;
    size_t event = waits->source->tallies[which].event, position = 0;
    uint64_t now = waits->capture->time;
    provisional_clear(profile, event);
    for (const struct map_slot *slot; (slot = map_next(&waits->waiters, &position));) {
        struct waiter ahead = *(const struct waiter *)map_value_pointer(slot->value);
        uint64_t length = now - MIN(now, ahead.since);
        if (!ahead.waiting) {
            ahead.since += length;
            ahead.unplaced += length;
        } else if (length) {
            struct sample wait = {now, length, stack_with_reason(waits, &ahead, now, ahead.reason),
                                  waits->places.threads.items[ahead.wait], ahead.cpu};
            provisional_add(profile, event, &wait);
        }
        if (which == WALL && ahead.unplaced) {
            struct sample running = running_row(waits, &ahead);
            provisional_add(profile, event, &running);
        }
    }
}

static struct error *update(struct capture *capture, struct source *source)
{
    struct waits *waits = source->state;
    TRY(end_silent_tasks(waits));
    bool all = capture->finished || capture->wants_present;
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&waits->waiters, &position));) {
        struct waiter *waiter = map_value_pointer(slot->value);
        if (all || waiter->since + PATIENCE < capture->time)
            catch_up(waits, waiter, capture->time);
        if (capture->finished)
            place_running_time(waits, waiter);
    }
    for (size_t which = OFF_CPU; which <= WALL; which++)
        if (source_event(capture, source, which))
            set_provisional(waits, which);
    struct event *off_cpu = source_event(capture, source, OFF_CPU);
    if (off_cpu)
        off_cpu->cpu_time = waits->running_time;
    if (!capture->programs)
        switches_explain(&waits->switches, capture, source);
    return NULL;
}

static void destroy(struct capture *capture, struct source *source)
{
    (void)capture;
    struct waits *waits = source->state;
    if (!waits)
        return;
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&waits->waiters, &position));)
        free(map_value_pointer(slot->value));
    map_deinit(&waits->waiters);
    handles_deinit(&waits->places);
    switches_deinit(&waits->switches);
    free(waits);
}

const struct event_type wait_events = {
    .matches = matches,
    .shared = true,
    .add = add,
    .open = open_waits,
    .start = start,
    .observe = observe,
    .adjust = adjust,
    .handle = handle,
    .advance = advance,
    .update = update,
    .destroy = destroy,
};
