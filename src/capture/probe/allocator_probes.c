/* Each probe event is slow to remove, so all the functions share one as far as they can. */
#include "capture/probe/allocator_probes.h"

#include "base/cause.h"
#include "capture/bpf/backend.h"
#include "capture/probe/allocators.h"
#include "capture/probe/call_points.h"
#include "capture/probe/exits.h"
#include "capture/probe/return_probes.h"

/*
 * Whatever a script or a child may turn out to use. An unused probe costs nothing, but mimalloc
 * needs four probe events of its own, so it is probed only once the target is known to use it.
 */
static const char *const usual_libraries[] = {
    "libc",        "ld-musl-x86_64", "ld-musl-aarch64",
    "libjemalloc", "libtcmalloc",    "libtcmalloc_minimal"};

enum hidden_heap { HEAP_OF_GO = 1, HEAP_WITHOUT_SYMBOLS };

void allocator_probes_deinit(struct allocator_probes *self)
{
    binary_search_deinit(&self->search);
    user_probes_deinit(&self->probes);
    map_deinit(&self->late_files);
    map_deinit(&self->hidden_heaps);
}

static struct error *probe_entry(struct allocator_probes *self, const struct binary *binary,
                                 uint64_t address, struct alloc_signature signature)
{
    volatile struct controls *controls = programs_controls(programs_of(self->collector->backend));
    size_t index = 1;
    for (; index < MOST_SIGNATURES; index++) {
        struct alloc_signature known = controls->signatures[index];
        if (!(known.size | known.old | known.flags) || !memcmp(&known, &signature, sizeof(known)))
            break;
    }
    /* Functions that start at the same offset in a page need the same signature to share a probe.
     */
    for (size_t probe = 0; index < MOST_SIGNATURES && probe < MOST_ENTRY_PROBES; probe++) {
        volatile uint8_t *slot = &controls->signature_at[probe][address % SMALLEST_PAGE];
        if (*slot && *slot != index)
            continue;
        controls->signatures[index] = signature;
        *slot = (uint8_t)index;
        return user_probe_add(&self->probes, PROBE_USER, binary, address, &self->entries[probe]);
    }
    return error_create(
        ERROR_FAILED, "cannot probe %s: there are too many allocators to tell apart", binary->path);
}

static struct error *probe_return(struct allocator_probes *self, const struct binary *binary,
                                  struct allocator_function *function)
{
    if (self->kernel_returns == RETURNS_UNTRIED)
        self->kernel_returns = return_probes_are_safe() ? RETURNS_SAFE : RETURNS_UNSAFE;
    function->signature.flags |= ALLOC_AWAITED;
    if (self->kernel_returns == RETURNS_SAFE && !(function->signature.flags & ALLOC_THROWS))
        return user_probe_add(&self->probes, PROBE_USER_RETURN, binary, function->address,
                              &self->returns);
    function->signature.flags |= ALLOC_BY_EXITS;
    cleanup_vector function_exits exits = {0};
    TRY(find_exits(binary, function->address, &exits));
    vector_for_each (way_out, &exits)
        TRY(user_probe_add(&self->probes, PROBE_USER, binary, way_out->address,
                           way_out->to_memset ? &self->memsets : &self->exits));
    return NULL;
}

/* The arguments are read at the entry, so that is probed even if it runs again within a call. */
static struct error *probe_function(struct allocator_probes *self, const struct binary *binary,
                                    struct allocator_function function)
{
    bool leaks = self->collector->plan->settings.leaks;
    if (!function.signature.size && !leaks)
        return NULL;
    if (function.signature.size && (leaks || function.signature.flags & ALLOC_AWAITED))
        TRY(probe_return(self, binary, &function));
    cleanup_vector u64_vector points = {0};
    if (function.signature.size)
        TRY(find_call_points(binary, &self->collector->recording->options->symbols,
                             function.address, &points));
    vector_for_each (point, &points) {
        if (*point == function.address)
            continue;
        function.signature.flags |= ALLOC_LOOPS;
        TRY(probe_entry(self, binary, *point, (struct alloc_signature){.flags = ALLOC_LOOP_ENDS}));
    }
    return probe_entry(self, binary, function.address, function.signature);
}

static void report_hidden_heap(struct collector *collector, enum hidden_heap heap, const char *path)
{
    if (heap == HEAP_OF_GO)
        set_problem(collector->recording, "go heap", collector->name,
                    "open the heap profile that Go's runtime/pprof writes",
                    "%s is a Go program, and what it allocates on Go's own heap is missing", path);
    else
        set_problem(collector->recording, "no allocator", collector->name,
                    remedy_for(CAUSE_STRIPPED),
                    "%s is a static program with no symbol for malloc, so what it allocates is "
                    "missing",
                    path);
}

static struct error *probe_binary(void *context, const struct binary *binary)
{
    struct allocator_probes *self = context;
    const struct recording *recording = self->collector->recording;
    cleanup_vector allocator_functions functions = {0};
    TRY(find_allocator(binary, &recording->options->symbols, &functions));
    vector_for_each (function, &functions)
        TRY(probe_function(self, binary, *function));
    self->allocator_count += functions.count != 0;
    bool is_go = object_has_section(binary->object, ".go.buildinfo");
    bool is_static =
        !object_is_library(binary->object) && !elf_find_segment(binary->object, PT_INTERP);
    if (recording->target.kind == TARGET_SYSTEM || !(is_go || (is_static && !functions.count)))
        return NULL;
    enum hidden_heap heap = is_go ? HEAP_OF_GO : HEAP_WITHOUT_SYMBOLS;
    /* A word of the command may name a program that it never runs. */
    if (recording->target.kind == TARGET_COMMAND)
        TRY_ALLOC(map_set(&self->hidden_heaps, binary->object->status.st_ino, heap));
    else
        report_hidden_heap(self->collector, heap, binary->path);
    return NULL;
}

static struct error *arm(struct allocator_probes *self, struct probe *probe, const char *program,
                         uint64_t cookie)
{
    int fd;
    TRY(user_probes_open(&self->probes, probe, &fd));
    *probe = (struct probe){0};
    return fd < 0 ? NULL
                  : programs_attach(programs_of(self->collector->backend), program, fd, cookie);
}

/* Arms what has been defined since the last time. Returns first, so that every call has one. */
static struct error *arm_defined(struct allocator_probes *self)
{
    TRY(arm(self, &self->returns, "on_allocated", 0));
    TRY(arm(self, &self->exits, "on_allocated", 0));
    TRY(arm(self, &self->memsets, "on_allocated", 1));
    for (size_t index = 0; index < MOST_ENTRY_PROBES; index++)
        TRY(arm(self, &self->entries[index], "on_allocate", index));
    return NULL;
}

struct error *allocator_probes_open(struct allocator_probes *self, struct collector *collector)
{
    self->collector = collector;
    self->search = (struct binary_search){probe_binary, self};
    self->probes.recording = collector->recording;
    TRY(tracefs_open(collector->name, &collector->recording->tracefs));
    TRY(search_target(&self->search, &collector->recording->target));
    for (size_t i = 0; i < ARRAY_SIZE(usual_libraries); i++)
        TRY(search_libraries(&self->search, usual_libraries[i]));
    return arm_defined(self);
}

static bool is_allocator_library(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(usual_libraries); i++)
        if (binary_has_name(path, usual_libraries[i]))
            return true;
    return binary_has_name(path, "libmimalloc");
}

static struct error *meet_mapping(struct allocator_probes *self, const struct record *mapping)
{
    struct collector *collector = self->collector;
    uint64_t file = hash_pair(mapping->map.device, mapping->map.inode);
    size_t allocators_before = self->allocator_count, missed_before = self->search.missed;
    TRY(search_mapping(&self->search, mapping));
    TRY(arm_defined(self));
    const uint64_t *heap = map_find(&self->hidden_heaps, mapping->map.inode);
    if (heap)
        report_hidden_heap(collector, (enum hidden_heap)(*heap), mapping->map.path);
    bool is_new = self->allocator_count > allocators_before;
    TRY_ALLOC(!is_new || map_set(&self->late_files, file, 0));
    if (is_new || (self->search.missed > missed_before && is_allocator_library(mapping->map.path)))
        set_problem(collector->recording, "late allocator", collector->name,
                    "name that file, or its container's root folder, in the command; or record "
                    "the program that uses it directly",
                    "%s has an allocator of its own, which was found only once it ran, so its "
                    "first allocations are missing",
                    mapping->map.path);
    return map_find(&self->late_files, file) && collector->recording->target.kind != TARGET_SYSTEM
               ? user_probes_arm_process(&self->probes, mapping->pid)
               : NULL;
}

struct error *allocator_probes_observe(struct allocator_probes *self, const struct record *record)
{
    TRY(user_probes_observe(&self->probes, record));
    if (record->type != RECORD_MAP)
        return NULL;
    /* The recording is worth more than one more allocator. */
    cleanup(error_destroy_pointer) struct error *error = meet_mapping(self, record);
    if (error)
        set_problem(self->collector->recording, "unprobed", self->collector->name,
                    "record the program that uses it directly", "what %s allocates is missing: %s",
                    record->map.path, error->message);
    return NULL;
}
