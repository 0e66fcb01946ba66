/*
 * alloc and leaks: the bytes that the malloc family is asked for, and those that are not freed. A
 * sampled call becomes a row at once, or, if its return is probed, once it is seen to succeed.
 */
#include "base/cause.h"
#include "base/os/file.h"
#include "capture/bpf/backend.h"
#include "capture/event/growth.h"
#include "capture/event/leaks.h"
#include "capture/event/registry.h"
#include "capture/probe/allocator_probes.h"

#include <sys/sysinfo.h>

enum { ALLOCATED, LEAKED };
enum {
    DEFAULT_INTERVAL = 1024,
    /* By default a small program is not sampled at all. */
    UNTHINNED_ALLOCATIONS = 20000,
    /* The interval doubles with each so many blocks that are held, which bounds their tables. */
    BLOCKS_PER_DOUBLING = 1 << 16,
    MOST_DOUBLINGS = 14,
};
#define LARGEST_INTERVAL (UINT64_C(1) << 30)

struct allocations {
    struct collector *collector;
    struct allocator_probes probes;
    /* Sampled calls that have not returned: handles by tid, and their rows by handle. */
    struct map open_calls;
    sample_vector call_rows;
    uint64_t unseen_returns, interval;
    struct leaks leaks;
    struct growth growth;
};

static bool matches(const char *name)
{
    return string_equal(name, "alloc") || string_equal(name, "leaks");
}

static uint64_t chosen_interval(const struct collector *collector)
{
    return collector->recording->options->alloc_interval ?: DEFAULT_INTERVAL;
}

/* The most that the kernel will promise at once, by vm.overcommit_memory. */
static uint64_t largest_block(void)
{
    enum { ALWAYS = 1, STRICT = 2 };
    long long policy = 0;
    uint64_t kilobytes;
    struct sysinfo system;
    read_integer_file("/proc/sys/vm/overcommit_memory", &policy);
    if (policy == STRICT && read_keyed_number("/proc/meminfo", "CommitLimit:", 10, &kilobytes))
        return kilobytes * 1024;
    if (policy == ALWAYS || sysinfo(&system) != 0)
        return UINT64_MAX;
    return (system.totalram + system.totalswap) * system.mem_unit;
}

static struct error *create_allocations(struct collector *collector)
{
    if (collector->recording->options->alloc_interval > LARGEST_INTERVAL)
        return error_because(
            CAUSE_LONG_ALLOC_INTERVAL,
            error_create(ERROR_USAGE,
                         "the interval between sampled allocations must be at most 1GiB"));
    struct allocations *self = collector->state = calloc(1, sizeof(*self));
    TRY_ALLOC(self);
    self->collector = collector;
    collector->cost = COST_OF_A_USER_PROBE;
    collector->plan->settings.user_probes = true;
    collector->plan->settings.alloc_collector = collector->index + 1U;
    collector->plan->settings.unthinned_allocations =
        collector->recording->options->alloc_interval ? 0 : UNTHINNED_ALLOCATIONS;
    collector->plan->settings.largest_block = largest_block();
    collector->plan->settings.page_size = (unsigned)getpagesize();
    TRY(leaks_init(&self->leaks, collector->recording->profile));
    TRY(collector_use_program(collector, "on_resident_memory"));
    TRY(collector_use_program(collector, "on_allocated"));
    return collector_use_program(collector, "on_allocate");
}

static struct error *add(struct collector *collector, const char *name)
{
    if (!collector->state)
        TRY(create_allocations(collector));
    size_t which = string_equal(name, "leaks") ? LEAKED : ALLOCATED;
    TRY(collector_add_event(collector, which, name, UNIT_BYTES,
                            which == LEAKED ? EVENT_GAUGE : EVENT_HAS_CPU));
    collector_event(collector, which)->period = chosen_interval(collector);
    collector->accounts[which].counted_in_kernel = which == ALLOCATED;
    collector->plan->settings.leaks |= which == LEAKED;
    return NULL;
}

static struct error *open_allocations(struct collector *collector)
{
    struct allocations *self = collector->state;
    programs_controls(programs_of(collector->backend))->alloc_interval = self->interval =
        chosen_interval(collector);
    return allocator_probes_open(&self->probes, collector);
}

static struct error *observe(struct collector *collector, const struct record *record)
{
    struct allocations *self = collector->state;
    return allocator_probes_observe(&self->probes, record);
}

/* Ends the open call of the thread TID, and gives its row, whose weight is 0 if there is none. */
static struct sample end_call(struct allocations *self, uint32_t tid, bool granted)
{
    struct collector *collector = self->collector;
    const uint64_t *found = map_find(&self->open_calls, tid);
    if (!found)
        return (struct sample){0};
    uint32_t handle = (uint32_t)*found;
    struct sample row = self->call_rows.items[handle];
    row.stack = collector->handles.stacks.items[handle];
    row.thread = collector->handles.threads.items[handle];
    map_remove(&self->open_calls, tid);
    handles_release(&collector->handles, &handle);
    if (granted)
        collector_add_row(collector, ALLOCATED, row);
    else
        collector->accounts[ALLOCATED].withdrawn += row.weight;
    return row;
}

static struct error *begin_call(struct allocations *self, const struct occurrence *call)
{
    struct collector *collector = self->collector;
    struct sample row = row_of(call, call->message->allocation.weight);
    self->unseen_returns += end_call(self, call->tid, true).weight != 0;
    uint64_t held = leaks_held(&self->leaks, call->pid);
    TRY(growth_take_allocation(&self->growth, call,
                               collector->plan->settings.leaks ? &held : NULL));
    if (!call->message->allocation.awaits_return) {
        collector_add_row(collector, ALLOCATED, row);
        return NULL;
    }
    uint32_t handle = 0;
    TRY(handles_set(&collector->handles, &handle, row.stack, row.thread));
    TRY_ALLOC(vector_resize(&self->call_rows, collector->handles.stacks.count) &&
              map_set(&self->open_calls, call->tid, handle));
    self->call_rows.items[handle] = row;
    return NULL;
}

static void adapt_interval(struct allocations *self)
{
    struct collector *collector = self->collector;
    size_t doublings = MIN(self->leaks.block_count / BLOCKS_PER_DOUBLING, MOST_DOUBLINGS);
    uint64_t interval = chosen_interval(collector) << doublings;
    if (interval == self->interval)
        return;
    programs_controls(programs_of(collector->backend))->alloc_interval = self->interval = interval;
    /* A diff judges noise by the coarsest sampling behind it. */
    for (size_t which = ALLOCATED; which <= LEAKED; which++) {
        struct event *event = collector_event(collector, which);
        if (event)
            event->period = MAX(event->period, interval);
    }
}

static struct error *handle(struct collector *collector, const struct occurrence *occurrence)
{
    struct allocations *self = collector->state;
    const struct message *message = occurrence->message;
    if (message->type == MESSAGE_ALLOCATION)
        return begin_call(self, occurrence);
    if (message->type == MESSAGE_RESIDENT)
        return growth_take_resident(&self->growth, occurrence);
    adapt_interval(self);
    uint64_t address = message->block.address;
    if (message->type == MESSAGE_FREED)
        return leaks_remove(&self->leaks, occurrence->pid, address);
    struct sample row = end_call(self, occurrence->tid, message->type == MESSAGE_GRANTED);
    return row.weight && address ? leaks_add(&self->leaks, occurrence->pid, address, &row) : NULL;
}

static struct error *update(struct collector *collector, bool present)
{
    (void)present;
    struct allocations *self = collector->state;
    while (collector->recording->finished && self->open_calls.count)
        end_call(self, (uint32_t)map_next(&self->open_calls, &(size_t){0})->key, true);
    /* Without losses, the function left by a way that has no probe. */
    bool lost = collector->backend->type->count(collector->backend, collector, ALLOCATED).lost;
    if (self->unseen_returns && collector_event(collector, LEAKED))
        set_problem(collector->recording, "unseen returns", collector->name,
                    lost ? remedy_for(CAUSE_MANY_ALLOCATIONS)
                         : "the event alloc shows where they were made",
                    "%s sampled allocations were not seen to return, so leaks lacks their blocks",
                    format_count(self->unseen_returns).text);
    uint64_t oversized = programs_losses(programs_of(collector->backend)).oversized_requests;
    if (oversized)
        set_problem(collector->recording, "oversized", collector->name,
                    "record leaks too, which sees each call's result",
                    "%s of the requests asked for over %s, which is more than the kernel backs "
                    "here, and those are not counted",
                    format_count(oversized).text,
                    format_bytes((double)collector->plan->settings.largest_block).text);
    TRY(growth_report(&self->growth, collector, self->interval));
    if (collector_event(collector, LEAKED))
        TRY(leaks_update(&self->leaks, collector, LEAKED));
    return user_probes_update(&self->probes.probes);
}

static void destroy(struct collector *collector)
{
    struct allocations *self = collector->state;
    allocator_probes_deinit(&self->probes);
    growth_deinit(&self->growth);
    map_deinit(&self->open_calls);
    vector_deinit(&self->call_rows);
    leaks_deinit(&self->leaks);
    free(self);
}

const struct event_type alloc_events = {
    .matches = matches,
    .shared = true,
    .needs_bpf = true,
    .add = add,
    .open = open_allocations,
    .observe = observe,
    .handle = handle,
    .update = update,
    .destroy = destroy,
};
