#include "ingest/stacks.h"

#include "base/input_limits.h"

#define KERNEL_VERSION UINT64_MAX /* stands for the kernel among the versions of address spaces */

enum { MOST_CACHED = 1 << 15, MAX_KERNEL_DEPTH = 4096 };

/* The pointers hold as long as some address space has this version. */
struct cached_address {
    uint64_t version, address;
    struct code code;  /* of the kind CODE_UNMAPPED until the unwinder has asked */
    uint32_t location; /* or 0 */
};

struct error *stack_builder_init(struct stack_builder *builder)
{
    builder->architecture = architecture_find(builder->options->machine);
    TRY_ALLOC(builder->cache = malloc((MOST_CACHED + 1) * sizeof(*builder->cache)));
    return NULL;
}

void stack_builder_deinit(struct stack_builder *builder)
{
    shortfalls_deinit(&builder->shortfalls);
    vector_for_each (mapping, &builder->kernel_mappings)
        free(mapping->path);
    vector_deinit(&builder->kernel_mappings);
    free(builder->cache);
    id_index_deinit(&builder->cache_index);
    vector_deinit(&builder->last_path);
    vector_deinit(&builder->last_stacks);
    vector_deinit(&builder->unwound.frames);
    vector_deinit(&builder->path);
    error_destroy(builder->failure);
}

struct error *stack_builder_map_kernel(struct stack_builder *builder, const struct map_record *map)
{
    const char *path = map->path ? map->path : "";
    bool is_image = starts_with(path, "[kernel") || starts_with(path_base(path), "vmlinux");
    struct kernel_mapping mapping = {
        .start = map->start,
        .end = map->start + MIN(map->length, UINT64_MAX - map->start),
        /* perf gives the address of _text as the image's offset. */
        .module = {.kind = FRAME_KERNEL,
                   .identity = is_image && map->offset ? map->offset : map->start},
        .path = strdup(is_image ? "[kernel]" : path),
    };
    if (map->build_id) {
        mapping.module.build_id_size = (uint8_t)MIN(map->build_id_size, BUILD_ID_MAX);
        memcpy(mapping.module.build_id, map->build_id, mapping.module.build_id_size);
    }
    if (mapping.path && vector_push(&builder->kernel_mappings, mapping))
        return NULL;
    free(mapping.path);
    return error_no_memory();
}

static struct cached_address *add_to_cache(struct stack_builder *builder, uint64_t hash,
                                           struct cached_address added)
{
    struct id_index *index = &builder->cache_index;
    if (index->count == MOST_CACHED)
        id_index_deinit(index);
    uint32_t id = (uint32_t)index->count + 1;
    /* Without the memory to index it, the entry serves just this once. */
    struct cached_address *entry = &builder->cache[id_index_add(index, hash, id) ? id : 0];
    *entry = added;
    return entry;
}

/* The entries lie side by side, so that the few which a program keeps using share few pages. */
static inline struct cached_address *cached(struct stack_builder *builder, uint64_t version,
                                            uint64_t address)
{
    uint64_t hash = hash_integer(address + (version << 48));
    id_index_for_each (id, &builder->cache_index, hash)
        if (likely(builder->cache[id].address == address && builder->cache[id].version == version))
            return &builder->cache[id];
    return add_to_cache(builder, hash, (struct cached_address){version, address});
}

/* For code that can't return an error: the sample fails when it is done. */
static void note_failure(struct stack_builder *builder, struct error *error)
{
    if (error)
        builder->failure = error_first(builder->failure, error);
}

static struct code look_up_code(struct stack_builder *builder, uint64_t address)
{
    const struct mapping *mapping = address_space_find(builder->process->space, address);
    if (!mapping)
        return (struct code){CODE_UNMAPPED};
    struct mapped_file *file = mapping->file;
    if (!file || file->compiled_just_in_time)
        return (struct code){CODE_GENERATED};
    note_failure(builder, mapped_file_load(file));
    uint64_t inside;
    if (!file->table || object_machine(file->object) != builder->options->machine ||
        !object_offset_to_address(file->object, address - mapping->start + mapping->offset,
                                  &inside))
        return (struct code){CODE_UNREADABLE};
    return (struct code){CODE_FILE, file->table, address - inside,
                         unwind_table_row(file->table, inside)};
}

static uint64_t space_version(const struct process *process)
{
    return process->space ? process->space->version : 0;
}

static const struct code *find_code(void *context, uint64_t address)
{
    struct stack_builder *builder = context;
    struct cached_address *entry = cached(builder, space_version(builder->process), address);
    if (unlikely(entry->code.kind == CODE_UNMAPPED))
        entry->code = look_up_code(builder, address);
    return &entry->code;
}

static uint32_t unmapped_location(struct stack_builder *builder)
{
    struct frame frame = {.kind = FRAME_USER, .flags = FRAME_UNNAMED};
    frame.name = profile_intern_string(builder->profile,
                                       builder->options->live ? "[unmapped]" : "[unknown]");
    return profile_intern_named(builder->profile, 0, &frame, 1);
}

static uint32_t user_location(struct stack_builder *builder, uint64_t address, uint64_t time)
{
    struct profile *profile = builder->profile;
    struct cached_address *entry = cached(builder, space_version(builder->process), address);
    if (likely(entry->location))
        return entry->location;
    const struct mapping *mapping = address_space_find(builder->process->space, address);
    uint32_t module = 0;
    if (!mapping)
        return unmapped_location(builder);
    if (!mapping->file) {
        /* Not cached: other code may come to lie here, with no new mapping. */
        note_failure(builder, process_jit_module(builder->tasks, builder->process, NULL, &module));
        uint32_t generation = symbolizer_jit_generation(builder->symbolizer, module, address, time);
        return profile_intern_location(profile, module, address, generation);
    }
    note_failure(builder, mapped_file_module(mapping->file, &module));
    entry->location =
        profile_intern_location(profile, module, address - mapping->start + mapping->offset, 0);
    return entry->location;
}

/* Code in no mapping, such as an eBPF program's, counts as the kernel image's. */
static uint32_t kernel_module(struct stack_builder *builder, uint64_t address)
{
    const struct kernel_mapping *found = NULL, *image = NULL;
    vector_for_each (mapping, &builder->kernel_mappings) {
        if (string_equal(mapping->path, "[kernel]"))
            image = mapping;
        else if (address >= mapping->start && address < mapping->end)
            found = mapping;
    }
    found = found ? found : image;
    struct module module = found ? found->module : (struct module){.kind = FRAME_KERNEL};
    module.path = profile_intern_string(builder->profile, found ? found->path : "[kernel]");
    return profile_intern_module(builder->profile, &module);
}

static uint32_t kernel_location(struct stack_builder *builder, uint64_t address)
{
    struct profile *profile = builder->profile;
    struct cached_address *entry =
        cached(builder, KERNEL_VERSION - builder->kernel_mappings.count, address);
    if (unlikely(!entry->location))
        entry->location =
            profile_intern_location(profile, kernel_module(builder, address), address, 0);
    return entry->location;
}

static struct register_set registers_of(const struct sample_record *sample)
{
    struct register_set registers = {.valid = sample->registers->valid};
    memcpy(registers.values, sample->registers->values, sizeof(sample->registers->values));
    register_assign(&registers, REGISTER_PC, sample->registers->pc);
    return registers;
}

bool sample_has_user_stack(const struct stack_builder *builder, const struct task *task,
                           const struct sample_record *sample)
{
    if (!sample->registers && !sample->user_depth)
        return false;
    if (!sample->kernel_depth)
        return true;
    uint64_t pc = sample->registers ? sample->registers->pc : sample->user_chain[0];
    if (task->process->loading && !address_space_find(task->process->space, pc))
        return false;
    if (!sample->registers || sample->stack_size)
        return true;
    struct register_set registers = registers_of(sample);
    return !task->exited && !task->process->loading &&
           !(builder->architecture && builder->architecture->may_be_leaving(&registers));
}

static bool runs_other_machine(const struct stack_builder *builder, const struct mapped_file *file,
                               const struct sample_record *sample)
{
    if (!builder->architecture)
        return true;
    if (file && file->object)
        return object_machine(file->object) != builder->options->machine;
    return sample->registers->pc <= UINT32_MAX && sample->stack_address &&
           sample->stack_address <= UINT32_MAX;
}

static bool count_cut(struct stack_builder *builder, const struct sample_record *sample)
{
    const struct mapping *mapping =
        address_space_find(builder->process->space, *vector_last(&builder->unwound.frames));
    const struct mapped_file *file = mapping ? mapping->file : NULL;
    unsigned cause = builder->unwound.end;
    if (runs_other_machine(builder, file, sample))
        cause = CUT_OTHER_MACHINE;
    else if (cause != UNWIND_UNMAPPED && cause != UNWIND_NO_FILE && !sample->stack_size)
        cause = CUT_STACK_UNREADABLE;
    else if (cause == UNWIND_PAST_COPY && sample->cut_by_backlog)
        cause = CUT_BY_BACKLOG;
    else if (cause == UNWIND_BAD_ROWS && builder->options->live &&
             __builtin_popcount(sample->registers->valid) == 1)
        cause = CUT_FEW_REGISTERS;
    return shortfalls_count(&builder->shortfalls, cause, builder->process, file);
}

static void tell_stack_top(struct stack_builder *builder, struct task *task,
                           const struct sample_record *sample, uint64_t sp)
{
    const struct ingest_listener *listener = &builder->options->listener;
    /* A copy that ended too soon may have gone by the top of an earlier thread with this id. */
    bool ended_early = builder->unwound.end == UNWIND_PAST_COPY && !sample->stack_cut;
    uint64_t top = ended_early ? UINT64_MAX : builder->unwound.top;
    if (!listener->stack_top || top <= sp || top == task->stack_top)
        return;
    task->stack_top = top;
    listener->stack_top(listener->context, task->tid, sp, top);
}

static struct error *add_unwound(struct stack_builder *builder, struct task *task,
                                 const struct record *record)
{
    const struct sample_record *sample = &record->sample;
    const struct address_space *space = builder->process->space;
    struct unwind_result *unwound = &builder->unwound;
    struct unwind_request request = {
        .architecture = builder->architecture,
        .registers = registers_of(sample),
        .stack = {sample->stack, sample->stack ? sample->stack_size : 0, sample->stack_address},
        .chain = sample->user_chain,
        .chain_depth = sample->user_depth,
        .max_depth = LIMIT_STACK_DEPTH - builder->path.count - 1,
        .find_code = find_code,
        .context = builder,
        .generates_code = space && space->has_generated_code,
    };
    if (builder->architecture) {
        TRY_ALLOC(unwind(&request, unwound));
        tell_stack_top(builder, task, sample,
                       request.registers.values[builder->architecture->stack_pointer]);
    } else {
        unwound->frames.count = 0;
        unwound->end = UNWIND_NO_ROWS;
        TRY_ALLOC(vector_push(&unwound->frames, sample->registers->pc));
    }
    TRY_ALLOC(vector_reserve(&builder->path, builder->path.count + unwound->frames.count + 1));
    u32_vector *path = &builder->path;
    vector_for_each (address, &unwound->frames)
        path->items[path->count++] = user_location(builder, *address, record->time);
    if (unwound->end != UNWIND_ROOT) {
        path->items[path->count++] =
            profile_intern_marker(builder->profile, TRUNCATED_NAME, FRAME_MARKER);
        TRY_ALLOC(count_cut(builder, sample));
    }
    return NULL;
}

/* Samples in a row mostly share their outer frames, which need not be looked up again. */
static struct error *intern_path(struct stack_builder *builder, uint32_t *stack)
{
    size_t depth = builder->path.count, shared = 0;
    u32_vector *last = &builder->last_path, *stacks = &builder->last_stacks;
    const uint32_t *path = builder->path.items;
    TRY_ALLOC(vector_reserve(last, depth) && vector_reserve(stacks, depth));
    while (shared < MIN(depth, last->count) && last->items[shared] == path[depth - 1 - shared])
        shared++;
    *stack = shared ? stacks->items[shared - 1] : 0;
    for (size_t i = shared; i < depth; i++) {
        last->items[i] = path[depth - 1 - i];
        stacks->items[i] = *stack = profile_intern_stack(builder->profile, *stack, last->items[i]);
    }
    last->count = stacks->count = depth;
    return NULL;
}

struct error *stack_builder_build(struct stack_builder *builder, struct task *task,
                                  const struct record *record, uint32_t *stack)
{
    const struct sample_record *sample = &record->sample;
    const struct ingest_options *options = builder->options;
    u32_vector *path = &builder->path;
    size_t kernel_depth = options->user_only ? 0 : MIN(sample->kernel_depth, MAX_KERNEL_DEPTH);
    size_t user_depth = MIN(sample->user_depth, LIMIT_STACK_DEPTH - kernel_depth);
    if (unlikely(builder->epoch != builder->profile->epoch)) {
        builder->epoch = builder->profile->epoch;
        builder->last_path.count = 0;
        id_index_deinit(&builder->cache_index);
    }
    builder->process = task->process;
    builder->shortfalls.stacks++;
    path->count = 0;
    TRY_ALLOC(vector_reserve(path, kernel_depth + user_depth));
    for (size_t i = 0; i < kernel_depth; i++)
        path->items[path->count++] = kernel_location(builder, sample->kernel_chain[i] - (i > 0));
    if (!options->kernel_only && sample_has_user_stack(builder, task, sample)) {
        task->process->loading = false;
        if (sample->registers)
            TRY(add_unwound(builder, task, record));
        for (size_t i = 0; !sample->registers && i < user_depth; i++)
            path->items[path->count++] =
                user_location(builder, sample->user_chain[i] - (i > 0), record->time);
    }
    TRY(TAKE(builder->failure));
    return intern_path(builder, stack);
}
