/*
 * alloc, leaks and heap: what the malloc family is asked for, what is not freed, and what is held
 * over time. Each comes in bytes and in blocks. This is the accountant, which a feeder tells of a
 * sample of the calls. A call counts at once, or, if its return follows, once it has succeeded.
 */
#include "base/cause.h"
#include "capture/backend.h"
#include "capture/event/alloc_choice.h"
#include "capture/event/registry.h"
#include "capture/memory/growth.h"
#include "capture/memory/holdings.h"

#include <math.h>

/* Each is followed by its event in blocks, so that adding a measure gives the index of either. */
enum { ALLOCATED = 0, LEAKED = MEASURE_COUNT, HELD = 2 * MEASURE_COUNT };

static const struct {
    const char *name;
    unsigned flags;
} events[] = {
    {"alloc", EVENT_HAS_CPU},     {"alloc-count", EVENT_HAS_CPU}, {"leaks", EVENT_GAUGE},
    {"leaks-count", EVENT_GAUGE}, {"heap", EVENT_CURVE},          {"heap-count", EVENT_CURVE},
};

enum {
    /* The interval doubles with each so many blocks that are held, which bounds their tables. */
    BLOCKS_PER_DOUBLING = 1 << 16,
    MOST_DOUBLINGS = 14,
};
#define LARGEST_INTERVAL (UINT64_C(1) << 30)

/* A sampled call. Its row's weight is in bytes, and 0 if there is no call. */
struct call {
    struct sample row;
    uint64_t blocks;
    uint32_t series; /* see holdings_allocate */
};

struct allocations {
    struct collector *collector;
    struct feeder_choice choice;
    struct feeder feeder; /* that was chosen, from `open` on */
    struct alloc_needs needs;
    /* Calls that have not returned: handles by tid, and the calls by handle. */
    struct map open_calls;
    VECTOR(struct call) calls;
    uint64_t unseen_returns, interval, draws;
    struct holdings holdings;
    struct growth growth;
};

static size_t find_event(const char *name)
{
    size_t which = 0;
    while (which < ARRAY_SIZE(events) && !string_equal(name, events[which].name))
        which++;
    return which;
}

static bool matches(const char *name)
{
    return find_event(name) < ARRAY_SIZE(events);
}

static struct error *create_allocations(struct collector *collector)
{
    struct allocations *self = collector->state = calloc(1, sizeof(*self));
    TRY_ALLOC(self);
    self->collector = collector;
    self->needs.interval = collector->recording->options->alloc_interval;
    TRY(feeder_choice_init(&self->choice, collector));
    return holdings_init(&self->holdings, collector->recording->profile);
}

static struct error *add_event(struct collector *collector, size_t which)
{
    return collector_add_event(collector, which, events[which].name,
                               which % MEASURE_COUNT == MEASURE_BYTES ? UNIT_BYTES : UNIT_BLOCKS,
                               events[which].flags);
}

static struct error *add(struct collector *collector, const char *name)
{
    if (collector->recording->options->alloc_interval > LARGEST_INTERVAL)
        return error_because(
            CAUSE_LONG_ALLOC_INTERVAL,
            error_create(ERROR_USAGE,
                         "the interval between sampled allocations must be at most 1GiB"));
    if (!collector->state)
        TRY(create_allocations(collector));
    struct allocations *self = collector->state;
    TRY(add_event(collector, find_event(name)));
    self->needs.frees |= find_event(name) >= LEAKED;
    self->needs.inherited_frees |= find_event(name) >= HELD;
    return feeder_choice_plan(&self->choice, collector, &self->needs);
}

/* A diff judges the noise of an event by the coarsest sampling behind it. */
static void raise_periods(struct collector *collector, uint64_t period)
{
    for (size_t which = MEASURE_BYTES; which < ARRAY_SIZE(events); which += MEASURE_COUNT) {
        struct event *event = collector_event(collector, which);
        if (event)
            event->period = MAX(event->period, period);
    }
}

static void adapt_interval(struct allocations *self)
{
    size_t doublings = MIN(self->holdings.pool.count / BLOCKS_PER_DOUBLING, MOST_DOUBLINGS);
    uint64_t interval = (self->needs.interval ?: self->feeder.type->default_interval) << doublings;
    if (interval == self->interval)
        return;
    self->feeder.type->set_interval(self->feeder.state, self->interval = interval);
    raise_periods(self->collector, interval);
}

/* The other measure of each event is added only now, after all the events that were asked for. */
static struct error *open_allocations(struct collector *collector)
{
    struct allocations *self = collector->state;
    for (size_t which = 0; which < ARRAY_SIZE(events); which++)
        if (!collector_event(collector, which) && collector_event(collector, which ^ 1))
            TRY(add_event(collector, which));
    self->holdings.keeps_leaks = collector_event(collector, LEAKED);
    self->holdings.keeps_curves = collector_event(collector, HELD);
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
        self->holdings.curves[measure].event = collector->accounts[HELD + measure].event;
    TRY(feeder_choice_open(&self->choice, collector));
    self->feeder = self->choice.chosen;
    adapt_interval(self);
    return NULL;
}

/* A task record comes as soon as it is read, so a note takes its news to its place in time. */
static struct error *observe(struct collector *collector, const struct record *record)
{
    struct allocations *self = collector->state;
    struct recording *recording = collector->recording;
    if (self->feeder.type->observe)
        TRY(self->feeder.type->observe(self->feeder.state, record));
    struct message message = {MESSAGE_TASK_EXITED, collector->index};
    if (record->type == RECORD_NAME && record->name.exec) {
        message.type = MESSAGE_EXECUTED;
    } else if (record->type == RECORD_FORK && record->pid == record->tid &&
               recording->target.follows_children) {
        message.type = MESSAGE_FORKED;
        message.forked.parent_pid = record->fork.parent_pid;
    } else if (record->type != RECORD_EXIT) {
        return NULL;
    }
    struct record note = {RECORD_NOTE, record->time,           record->pid,
                          record->tid, .attachment = &message, .attachment_size = sizeof(message)};
    return self->needs.frees && record->pid ? ingest_push(recording->ingest, &note) : NULL;
}

static struct error *read_feeder(struct collector *collector, struct dispatch *dispatch,
                                 uint64_t known)
{
    const struct feeder *feeder = &((struct allocations *)collector->state)->feeder;
    return feeder->type->read ? feeder->type->read(feeder->state, dispatch, known) : NULL;
}

/* The call has succeeded at TIME. ADDRESS is 0 if its block can't be followed. */
static struct error *count_call(struct allocations *self, struct call call, uint32_t pid,
                                uint64_t address, uint64_t time)
{
    const uint64_t amounts[MEASURE_COUNT] = {call.row.weight, call.blocks};
    if (!call.row.weight)
        return NULL;
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++) {
        call.row.weight = amounts[measure];
        collector_add_row(self->collector, ALLOCATED + measure, call.row);
    }
    call.row.time = time;
    return address && self->needs.frees
               ? holdings_allocate(&self->holdings, pid, address, &call.row, amounts, call.series)
               : NULL;
}

/* Takes the open call of the thread TID, if it has one. */
static struct call take_call(struct allocations *self, uint32_t tid)
{
    struct handles *handles = &self->collector->handles;
    const uint64_t *found = map_find(&self->open_calls, tid);
    if (!found)
        return (struct call){0};
    uint32_t handle = (uint32_t)*found;
    struct call call = self->calls.items[handle];
    call.row.stack = handles->stacks.items[handle];
    call.row.thread = handles->threads.items[handle];
    map_remove(&self->open_calls, tid);
    handles_release(handles, &handle);
    return call;
}

/* A sample stands for as many blocks of its size as its weight holds. Chance rounds that fairly. */
static uint64_t blocks_behind(struct allocations *self, const struct allocation_message *allocation)
{
    uint64_t size = MAX(allocation->size, 1);
    return (allocation->weight + hash_pair(++self->draws, size) % size) / size;
}

static struct error *begin_call(struct allocations *self, const struct occurrence *occurrence)
{
    const struct allocation_message *allocation = &occurrence->message->allocation;
    struct handles *handles = &self->collector->handles;
    struct call unreturned = take_call(self, occurrence->tid);
    self->unseen_returns += unreturned.row.weight != 0;
    TRY(count_call(self, unreturned, 0, 0, 0));
    uint64_t held = holdings_bytes(&self->holdings, occurrence->pid);
    if (self->feeder.type->note_held)
        self->feeder.type->note_held(self->feeder.state, held);
    TRY(growth_take_allocation(&self->growth, occurrence, self->needs.frees ? &held : NULL));
    struct call call = {row_of(occurrence, allocation->weight), blocks_behind(self, allocation),
                        allocation->series};
    if (!allocation->awaits_return)
        return count_call(self, call, occurrence->pid, allocation->address, occurrence->time);
    uint32_t handle = 0;
    TRY(handles_set(handles, &handle, call.row.stack, call.row.thread));
    TRY_ALLOC(vector_resize(&self->calls, handles->stacks.count) &&
              map_set(&self->open_calls, occurrence->tid, handle));
    self->calls.items[handle] = call;
    return NULL;
}

static struct error *handle(struct collector *collector, const struct occurrence *occurrence)
{
    struct allocations *self = collector->state;
    struct holdings *holdings = &self->holdings;
    const struct message *message = occurrence->message;
    uint32_t pid = occurrence->pid;
    uint64_t time = occurrence->time;
    adapt_interval(self);
    TRY(holdings_advance(holdings, time));
    switch (message->type) {
    case MESSAGE_ALLOCATION:
        return begin_call(self, occurrence);
    case MESSAGE_GRANTED:
        return count_call(self, take_call(self, occurrence->tid), pid, message->block.address,
                          time);
    case MESSAGE_REFUSED:
        collector->accounts[ALLOCATED].withdrawn += take_call(self, occurrence->tid).row.weight;
        return NULL;
    case MESSAGE_FREED:
        return holdings_free(holdings, pid, message->block.address, time);
    case MESSAGE_FORKED:
        return holdings_fork(holdings, message->forked.parent_pid, pid, occurrence->thread, time);
    case MESSAGE_EXECUTED:
        return holdings_exec(holdings, pid, time);
    case MESSAGE_TASK_EXITED:
        return ingest_process_runs(collector->recording->ingest, pid)
                   ? NULL
                   : holdings_exit(holdings, pid, time);
    default:
        return growth_take_resident(&self->growth, occurrence);
    }
}

/* How many blocks a sample counts for depends on their size. Equal samples of this are as noisy. */
static void set_count_periods(struct allocations *self)
{
    const struct holdings *holdings = &self->holdings;
    double of_leaks = holdings->leaks.squares / MAX(holdings->leaks.blocks, 1);
    double of_heap = holdings->curves[MEASURE_BLOCKS].weight_at_peak;
    if (holdings->keeps_leaks)
        collector_event(self->collector, LEAKED + MEASURE_BLOCKS)->period =
            (uint64_t)ceil(MAX(of_leaks, 1));
    if (holdings->keeps_curves)
        collector_event(self->collector, HELD + MEASURE_BLOCKS)->period =
            (uint64_t)ceil(MAX(of_heap, 1));
}

/* Two standard errors of the total, and so at least as many of any part of it. */
static void report_margin(struct collector *collector, size_t which, double variance,
                          uint64_t total)
{
    enum { SMALLEST_MARGIN = 64 << 10, NOTABLE_PART = 100 };
    double margin = 2 * sqrt(MAX(variance, 0));
    bool is_notable = margin >= SMALLEST_MARGIN && margin * NOTABLE_PART > (double)total;
    set_problem(collector->recording, "sampling error", events[which].name,
                is_notable ? remedy_for(CAUSE_LONG_ALLOC_INTERVAL) : NULL,
                "%s is estimated from a sample of the calls, so what a function holds in small "
                "blocks may be off by up to about %s",
                events[which].name, format_bytes(margin).text);
}

static struct error *update_holdings(struct allocations *self)
{
    struct collector *collector = self->collector;
    const struct recording *recording = collector->recording;
    struct holdings *holdings = &self->holdings;
    if (!recording->finished) {
        TRY(holdings_sweep(holdings, recording->time, recording_now(recording)));
        vector_for_each (block, &holdings->abandoned)
            if (self->feeder.type->forget_block)
                self->feeder.type->forget_block(self->feeder.state, block->pid, block->address);
        vector_deinit(&holdings->abandoned);
    }
    TRY(holdings_advance(holdings, recording->time));
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (holdings->keeps_leaks && (holdings->leaks.changed || recording->finished))
            leaks_write(&holdings->leaks, measure, collector->accounts[LEAKED + measure].event,
                        recording->time);
        curve_writer_update(&holdings->curves[measure], recording->time,
                            recording->finished || recording->ending_interval);
    }
    holdings->leaks.changed = false;
    set_count_periods(self);
    if (holdings->keeps_leaks)
        report_margin(collector, LEAKED, holdings->leak_variance,
                      collector_event(collector, LEAKED)->total);
    if (holdings->keeps_curves)
        report_margin(collector, HELD, holdings->most_heap_variance,
                      holdings->curves[MEASURE_BYTES].highest_written);
    return NULL;
}

static struct error *update(struct collector *collector, bool present)
{
    (void)present;
    struct allocations *self = collector->state;
    while (collector->recording->finished && self->open_calls.count) {
        uint32_t tid = (uint32_t)map_next(&self->open_calls, &(size_t){0})->key;
        TRY(count_call(self, take_call(self, tid), 0, 0, 0));
    }
    /* Without losses, the function left by a way that has no probe. */
    bool lost = collector->backend->type->count(collector->backend, collector, ALLOCATED).lost;
    if (self->unseen_returns && self->needs.frees)
        set_problem(collector->recording, "unseen returns", collector->name,
                    lost ? remedy_for(CAUSE_MANY_ALLOCATIONS)
                         : "the event alloc shows where they were made",
                    "%s sampled allocations were not seen to return, so %s lacks their blocks",
                    format_count(self->unseen_returns).text,
                    events[self->holdings.keeps_leaks ? LEAKED : HELD].name);
    TRY(growth_report(&self->growth, collector, self->interval, self->needs.frees));
    TRY(update_holdings(self));
    return self->feeder.type->update(self->feeder.state);
}

static void destroy(struct collector *collector)
{
    struct allocations *self = collector->state;
    feeder_choice_deinit(&self->choice);
    growth_deinit(&self->growth);
    map_deinit(&self->open_calls);
    vector_deinit(&self->calls);
    holdings_deinit(&self->holdings);
    free(self);
}

const struct event_type alloc_events = {
    .matches = matches,
    .shared = true,
    .add = add,
    .open = open_allocations,
    .observe = observe,
    .read = read_feeder,
    .handle = handle,
    .update = update,
    .destroy = destroy,
};
