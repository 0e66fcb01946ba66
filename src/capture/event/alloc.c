/* alloc and leaks: probes on the malloc family, in whichever files the target gets it from. */
#include "base/cause.h"
#include "capture/bpf/backend.h"
#include "capture/event/leaks.h"
#include "capture/event/registry.h"
#include "capture/probe/allocators.h"
#include "capture/probe/exits.h"
#include "capture/probe/user_probes.h"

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
    struct binary_search search;
    struct probe entries[SHAPE_COUNT + 1], returns, exits; /* that are being defined */
    struct user_probes probes;
    struct map late_files; /* allocators that were met only once they ran, by device and inode */
    /* Sampled calls that have not returned: handles by tid, and their rows by handle. */
    struct map open_calls;
    sample_vector call_rows;
    uint64_t unseen_returns, interval;
    struct leaks leaks;
};

static bool matches(const char *name)
{
    return string_equal(name, "alloc") || string_equal(name, "leaks");
}

static uint64_t chosen_interval(const struct collector *collector)
{
    return collector->recording->options->alloc_interval ?: DEFAULT_INTERVAL;
}

/* Each probe takes the kernel a sixth of a second to remove, so functions share one if they can. */
static struct probe *probe_for(struct allocations *self, const struct allocator_function *function)
{
    volatile struct controls *controls = programs_controls(programs_of(self->collector->backend));
    size_t start = function->address % SMALLEST_PAGE;
    if (!controls->shapes[start])
        controls->shapes[start] = (uint8_t)(1 + function->shape);
    bool shares = controls->shapes[start] == 1 + function->shape;
    return &self->entries[shares ? SHAPE_COUNT : function->shape];
}

static struct error *probe_return(struct allocations *self, const struct binary *binary,
                                  const struct allocator_function *function)
{
    if (function->shape != SHAPE_NEW)
        return user_probe_add(&self->probes, PROBE_USER_RETURN, binary, function->address,
                              &self->returns);
    cleanup_vector u64_vector exits = {0};
    TRY(find_exits(binary, function->address, &exits));
    vector_for_each (address, &exits)
        TRY(user_probe_add(&self->probes, PROBE_USER, binary, *address, &self->exits));
    return NULL;
}

static struct error *probe_allocator(void *context, const struct binary *binary)
{
    struct allocations *self = context;
    struct collector *collector = self->collector;
    cleanup_vector allocator_functions functions = {0};
    TRY(find_allocator(binary, &collector->recording->options->symbols, &functions));
    vector_for_each (function, &functions) {
        bool frees = function->shape == SHAPE_OLD;
        if (collector->plan->settings.leaks || !frees)
            TRY(user_probe_add(&self->probes, PROBE_USER, binary, function->address,
                               probe_for(self, function)));
        if (collector->plan->settings.leaks && !frees)
            TRY(probe_return(self, binary, function));
    }
    if (!functions.count && !object_is_library(binary->object) &&
        !elf_find_segment(binary->object, PT_INTERP) &&
        collector->recording->target.kind != TARGET_SYSTEM)
        set_problem(collector->recording, "no allocator", collector->name,
                    remedy_for(CAUSE_STRIPPED),
                    "%s is a static program with no symbol for malloc, so what it allocates is "
                    "missing (Go's own heap can't be seen even with symbols)",
                    binary->path);
    return NULL;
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
    *self = (struct allocations){collector, .search = {probe_allocator, self},
                                 .probes = {collector->recording}};
    collector->cost = COST_OF_A_USER_PROBE;
    collector->plan->settings.user_probes = true;
    collector->plan->settings.alloc_collector = collector->index + 1U;
    collector->plan->settings.unthinned_allocations =
        collector->recording->options->alloc_interval ? 0 : UNTHINNED_ALLOCATIONS;
    TRY(leaks_init(&self->leaks, collector->recording->profile));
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
    return which == LEAKED ? collector_use_program(collector, "on_allocated") : NULL;
}

static struct error *arm(struct allocations *self, struct probe *probe, const char *program,
                         uint64_t cookie)
{
    int fd;
    TRY(user_probes_open(&self->probes, probe, &fd));
    *probe = (struct probe){0};
    return fd < 0 ? NULL
                  : programs_attach(programs_of(self->collector->backend), program, fd, cookie);
}

/* Arms what has been defined since the last time. Returns first, so that every call has one. */
static struct error *open_defined(struct allocations *self)
{
    TRY(arm(self, &self->returns, "on_allocated", 0));
    TRY(arm(self, &self->exits, "on_allocated", 0));
    for (size_t shape = 0; shape <= SHAPE_COUNT; shape++)
        TRY(arm(self, &self->entries[shape], "on_allocate", shape));
    return NULL;
}

static struct error *open_allocations(struct collector *collector)
{
    /* Whatever a script or a child may turn out to use. An unused probe costs nothing. */
    static const char *const libraries[] = {"libc", "libjemalloc", "libtcmalloc",
                                            "libtcmalloc_minimal"};
    struct allocations *self = collector->state;
    programs_controls(programs_of(collector->backend))->alloc_interval = self->interval =
        chosen_interval(collector);
    TRY(tracefs_open(collector->name, &collector->recording->tracefs));
    TRY(search_target(&self->search, &collector->recording->target));
    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++)
        TRY(search_libraries(&self->search, libraries[i]));
    return open_defined(self);
}

static struct error *meet_mapping(struct allocations *self, const struct record *mapping)
{
    uint64_t file = hash_pair(mapping->map.device, mapping->map.inode);
    size_t probes_before = self->probes.ids.count;
    TRY(search_mapping(&self->search, mapping));
    TRY(open_defined(self));
    if (self->probes.ids.count > probes_before) {
        TRY_ALLOC(map_set(&self->late_files, file, 0));
        set_problem(
            self->collector->recording, "late allocator", self->collector->name,
            "name that file in the command, or record the program that uses it directly",
            "%s has an allocator of its own, which was found only once it ran, so its first "
            "allocations are missing",
            mapping->map.path);
    }
    return map_find(&self->late_files, file) &&
                   self->collector->recording->target.kind != TARGET_SYSTEM
               ? user_probes_cover(&self->probes, mapping->pid)
               : NULL;
}

static struct error *observe(struct collector *collector, const struct record *record)
{
    struct allocations *self = collector->state;
    TRY(user_probes_observe(&self->probes, record));
    if (record->type != RECORD_MAP)
        return NULL;
    /* The recording is worth more than one more allocator. */
    cleanup(error_destroy_pointer) struct error *error = meet_mapping(self, record);
    if (error)
        set_problem(collector->recording, "unprobed", collector->name,
                    "record the program that uses it directly", "what %s allocates is missing: %s",
                    record->map.path, error->message);
    return NULL;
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
    if (self->unseen_returns)
        set_problem(collector->recording, "unseen returns", collector->name,
                    remedy_for(CAUSE_MANY_ALLOCATIONS),
                    "%s sampled allocations were not seen to return, so leaks lacks their blocks",
                    format_count(self->unseen_returns).text);
    if (collector_event(collector, LEAKED))
        TRY(leaks_update(&self->leaks, collector, LEAKED));
    return user_probes_update(&self->probes);
}

static void destroy(struct collector *collector)
{
    struct allocations *self = collector->state;
    binary_search_deinit(&self->search);
    user_probes_deinit(&self->probes);
    map_deinit(&self->late_files);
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
