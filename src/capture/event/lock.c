/*
 * lock: the time that threads wait for locks. bpf/kernel/lock.h reports each wait on a futex, and
 * this keeps the accounts of those that are for locks.
 *
 * A thread that is woken may find the lock taken again, so one wait can have several parts, each
 * with its waker. The rows of one wait follow each other without a gap, which is how a report finds
 * them. In a storm, short waits are summed, but the longest of each kind keeps a row of its own.
 */
#include "base/os/file.h"
#include "capture/bpf/backend.h"
#include "capture/event/lock_futex.h"
#include "capture/event/lock_names.h"
#include "capture/event/registry.h"
#include "capture/event/tail_calls.h"
#include "capture/event/wait_rows.h"
#include "model/labels.h"
#include "model/provisional.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/uio.h>

/* A thread that waits for the same lock again after this long has been doing something else. */
#define LONGEST_RETRY (100 * MILLISECOND)

enum state {
    DONE,     /* it has returned from its call, and may yet retry */
    WAITING,  /* for a lock */
    DORMANT,  /* on a condition variable, from which it may be moved to a lock */
    VANISHED, /* it was waiting, and its return seems to be lost */
};

struct waiter {
    enum state state;
    uint32_t pid, tid;
    uint16_t cpu;
    uint64_t futex;
    bool may_retry, is_retrying;
    bool always_wakes, polls; /* see struct futex_verdict */
    bool has_rows;            /* of the present wait */
    uint64_t counted_until;   /* the wait's time before this has its rows */
    uint64_t returned_at;     /* the part up to here is over, and is held back in `part` */
    uint64_t signalled_at;    /* when its last time as DORMANT ended */
    uint64_t seen_until;      /* it is known to have waited until then, if not longer */
    uint64_t vanished_at;     /* it had left its call by then */
    /* Handles. `wait` has its stack, thread and lock; `waker` is of the call that is going on. */
    uint32_t wait, waker, part, part_waker;
};

struct locks {
    struct collector *collector;
    struct profile *profile;
    struct handles *handles;
    struct map waiters; /* by tid */
    struct map dormant; /* by process and futex: a tid */
    struct futex_callers callers;
    struct lock_names names;
    struct tail_calls tail_calls;
    uint64_t lost;       /* messages, at the last update */
    uint64_t lost_until; /* when the last of those was noticed; 0 once all before then is handled */
};

static bool matches(const char *name)
{
    return string_equal(name, "lock");
}

static struct error *add(struct collector *collector, const char *name)
{
    static const char *const programs[] = {"on_futex_call", "on_futex_return", "on_futex_waking",
                                           "find_futex_waits"};
    struct recording *recording = collector->recording;
    if (recording->options->kernel_only)
        return error_create(ERROR_USAGE, "lock has only user frames, so it can't be recorded with "
                                         "kernel frames alone");
    struct locks *locks = collector->state = calloc(1, sizeof(*locks));
    TRY_ALLOC(locks);
    *locks = (struct locks){collector,
                            recording->profile,
                            &collector->handles,
                            .callers = {recording},
                            .names = {recording},
                            .tail_calls = {recording}};
    collector->plan->settings.lock_collector = collector->index + 1U;
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
        TRY(collector_use_program(collector, programs[i]));
    return collector_add_event(collector, 0, name, UNIT_NANOSECONDS, EVENT_HAS_CPU);
}

static uint32_t stack_at(const struct locks *locks, uint32_t handle)
{
    return locks->handles->stacks.items[handle];
}

/* Without a waker, from where its rows have got to until TIME. */
static struct sample row_until(const struct locks *locks, const struct waiter *waiter,
                               uint64_t time)
{
    return (struct sample){time,
                           time - MIN(time, waiter->counted_until),
                           stack_at(locks, waiter->wait),
                           locks->handles->threads.items[waiter->wait],
                           waiter->cpu,
                           locks->handles->labels.items[waiter->wait]};
}

static void add_row(struct locks *locks, const struct sample *row)
{
    locks->collector->accounts[0].rows++;
    profile_add_sample(locks->profile, locks->collector->accounts[0].event, row);
}

static bool is_alike(const struct event *event, size_t index, const struct sample *row)
{
    return event->stacks[index] == row->stack && event->threads[index] == row->thread &&
           event_waker(event, index) == row->waker && event_labels(event, index) == row->labels;
}

/* Adds a whole wait, leaving the longest of those like it in one row and the others in a second. */
static struct error *merge_wait(struct locks *locks, struct sample row)
{
    struct profile *profile = locks->profile;
    struct event *event = collector_event(locks->collector, 0);
    uint64_t kind = hash_pair(pack_pair(row.stack, row.thread), pack_pair(row.waker, row.labels));
    uint64_t *open =
        map_insert(&locks->collector->open_rows, hash_pair(row.time / MERGED_STRETCH, kind));
    TRY_ALLOC(open);
    /* Each is one more than an index. */
    uint32_t longest = (uint32_t)(*open >> 32), rest = (uint32_t)*open;
    if (!longest || !is_alike(event, longest - 1, &row)) {
        add_row(locks, &row);
        *open = pack_pair((uint32_t)event->count, 0);
        return profile_check(profile);
    }
    if (row.weight > event->weights[longest - 1]) {
        uint64_t shorter = event->weights[longest - 1];
        event->weights[longest - 1] = row.weight;
        event->total += row.weight - shorter;
        row.weight = shorter;
    }
    if (!rest) {
        add_row(locks, &row);
        *open = pack_pair(longest, (uint32_t)event->count);
        return profile_check(profile);
    }
    uint32_t *labels = &event->labels[rest - 1];
    int64_t count = *labels == row.labels ? 1 : profile->labels.items[*labels].number;
    *labels = labels_intern_row(profile, (struct label){row.labels,
                                                        profile_intern_string(profile, LABEL_WAITS),
                                                        .number = count + 1});
    event->weights[rest - 1] += row.weight;
    event->total += row.weight;
    return profile_check(profile);
}

/* Adds ROW, which starts at `counted_until`, in slices. */
static void add_slices(struct locks *locks, struct waiter *waiter, struct sample row)
{
    uint64_t end = row.time, slice = wait_slice(locks->waiters.count);
    while (waiter->counted_until < end) {
        row.weight = MIN(end - waiter->counted_until, slice);
        row.time = waiter->counted_until += row.weight;
        add_row(locks, &row);
        waiter->has_rows = true;
    }
}

/* Gives rows to the part that is held back. IS_LAST: the wait is known to end with it. */
static struct error *add_part(struct locks *locks, struct waiter *waiter, bool is_last)
{
    struct sample row = row_until(locks, waiter, waiter->returned_at);
    row.stack = stack_at(locks, waiter->part);
    row.waker = stack_at(locks, waiter->part_waker);
    if (row.weight && row.weight < MERGED_STRETCH && is_last && !waiter->has_rows &&
        locks->collector->accounts[0].rows > UNMERGED_ROWS) {
        waiter->counted_until = row.time;
        return merge_wait(locks, row);
    }
    add_slices(locks, waiter, row);
    return NULL;
}

static struct error *set_lock(struct locks *locks, struct waiter *waiter,
                              const struct futex_verdict *verdict)
{
    struct profile *profile = locks->profile;
    const char *name = verdict->family;
    if (!name)
        TRY(name_lock(&locks->names, waiter->pid, verdict->lock, &name));
    struct label label = {0, profile_intern_string(profile, LABEL_LOCK),
                          profile_intern_string(profile, name)};
    locks->handles->labels.items[waiter->wait] = labels_intern_row(profile, label);
    waiter->always_wakes = verdict->always_wakes;
    waiter->polls = verdict->polls;
    waiter->state = WAITING;
    return NULL;
}

static void leave_call(struct locks *locks, struct waiter *waiter)
{
    if (waiter->state == DORMANT)
        map_remove(&locks->dormant, hash_pair(waiter->pid, waiter->futex));
    waiter->state = DONE;
    handles_release(locks->handles, &waiter->waker);
}

static struct error *create_waiter(struct locks *locks, uint32_t tid, struct waiter **result)
{
    cleanup_free struct waiter *waiter = calloc(1, sizeof(*waiter));
    TRY_ALLOC(waiter && map_set_pointer(&locks->waiters, tid, waiter));
    waiter->tid = tid;
    *result = TAKE(waiter);
    return NULL;
}

/* Judges the wait, and spares the target the cost of more like it if it is for no lock. */
static struct error *judge(struct locks *locks, const struct occurrence *occurrence,
                           struct futex_verdict *verdict)
{
    struct futex_waits_message wait = occurrence->message->futex_waits;
    if (!wait.has_words) {
        uint32_t value = wait.words[WORDS_BEFORE_FUTEX];
        struct iovec own = {wait.words, sizeof(wait.words)};
        struct iovec other = {map_value_pointer(wait.address - WORDS_BEFORE_FUTEX * sizeof(value)),
                              sizeof(wait.words)};
        process_vm_readv((pid_t)occurrence->tid, &own, 1, &other, 1, 0);
        wait.words[WORDS_BEFORE_FUTEX] = value;
    }
    TRY(judge_futex(&locks->callers, occurrence->stack, &wait, verdict));
    uint64_t key = idle_futex_key(occurrence->pid, &wait);
    if (key && verdict->use == FUTEX_IS_NO_LOCK && !verdict->may_serve_locks)
        programs_controls(programs_of(locks->collector->backend))
            ->idle_futexes[key >> (64 - IDLE_FUTEX_BITS)] = key;
    return NULL;
}

static struct error *begin_call(struct locks *locks, struct waiter *waiter,
                                const struct occurrence *occurrence)
{
    const struct futex_waits_message *wait = &occurrence->message->futex_waits;
    uint32_t stack = marker_stack(locks->profile, occurrence->stack, "[lock wait]", FRAME_WAIT);
    if (waiter && waiter->state == DONE && waiter->may_retry && wait->retries &&
        wait->address == waiter->futex && stack == stack_at(locks, waiter->wait) &&
        occurrence->time - waiter->returned_at < LONGEST_RETRY) {
        waiter->state = WAITING;
        waiter->is_retrying = true;
        /* A part that no thread ended belongs to the one that ends the next. */
        if (stack_at(locks, waiter->part) == stack)
            waiter->returned_at = waiter->counted_until;
        return NULL;
    }
    if (waiter) {
        leave_call(locks, waiter);
        waiter->may_retry = false;
        TRY(add_part(locks, waiter, true));
    }
    struct futex_verdict verdict;
    TRY(judge(locks, occurrence, &verdict));
    if (verdict.use == FUTEX_IS_NO_LOCK)
        return NULL;
    if (!waiter)
        TRY(create_waiter(locks, occurrence->tid, &waiter));
    waiter->pid = occurrence->pid;
    waiter->cpu = occurrence->cpu;
    waiter->futex = wait->address;
    waiter->is_retrying = waiter->has_rows = false;
    waiter->counted_until = waiter->returned_at = occurrence->time;
    TRY(handles_set(locks->handles, &waiter->wait, stack, occurrence->thread));
    if (verdict.use == FUTEX_IS_LOCK)
        return set_lock(locks, waiter, &verdict);
    waiter->state = DORMANT;
    TRY_ALLOC(map_set(&locks->dormant, hash_pair(waiter->pid, waiter->futex), waiter->tid));
    return NULL;
}

/* A broadcast wakes one waiter, and each moves the next. So all have wanted the mutex since then.
 */
static struct error *move_waiter(struct locks *locks, const struct occurrence *occurrence)
{
    const struct futex_moves_message *move = &occurrence->message->futex_moves;
    const uint64_t *tid = map_find(&locks->dormant, hash_pair(occurrence->pid, move->from));
    struct waiter *waiter = tid ? map_get_pointer(&locks->waiters, *tid) : NULL;
    if (!waiter || waiter->state != DORMANT)
        return NULL;
    leave_call(locks, waiter);
    const struct waiter *mover = map_get_pointer(&locks->waiters, occurrence->tid);
    waiter->signalled_at = mover && mover->signalled_at > waiter->counted_until
                               ? mover->signalled_at
                               : occurrence->time;
    waiter->counted_until = waiter->returned_at = waiter->signalled_at;
    return set_lock(locks, waiter, &(struct futex_verdict){.lock = musl_mutex_at(move->to)});
}

static struct error *end_call(struct locks *locks, struct waiter *waiter,
                              const struct occurrence *occurrence)
{
    const struct futex_returns_message *end = &occurrence->message->futex_returns;
    bool waited = waiter->state == WAITING || waiter->state == VANISHED;
    bool is_first_call = !waiter->is_retrying && !waiter->has_rows;
    /* After any other result the thread was woken by a timer or a signal, or never slept. */
    bool released = end->result == 0 && end->waker[0];
    uint32_t waker = released ? stack_at(locks, waiter->waker) : 0;
    if (waiter->state == DORMANT)
        waiter->counted_until = waiter->returned_at = waiter->signalled_at = occurrence->time;
    leave_call(locks, waiter);
    if (!waited || (is_first_call && end->result == -EAGAIN))
        return NULL;
    if (is_first_call)
        waiter->counted_until = waiter->returned_at = MAX(waiter->counted_until, end->began);
    uint32_t stack = stack_at(locks, waiter->wait);
    if (released)
        stack = woken_stack(locks->profile, stack, end->waker);
    /* A moment in which it tried again belongs to the part before. */
    bool extends = waiter->returned_at > waiter->counted_until &&
                   (end->result == -EAGAIN || (stack == stack_at(locks, waiter->part) &&
                                               waker == stack_at(locks, waiter->part_waker)));
    if (!extends) {
        TRY(add_part(locks, waiter, false));
        TRY(handles_set(locks->handles, &waiter->part, stack, 0));
        TRY(handles_set(locks->handles, &waiter->part_waker, waker, 0));
    }
    waiter->returned_at = occurrence->time;
    bool interrupted = end->result < 0 && end->result != -EAGAIN;
    waiter->may_retry =
        end->result == -ETIMEDOUT ? waiter->polls : interrupted || waiter->always_wakes;
    return NULL;
}

static struct error *take_waker(struct locks *locks, const struct occurrence *occurrence)
{
    struct waiter *waiter = map_get_pointer(&locks->waiters, occurrence->message->wakes.tid);
    if (!waiter || (waiter->state != WAITING && waiter->state != VANISHED))
        return NULL;
    uint32_t stack = occurrence->stack;
    TRY(restore_tail_calls(&locks->tail_calls, &stack));
    return handles_set(locks->handles, &waiter->waker, stack, 0);
}

static struct error *handle(struct collector *collector, const struct occurrence *occurrence)
{
    struct locks *locks = collector->state;
    struct waiter *waiter = map_get_pointer(&locks->waiters, occurrence->tid);
    switch (occurrence->message->type) {
    case MESSAGE_FUTEX_WAITS:
        return begin_call(locks, waiter, occurrence);
    case MESSAGE_FUTEX_RETURNS:
        return waiter ? end_call(locks, waiter, occurrence) : NULL;
    case MESSAGE_FUTEX_MOVES:
        return move_waiter(locks, occurrence);
    default:
        return take_waker(locks, occurrence);
    }
}

/* The file gives the number of the thread's present system call, and then its arguments. */
static bool still_waits(const struct waiter *waiter)
{
    enum { LONGEST_TEXT = 512 };
    char path[64], argument[32];
    snprintf(path, sizeof(path), "/proc/%u/task/%u/syscall", waiter->pid, waiter->tid);
    snprintf(argument, sizeof(argument), " 0x%" PRIx64 " ", waiter->futex);
    cleanup_buffer struct buffer text = {0};
    error_destroy(read_file(path, LONGEST_TEXT, &text));
    return strstr(buffer_string(&text), argument) != NULL;
}

static struct error *update_waiter(struct locks *locks, struct waiter *waiter, bool present)
{
    uint64_t now = locks->collector->recording->time;
    TRY(add_part(locks, waiter, false));
    if (waiter->state == VANISHED)
        add_slices(locks, waiter, row_until(locks, waiter, waiter->seen_until));
    if (waiter->state != WAITING)
        return NULL;
    waiter->seen_until = now;
    struct sample row = row_until(locks, waiter, now);
    if (present || row.weight > LONGEST_HOLD)
        add_slices(locks, waiter, row);
    else if (row.weight)
        provisional_add(locks->profile, locks->collector->accounts[0].event, &row);
    return NULL;
}

static void remove_waiter(struct locks *locks, uint32_t tid)
{
    struct waiter *waiter = map_get_pointer(&locks->waiters, tid);
    leave_call(locks, waiter);
    handles_release(locks->handles, &waiter->wait);
    handles_release(locks->handles, &waiter->part);
    handles_release(locks->handles, &waiter->part_waker);
    map_remove(&locks->waiters, tid);
    free(waiter);
}

static struct error *update(struct collector *collector, bool present)
{
    struct locks *locks = collector->state;
    uint64_t now = collector->recording->time;
    uint64_t lost = collector->backend->type->count(collector->backend, collector, 0).lost;
    /* Messages are handled some time after they are sent, and losses are counted at once. */
    if (lost > locks->lost)
        locks->lost_until = recording_now(collector->recording);
    cleanup_vector u32_vector over = {0};
    provisional_clear(locks->profile, collector->accounts[0].event);
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&locks->waiters, &position));) {
        struct waiter *waiter = map_value_pointer(slot->value);
        if ((waiter->state == VANISHED && waiter->vanished_at < now) ||
            (waiter->state == DONE && waiter->returned_at + LONGEST_RETRY < now))
            TRY_ALLOC(vector_push(&over, waiter->tid));
        /* Its return may merely be on its way. */
        if (waiter->state == WAITING && locks->lost_until && !still_waits(waiter)) {
            waiter->state = VANISHED;
            waiter->vanished_at = recording_now(collector->recording);
        }
        TRY(update_waiter(locks, waiter, present));
    }
    locks->lost = lost;
    if (locks->lost_until < now)
        locks->lost_until = 0;
    vector_for_each (tid, &over)
        remove_waiter(locks, *tid);
    return NULL;
}

static void destroy(struct collector *collector)
{
    struct locks *locks = collector->state;
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&locks->waiters, &position));)
        free(map_value_pointer(slot->value));
    map_deinit(&locks->waiters);
    map_deinit(&locks->dormant);
    futex_callers_deinit(&locks->callers);
    lock_names_deinit(&locks->names);
    tail_calls_deinit(&locks->tail_calls);
    free(locks);
}

const struct event_type lock_events = {
    .matches = matches,
    .shared = true,
    .needs_bpf = true,
    .add = add,
    .handle = handle,
    .update = update,
    .destroy = destroy,
};
