/*
 * off-cpu and wall. Each thread is either running or waiting, and the back end reports every switch
 * between the two, so both times are measured. Timer ticks only say which stack to give running
 * time to. This keeps the accounts; bpf/kernel/wait.h and perf/switches.c feed it.
 */
#include "capture/backend.h"
#include "capture/event/registry.h"
#include "capture/event/tail_calls.h"
#include "capture/event/wait_rows.h"
#include "capture/kernel_frames.h"
#include "model/provisional.h"

enum { OFF_CPU, WALL };

/* Where stacks are sampled, waits as short as this are caught only now and then. */
#define BRIEF (20 * MILLISECOND)

struct waiter {
    bool waiting, has_stack, stack_is_sampled;
    enum wait_reason reason;
    uint16_t cpu;
    uint64_t began;         /* the present wait */
    uint64_t counted_until; /* the time before this is accounted for */
    uint64_t pending;       /* running time that no tick has taken yet */
    uint64_t since_tick;    /* running time since the last one */
    uint64_t cpus;          /* a bit for each that it has run on, modulo 64 */
    uint64_t exited_at;
    /* Handles: of the last wait, the last tick, and the last brief wait that had a stack. */
    uint32_t wait, tick, last_brief;
    uint32_t waker;    /* a handle of the stack that last woke it */
    uint64_t woken_at; /* by that stack */
};

struct waits {
    struct collector *collector;
    struct profile *profile;
    struct handles *handles;
    struct map waiters;              /* by tid */
    unsigned tick_gaps, switch_gaps; /* how many rings are losing those at the moment */
    struct tail_calls tail_calls;
};

#define for_each_waiter(waiter, waits)                                                             \
    for (size_t position_ = 0, going_ = 1; going_; going_ = 0)                                     \
        for (struct waiter * (waiter); ((waiter) = next_waiter(waits, &position_));)

static struct waiter *next_waiter(const struct waits *waits, size_t *position)
{
    const struct map_slot *slot = map_next(&waits->waiters, position);
    return slot ? map_value_pointer(slot->value) : NULL;
}

static bool matches(const char *name)
{
    return string_equal(name, "off-cpu") || string_equal(name, "wall");
}

static struct error *create_waits(struct collector *collector)
{
    static const char *const programs[] = {
        "on_switch",    "on_waking",    "find_waiting",  "enter_timer",   "leave_timer",
        "enter_device", "leave_device", "enter_softirq", "leave_softirq",
    };
    struct waits *waits = collector->state = calloc(1, sizeof(*waits));
    TRY_ALLOC(waits);
    *waits = (struct waits){collector, collector->recording->profile, &collector->handles,
                            .tail_calls = {collector->recording}};
    collector->plan->settings.wait_collector = collector->index + 1U;
    if (collector->recording->options->needs_wakers)
        collector->needs_bpf_for = " with wakers";
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        TRY(collector_use_program(collector, programs[i]));
    return NULL;
}

static struct error *add(struct collector *collector, const char *name)
{
    if (!collector->state)
        TRY(create_waits(collector));
    if (string_equal(name, "off-cpu"))
        return collector_add_event(collector, OFF_CPU, name, UNIT_NANOSECONDS, EVENT_HAS_CPU);
    TRY(collector_add_event(collector, WALL, name, UNIT_NANOSECONDS, EVENT_HAS_CPU));
    TRY(collector_use_timer(collector));
    collector_event(collector, WALL)->period = collector->attr.sample_period;
    return NULL;
}

static struct error *open_waits(struct collector *collector)
{
    struct backend *backend = collector->backend;
    TRY(backend->type->open_switches(backend, collector));
    return collector->timer ? backend->type->open_counter(backend, collector) : NULL;
}

static struct error *adjust(struct collector *collector, const struct message *message,
                            struct sample_record *sample)
{
    bool traced = message->type == MESSAGE_WAIT_BEGINS || message->type == MESSAGE_WAKES;
    return traced ? drop_tracing_frames(collector->recording, sample) : NULL;
}

static uint32_t stack_at(const struct waits *waits, uint32_t handle)
{
    return waits->handles->stacks.items[handle];
}

/* A row of the thread that ends now. */
static struct sample row_for(const struct waits *waits, const struct waiter *waiter,
                             uint64_t weight, uint32_t stack)
{
    return (struct sample){waiter->counted_until, weight, stack,
                           waits->handles->threads.items[waiter->wait], waiter->cpu};
}

/* Without privileges the kernel drops the ticks that find a thread inside it. */
static bool misses_kernel_ticks(const struct waits *waits)
{
    return !waits->collector->recording->sees_kernel;
}

static uint32_t kernel_stack(struct waits *waits)
{
    return marker_stack(waits->profile, 0, "[in the kernel]", FRAME_MARKER);
}

/*
 * How much running time may be left waiting for a tick. Without eBPF a thread has two timers on
 * each CPU, and each of them may be most of a period along.
 */
static uint64_t most_pending(const struct waits *waits, const struct waiter *waiter)
{
    uint64_t cpus = misses_kernel_ticks(waits) ? (uint64_t)__builtin_popcountll(waiter->cpus) : 0;
    return 2 * MAX(cpus, 2) * waits->collector->attr.sample_period;
}

static bool seems_in_kernel(const struct waits *waits, const struct waiter *waiter)
{
    return misses_kernel_ticks(waits) && waiter->since_tick > most_pending(waits, waiter) / 2;
}

/* The stack of a wait that has lasted until TIME, under the frame that gives REASON. */
static uint32_t stack_of_wait(struct waits *waits, const struct waiter *waiter, uint64_t time,
                              enum wait_reason reason)
{
    static const char *const names[] = {[WAIT_FOR_CPU] = "[waiting for a CPU]",
                                        [WAIT_TO_START] = "[waiting for a CPU]",
                                        [WAIT_ASLEEP] = "[sleeping]",
                                        [WAIT_FOR_DISK] = "[disk wait]",
                                        [WAIT_UNINTERRUPTIBLE] = "[uninterruptible sleep]",
                                        [WAIT_UNKNOWN] = "[sleeping or waiting for a CPU]"};
    uint32_t stand_in = 0;
    if (waiter->has_stack || waiter->reason == WAIT_TO_START)
        stand_in = waiter->wait;
    else if (waiter->stack_is_sampled && waiter->reason == WAIT_FOR_CPU)
        stand_in = waiter->tick;
    else if (waiter->stack_is_sampled && waiter->reason == WAIT_ASLEEP &&
             time - waiter->began < BRIEF)
        stand_in = waiter->last_brief;
    uint32_t stack = stand_in ? stack_at(waits, stand_in) : unknown_stack(waits->profile);
    if (waiter->reason == WAIT_FOR_CPU && seems_in_kernel(waits, waiter))
        stack = kernel_stack(waits);
    return marker_stack(waits->profile, stack, names[reason], FRAME_WAIT);
}

/* Whether the thread ran or waited until TIME is not known, so only `wall` has that time. */
static void add_lost_time(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    uint64_t length = time - MIN(time, waiter->counted_until);
    waiter->counted_until += length;
    collector_add_row(waits->collector, WALL,
                      row_for(waits, waiter, length, lost_stack(waits->profile)));
}

/* Accounts for a wait up to TIME. END may say who woke the thread then, or be NULL. */
static void add_wait_rows(struct waits *waits, struct waiter *waiter, uint64_t time,
                          enum wait_reason reason, const struct wait_ends_message *end)
{
    if (waits->switch_gaps)
        add_lost_time(waits, waiter, time);
    if (time <= waiter->counted_until)
        return;
    uint32_t stack = stack_of_wait(waits, waiter, time, reason);
    uint32_t waker = 0;
    if (end && end->woken && end->waker[0]) {
        stack = woken_stack(waits->profile, stack, end->waker);
        waker = waiter->woken_at >= end->woken ? stack_at(waits, waiter->waker) : 0;
    }
    uint64_t slice = wait_slice(waits->waiters.count);
    while (waiter->counted_until < time) {
        uint64_t length = MIN(time - waiter->counted_until, slice);
        waiter->counted_until += length;
        struct sample row = row_for(waits, waiter, length, stack);
        row.waker = waker;
        for (size_t which = OFF_CPU; which <= WALL; which++)
            collector_add_row(waits->collector, which, row);
    }
}

/* The part of a thread's running time that ticks should have taken by now. */
static uint64_t overdue_time(const struct waits *waits, const struct waiter *waiter)
{
    return waiter->pending - MIN(waiter->pending, most_pending(waits, waiter));
}

/* Gives WEIGHT of the thread's running time to STACK. */
static void add_running_time(struct waits *waits, struct waiter *waiter, uint64_t weight,
                             uint32_t stack)
{
    waiter->pending -= weight;
    collector_add_row(waits->collector, WALL, row_for(waits, waiter, weight, stack));
}

/* Accounts for whatever the thread has been doing, up to TIME. */
static void catch_up(struct waits *waits, struct waiter *waiter, uint64_t time)
{
    if (waiter->waiting) {
        add_wait_rows(waits, waiter, time, waiter->reason, NULL);
        return;
    }
    uint64_t length = time - MIN(time, waiter->counted_until);
    waits->collector->measured_time += waits->switch_gaps ? 0 : length;
    if (waits->tick_gaps || waits->switch_gaps) {
        add_lost_time(waits, waiter, time);
        return;
    }
    waiter->pending += length;
    waiter->since_tick += length;
    waiter->counted_until += length;
    if (misses_kernel_ticks(waits) && overdue_time(waits, waiter))
        add_running_time(waits, waiter, overdue_time(waits, waiter), kernel_stack(waits));
}

/* Running time that no more ticks will take goes where the last one found the thread. */
static uint32_t stack_of_remainder(struct waits *waits, const struct waiter *waiter)
{
    if (misses_kernel_ticks(waits) && waiter->pending > most_pending(waits, waiter) / 4 * 3)
        return kernel_stack(waits);
    return waiter->tick ? stack_at(waits, waiter->tick)
                        : marker_stack(waits->profile, 0, "[on a CPU]", FRAME_MARKER);
}

static void add_remainder(struct waits *waits, struct waiter *waiter)
{
    if (waiter->pending)
        add_running_time(waits, waiter, waiter->pending, stack_of_remainder(waits, waiter));
}

static void end_thread(struct waits *waits, uint32_t tid, uint64_t time)
{
    struct waiter *waiter = map_get_pointer(&waits->waiters, tid);
    if (!waiter)
        return;
    catch_up(waits, waiter, time);
    add_remainder(waits, waiter);
    handles_release(waits->handles, &waiter->wait);
    handles_release(waits->handles, &waiter->tick);
    handles_release(waits->handles, &waiter->last_brief);
    handles_release(waits->handles, &waiter->waker);
    map_remove(&waits->waiters, tid);
    free(waiter);
}

static struct error *take_tick(struct waits *waits, struct waiter *waiter,
                               const struct occurrence *tick)
{
    uint64_t period = tick->message->hit.weight;
    /* A task whose switches are not followed, such as wick itself, is only sampled. */
    if (!waiter) {
        collector_add_row(waits->collector, WALL, row_of(tick, period));
        return NULL;
    }
    TRY(handles_set(waits->handles, &waiter->tick, tick->stack, 0));
    if (waiter->waiting)
        return NULL;
    catch_up(waits, waiter, tick->time);
    waiter->since_tick = 0;
    waiter->cpu = tick->cpu;
    waits->handles->threads.items[waiter->wait] = tick->thread;
    uint64_t weight = misses_kernel_ticks(waits) ? MIN(waiter->pending, period) : waiter->pending;
    add_running_time(waits, waiter, weight, tick->stack);
    return NULL;
}

/*
 * Ticks may keep missing a thread that runs in short bursts. Its time must not pile up for some
 * later tick in other code, so the excess goes to where it has just stopped.
 */
static struct error *take_stack(struct waits *waits, struct waiter *waiter,
                                const struct occurrence *occurrence)
{
    TRY(handles_set(waits->handles, &waiter->wait, occurrence->stack, occurrence->thread));
    waiter->has_stack = occurrence->has_stack;
    if (waiter->has_stack)
        add_running_time(waits, waiter, overdue_time(waits, waiter), occurrence->stack);
    return NULL;
}

static void begin_wait(struct waits *waits, struct waiter *waiter, uint64_t time,
                       struct wait_begins_message wait)
{
    catch_up(waits, waiter, time);
    waiter->waiting = true;
    waiter->has_stack = false;
    waiter->stack_is_sampled = wait.stack_is_sampled;
    waiter->reason = (enum wait_reason)wait.reason;
    waiter->began = time;
}

static struct error *end_wait(struct waits *waits, struct waiter *waiter,
                              const struct occurrence *occurrence)
{
    const struct wait_ends_message *end = &occurrence->message->wait_ends;
    uint64_t ended = end->ended ?: occurrence->time;
    /* Its beginning was lost, or the thread was waiting for a CPU as the recording began. */
    if (!waiter->waiting && end->began)
        begin_wait(waits, waiter, end->began,
                   (struct wait_begins_message){end->woken ? WAIT_ASLEEP : WAIT_FOR_CPU});
    if (!waiter->waiting)
        return NULL;
    if (waiter->reason != WAIT_FOR_CPU && waiter->reason != WAIT_TO_START)
        add_wait_rows(waits, waiter, end->woken ? MIN(end->woken, ended) : ended, waiter->reason,
                      end);
    add_wait_rows(waits, waiter, ended, WAIT_FOR_CPU, NULL);
    waiter->waiting = false;
    if (!waiter->stack_is_sampled || !waiter->has_stack || ended - waiter->began >= BRIEF)
        return NULL;
    return handles_set(waits->handles, &waiter->last_brief, stack_at(waits, waiter->wait), 0);
}

/* Takes a message that says what a thread is doing, and so starts its account if it has none. */
static struct error *take_switch(struct waits *waits, struct waiter *waiter,
                                 const struct occurrence *occurrence)
{
    const struct message *message = occurrence->message;
    bool ends = message->type == MESSAGE_WAIT_ENDS;
    if (!waiter) {
        cleanup_free struct waiter *added = calloc(1, sizeof(*added));
        TRY_ALLOC(added && map_set_pointer(&waits->waiters, occurrence->tid, added));
        waiter = TAKE(added);
        waiter->counted_until =
            ends && message->wait_ends.began ? message->wait_ends.began : occurrence->time;
        TRY(handles_set(waits->handles, &waiter->wait, 0, occurrence->thread));
    }
    waiter->cpus |= UINT64_C(1) << occurrence->cpu % 64;
    if (ends)
        return end_wait(waits, waiter, occurrence);
    if (message->type == MESSAGE_WAIT_BEGINS) {
        begin_wait(waits, waiter, occurrence->time, message->wait_begins);
    } else {
        catch_up(waits, waiter, occurrence->time);
        waiter->waiting = false;
        waiter->exited_at = 0; /* another thread's exec has taken its id over */
    }
    waiter->cpu = occurrence->cpu;
    return take_stack(waits, waiter, occurrence);
}

static struct error *take_waker(struct waits *waits, const struct occurrence *occurrence)
{
    struct waiter *woken = map_get_pointer(&waits->waiters, occurrence->message->wakes.tid);
    if (!woken)
        return NULL;
    woken->woken_at = occurrence->time;
    uint32_t stack = occurrence->stack;
    TRY(restore_tail_calls(&waits->tail_calls, &stack));
    return handles_set(waits->handles, &woken->waker, stack, 0);
}

static void take_gap(struct waits *waits, const struct occurrence *occurrence)
{
    const struct message *message = occurrence->message;
    for_each_waiter (waiter, waits)
        if (message->gap.loses_switches || !waiter->waiting)
            catch_up(waits, waiter, occurrence->time);
    unsigned *gaps = message->gap.loses_switches ? &waits->switch_gaps : &waits->tick_gaps;
    *gaps = message->type == MESSAGE_GAP_BEGINS ? *gaps + 1 : *gaps - 1;
}

static struct error *handle(struct collector *collector, const struct occurrence *occurrence)
{
    struct waits *waits = collector->state;
    const struct message *message = occurrence->message;
    struct waiter *waiter = map_get_pointer(&waits->waiters, occurrence->tid);
    switch (message->type) {
    case MESSAGE_HIT:
        return take_tick(waits, waiter, occurrence);
    case MESSAGE_WAIT_SEEN:
        if (waiter && waiter->waiting && waiter->began == message->wait_seen.began)
            return take_stack(waits, waiter, occurrence);
        return NULL;
    case MESSAGE_WAKES:
        return take_waker(waits, occurrence);
    case MESSAGE_EXITING:
        if (waiter)
            waiter->exited_at = occurrence->time;
        return NULL;
    case MESSAGE_THREAD_ENDS:
        end_thread(waits, message->thread_ends.tid ?: occurrence->tid, occurrence->time);
        return NULL;
    case MESSAGE_SWITCH_LOST:
        if (waiter) {
            add_lost_time(waits, waiter, occurrence->time);
            waiter->waiting = false;
        }
        return NULL;
    case MESSAGE_GAP_BEGINS:
    case MESSAGE_GAP_ENDS:
        take_gap(waits, occurrence);
        return NULL;
    default:
        return occurrence->tid ? take_switch(waits, waiter, occurrence) : NULL;
    }
}

/* Ends the threads that have exited, if their last switch may have been lost. */
static struct error *end_exited_threads(struct waits *waits)
{
    struct backend *backend = waits->collector->backend;
    if (!backend->type->count(backend, waits->collector, 0).lost)
        return NULL;
    cleanup_vector u32_vector exited = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&waits->waiters, &position));)
        if (((const struct waiter *)map_value_pointer(slot->value))->exited_at)
            TRY_ALLOC(vector_push(&exited, (uint32_t)slot->key));
    vector_for_each (tid, &exited) {
        struct waiter *waiter = map_get_pointer(&waits->waiters, *tid);
        add_lost_time(waits, waiter, waiter->exited_at);
        end_thread(waits, *tid, waiter->exited_at);
    }
    return NULL;
}

/* What is held back: waits for their wakers, and running time for a tick. */
static void set_provisional(struct waits *waits, size_t which)
{
    size_t event = waits->collector->accounts[which].event;
    uint64_t now = waits->collector->recording->time;
    provisional_clear(waits->profile, event);
    for_each_waiter (waiter, waits) {
        struct waiter as_of_now = *waiter;
        uint64_t length = now - MIN(now, as_of_now.counted_until);
        as_of_now.counted_until += length;
        as_of_now.pending += as_of_now.waiting ? 0 : length;
        if (as_of_now.waiting && length) {
            struct sample wait = row_for(waits, &as_of_now, length,
                                         stack_of_wait(waits, &as_of_now, now, as_of_now.reason));
            provisional_add(waits->profile, event, &wait);
        }
        if (which == WALL && as_of_now.pending) {
            struct sample running = row_for(waits, &as_of_now, as_of_now.pending,
                                            stack_of_remainder(waits, &as_of_now));
            provisional_add(waits->profile, event, &running);
        }
    }
}

static struct error *update(struct collector *collector, bool present)
{
    struct waits *waits = collector->state;
    const struct recording *recording = collector->recording;
    TRY(end_exited_threads(waits));
    for_each_waiter (waiter, waits) {
        if (present || waiter->counted_until + LONGEST_HOLD < recording->time)
            catch_up(waits, waiter, recording->time);
        if (recording->finished)
            add_remainder(waits, waiter);
    }
    for (size_t which = OFF_CPU; which <= WALL; which++)
        if (collector_event(collector, which))
            set_provisional(waits, which);
    return NULL;
}

static void destroy(struct collector *collector)
{
    struct waits *waits = collector->state;
    for_each_waiter (waiter, waits)
        free(waiter);
    map_deinit(&waits->waiters);
    tail_calls_deinit(&waits->tail_calls);
    free(waits);
}

const struct event_type wait_events = {
    .matches = matches,
    .shared = true,
    .add = add,
    .open = open_waits,
    .adjust = adjust,
    .handle = handle,
    .update = update,
    .destroy = destroy,
};
