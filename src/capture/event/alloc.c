/* alloc and leaks: probes on the malloc family, in whichever files the target gets it from. */
#include "capture/event/allocation_calls.h"
#include "capture/event/leaks.h"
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
    struct capture *capture;
    struct source *source;
    struct binary_search search;
    struct probe entries[SHAPE_COUNT + 1], returns, exits; /* that are being defined */
    struct user_probes probes;
    struct map late_files; /* allocators that were met only once they ran, by device and inode */
    struct allocation_calls calls;
    struct leaks leaks;
};

static bool matches(const char *name)
{
    return string_equal(name, "alloc") || string_equal(name, "leaks");
}

static uint64_t chosen_interval(const struct capture *capture)
{
    return capture->options->alloc_interval ?: DEFAULT_INTERVAL;
}

/* Each probe takes the kernel a sixth of a second to remove, so functions share one if they can. */
static struct probe *probe_for(struct allocations *self, const struct allocator_function *function)
{
    volatile struct controls *controls = programs_controls(self->capture->programs);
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
        return user_probe_add(self->capture, PROBE_USER_RETURN, binary, function->address,
                              &self->returns);
    cleanup_vector u64_vector exits = {0};
    TRY(find_exits(binary, function->address, &exits));
    vector_for_each (address, &exits)
        TRY(user_probe_add(self->capture, PROBE_USER, binary, *address, &self->exits));
    return NULL;
}

static struct error *probe_allocator(void *context, const struct binary *binary)
{
    struct allocations *self = context;
    struct capture *capture = self->capture;
    cleanup_vector allocator_functions functions = {0};
    TRY(find_allocator(binary, &capture->options->symbols, &functions));
    vector_for_each (function, &functions) {
        bool frees = function->shape == SHAPE_OLD;
        if (capture->settings.leaks || !frees)
            TRY(user_probe_add(capture, PROBE_USER, binary, function->address,
                               probe_for(self, function)));
        if (capture->settings.leaks && !frees)
            TRY(probe_return(self, binary, function));
    }
    if (!functions.count && !object_is_library(binary->object) &&
        !elf_find_segment(binary->object, PT_INTERP) && capture->target.kind != TARGET_SYSTEM)
        set_problem(capture, self->source, "no allocator",
                    "record a build that is not stripped, or give its debug file with --symbols "
                    "(Go's own heap can't be seen either way)",
                    "%s is a static program with no symbol for malloc, so what it allocates is "
                    "missing",
                    binary->path);
    return NULL;
}

static struct error *create_allocations(struct capture *capture, struct source *source)
{
    if (capture->options->alloc_interval > LARGEST_INTERVAL)
        return error_create(ERROR_USAGE, "--alloc-interval must be at most 1GiB");
    struct allocations *self = source->state = calloc(1, sizeof(*self));
    TRY_ALLOC(self);
    *self = (struct allocations){capture, source, .search = {probe_allocator, self}};
    source->cost = COST_OF_A_USER_PROBE;
    capture->settings.user_probes = true;
    capture->settings.alloc_source = (uint32_t)source->index + 1;
    capture->settings.unthinned_allocations =
        capture->options->alloc_interval ? 0 : UNTHINNED_ALLOCATIONS;
    capture->settings.page_size = (uint32_t)sysconf(_SC_PAGESIZE);
    TRY(allocation_calls_init(&self->calls, capture, source, ALLOCATED));
    TRY(leaks_init(&self->leaks, capture->profile));
    TRY(source_use_program(capture, "on_unmapped"));
    return source_use_program(capture, "on_allocate");
}

static struct error *add(struct capture *capture, struct source *source, const char *name)
{
    if (!source->state)
        TRY(create_allocations(capture, source));
    size_t which = string_equal(name, "leaks") ? LEAKED : ALLOCATED;
    TRY(source_add_event(capture, source, which, name, UNIT_BYTES,
                         which == LEAKED ? EVENT_GAUGE : EVENT_HAS_CPU));
    source_event(capture, source, which)->period = chosen_interval(capture);
    source->tallies[which].metered = which == ALLOCATED;
    capture->settings.leaks |= which == LEAKED;
    return which == LEAKED ? source_use_program(capture, "on_allocated") : NULL;
}

/* Arms what has been defined since the last time. Returns first, so that every call has one. */
static struct error *open_defined(struct allocations *self)
{
    TRY(user_probes_open(&self->probes, self->capture, &self->returns, "on_allocated", 0));
    TRY(user_probes_open(&self->probes, self->capture, &self->exits, "on_allocated", 0));
    self->returns = self->exits = (struct probe){0};
    for (size_t shape = 0; shape <= SHAPE_COUNT; shape++) {
        TRY(user_probes_open(&self->probes, self->capture, &self->entries[shape], "on_allocate",
                             shape));
        self->entries[shape] = (struct probe){0};
    }
    return NULL;
}

static struct error *open_allocations(struct capture *capture, struct source *source)
{
    /* Whatever a script or a child may turn out to use. An unused probe costs nothing. */
    static const char *const libraries[] = {"libc", "libjemalloc", "libtcmalloc",
                                            "libtcmalloc_minimal"};
    struct allocations *self = source->state;
    programs_controls(capture->programs)->alloc_interval = chosen_interval(capture);
    TRY(source_use_tracefs(capture, source));
    TRY(search_target(&self->search, &capture->target));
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
            self->capture, self->source, "late allocator",
            "name that file in the command, or record the program that uses it directly",
            "%s has an allocator of its own, which was found only once it ran, so its first "
            "allocations are missing",
            mapping->map.path);
    }
    return map_find(&self->late_files, file) && self->capture->target.kind != TARGET_SYSTEM
               ? user_probes_cover(&self->probes, mapping->pid)
               : NULL;
}

static struct error *observe(struct capture *capture, struct source *source,
                             const struct perf_record *decoded)
{
    struct allocations *self = source->state;
    TRY(user_probes_observe(&self->probes, decoded));
    if (decoded->kind != PERF_KIND_RECORD || decoded->record.type != RECORD_MAP)
        return NULL;
    /* The recording is worth more than one more allocator. */
    cleanup(error_destroy_pointer) struct error *error = meet_mapping(self, &decoded->record);
    if (error)
        set_problem(capture, source, "unprobed", "record the program that uses it directly",
                    "what %s allocates is missing: %s", decoded->record.map.path, error->message);
    return NULL;
}

static struct error *handle(struct capture *capture, struct source *source,
                            const struct record *record, uint32_t stack, uint32_t thread)
{
    (void)capture;
    struct allocations *self = source->state;
    if (record->type == RECORD_SAMPLE)
        return allocation_calls_begin(&self->calls, record, stack, thread);
    uint64_t step = record->note.detail[0], address = record->note.detail[1];
    if (step == ALLOC_FREED)
        return leaks_remove(&self->leaks, record->pid, address);
    struct sample row = allocation_calls_end(&self->calls, record->tid, step == ALLOC_GRANTED);
    return row.weight && address ? leaks_add(&self->leaks, record->pid, address, &row) : NULL;
}

static struct error *advance(struct capture *capture, struct source *source, uint64_t time)
{
    (void)time;
    const struct allocations *self = source->state;
    size_t doublings = MIN(self->leaks.block_count / BLOCKS_PER_DOUBLING, MOST_DOUBLINGS);
    uint64_t interval = chosen_interval(capture) << doublings;
    programs_controls(capture->programs)->alloc_interval = interval;
    /* A diff judges noise by the coarsest sampling behind it. */
    for (size_t which = ALLOCATED; which <= LEAKED; which++) {
        if (source->tallies[which].event != NO_EVENT) {
            struct event *event = source_event(capture, source, which);
            event->period = MAX(event->period, interval);
        }
    }
    return NULL;
}

static struct error *update(struct capture *capture, struct source *source)
{
    struct allocations *self = source->state;
    TRY(allocation_calls_update(&self->calls));
    if (self->calls.unseen_returns)
        set_problem(capture, source, "unseen returns",
                    "record a run with the C library's allocator, or raise --alloc-interval",
                    "%s sampled allocations were not seen to return, so leaks lacks their blocks",
                    format_count(self->calls.unseen_returns).text);
    if (capture->settings.leaks)
        TRY(leaks_update(&self->leaks, capture, source->tallies[LEAKED].event));
    return user_probes_update(&self->probes);
}

static void destroy(struct capture *capture, struct source *source)
{
    (void)capture;
    struct allocations *self = source->state;
    if (!self)
        return;
    binary_search_deinit(&self->search);
    user_probes_deinit(&self->probes);
    map_deinit(&self->late_files);
    allocation_calls_deinit(&self->calls);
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
    .advance = advance,
    .update = update,
    .destroy = destroy,
};
