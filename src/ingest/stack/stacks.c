#include "ingest/stack/stacks.h"

#include "base/input_limits.h"
#include "ingest/stack/generated.h"
#include "ingest/stack/jit_runtime.h"
#include "model/eviction.h"

#define KERNEL_VERSION UINT64_MAX /* stands for the kernel among the versions of address spaces */

enum { MOST_CACHED = 1 << 15, MAX_KERNEL_DEPTH = 4096 };
/* A last stack that has room for more frames than this is kept only for the latest sample. */
enum { MOST_KEPT_FRAMES = 4096 };

struct interned_frame {
    uint32_t location;
    uint32_t stack; /* that ends here */
};

/* The pointers hold as long as some address space has this version. */
struct cached_address {
    uint64_t version, address;
    struct code code;  /* of the kind CODE_UNMAPPED until the unwinder has asked */
    uint32_t location; /* or 0 */
};

static struct error *forget_ids(void *context)
{
    struct stack_builder *builder = context;
    id_index_deinit(&builder->cache_index);
    for (size_t i = 0; i < ARRAY_SIZE(builder->last_stacks); i++)
        builder->last_stacks[i].interned.count = builder->last_stacks[i].lasting = 0;
    return NULL;
}

struct error *stack_builder_init(struct stack_builder *builder)
{
    builder->architecture = architecture_find(builder->options->machine);
    TRY_ALLOC(builder->cache = malloc((MOST_CACHED + 1) * sizeof(*builder->cache)));
    return profile_watch(builder->profile, forget_ids, builder);
}

static void last_stack_deinit(struct last_stack *last)
{
    unwind_history_deinit(&last->unwound);
    vector_deinit(&last->interned);
    last->lasting = 0;
}

void stack_builder_deinit(struct stack_builder *builder)
{
    if (builder->profile)
        profile_release(builder->profile, builder);
    live_code_deinit(&builder->live_code);
    runtimes_deinit(&builder->runtimes);
    shortfalls_deinit(&builder->shortfalls);
    vector_for_each (mapping, &builder->kernel_mappings)
        free(mapping->path);
    vector_deinit(&builder->kernel_mappings);
    free(builder->cache);
    id_index_deinit(&builder->cache_index);
    for (size_t i = 0; i < ARRAY_SIZE(builder->last_stacks); i++)
        last_stack_deinit(&builder->last_stacks[i]);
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

static uint64_t cache_hash(uint64_t version, uint64_t address)
{
    return hash_integer(address + (version << 48));
}

static struct cached_address *add_to_cache(struct stack_builder *builder, uint64_t version,
                                           uint64_t address)
{
    struct id_index *index = &builder->cache_index;
    if (index->count == MOST_CACHED)
        id_index_deinit(index);
    uint32_t id = (uint32_t)index->count + 1;
    /* Without the memory to index it, the entry serves just this once. */
    struct cached_address *entry =
        &builder->cache[id_index_add(index, cache_hash(version, address), id) ? id : 0];
    *entry = (struct cached_address){version, address};
    return entry;
}

/* The entries lie side by side, so that the few which a program keeps using share few pages. */
static inline struct cached_address *find_cached(struct stack_builder *builder, uint64_t version,
                                                 uint64_t address)
{
    uint64_t hash = cache_hash(version, address);
    id_index_for_each (id, &builder->cache_index, hash)
        if (likely(builder->cache[id].address == address && builder->cache[id].version == version))
            return &builder->cache[id];
    return NULL;
}

static inline struct cached_address *cached(struct stack_builder *builder, uint64_t version,
                                            uint64_t address)
{
    struct cached_address *entry = find_cached(builder, version, address);
    return likely(entry) ? entry : add_to_cache(builder, version, address);
}

/* For code that can't return an error: the sample fails when it is done. */
static void note_failure(struct stack_builder *builder, struct error *error)
{
    if (error)
        builder->failure = error_first(builder->failure, error);
}

static struct code look_up_code(struct stack_builder *builder, const struct mapping *mapping,
                                uint64_t address)
{
    struct mapped_file *file = mapping->file;
    if (!file)
        return (struct code){CODE_GENERATED, .step = &generated_code_step};
    if (file->compiled_just_in_time)
        return (struct code){CODE_GENERATED};
    note_failure(builder, mapped_file_load(file));
    /* .NET's libraries hold code that was compiled ahead, and that makes frames as its JIT does. */
    if (!file->object && ends_with(file->path, ".dll"))
        return (struct code){CODE_GENERATED};
    uint64_t inside;
    if (!file->table || object_machine(file->object) != builder->options->machine ||
        !object_offset_to_address(file->object, address - mapping->start + mapping->offset,
                                  &inside))
        return (struct code){CODE_UNREADABLE};
    const struct unwind_row *row = unwind_table_row(file->table, inside);
    return (struct code){CODE_FILE, file->table, address - inside, row,
                         file->runtime && !row ? file->runtime->type->own_code_step : NULL};
}

static uint64_t space_version(const struct process *process)
{
    return process->space ? process->space->version : 0;
}

/* The unwinder also asks about words that are no addresses at all, which must not fill the cache.
 */
static const struct code *find_code(void *context, uint64_t address)
{
    static const struct code unmapped = {CODE_UNMAPPED};
    struct stack_builder *builder = context;
    uint64_t version = space_version(builder->process);
    struct cached_address *entry = find_cached(builder, version, address);
    if (likely(entry && entry->code.kind != CODE_UNMAPPED))
        return &entry->code;
    const struct mapping *mapping = address_space_find(builder->process->space, address);
    if (!mapping)
        return &unmapped;
    entry = entry ? entry : add_to_cache(builder, version, address);
    entry->code = look_up_code(builder, mapping, address);
    return &entry->code;
}

static uint32_t unmapped_location(struct stack_builder *builder)
{
    struct frame frame = {.kind = FRAME_USER, .flags = FRAME_UNNAMED};
    frame.name = profile_intern_string(builder->profile,
                                       builder->options->live ? "[unmapped]" : "[unknown]");
    return profile_intern_named(builder->profile, 0, &frame, 1);
}

/* Clears *LASTING if the address may have another location later, with no change of mappings. */
static uint32_t user_location(struct stack_builder *builder, uint64_t address, bool *lasting)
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
        *lasting = false;
        note_failure(builder, process_jit_module(builder->tasks, builder->process, NULL, &module));
        uint32_t generation =
            symbolizer_jit_generation(builder->symbolizer, module, address, builder->time);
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
        address_space_find(builder->process->space, builder->unwound.frames[0].pc);
    const struct mapped_file *file = mapping ? mapping->file : NULL;
    const struct runtime_process *runtime = builder->process->runtime;
    unsigned cause = builder->unwound.end;
    if (runs_other_machine(builder, file, sample))
        cause = CUT_OTHER_MACHINE;
    else if (cause != UNWIND_UNMAPPED && cause != UNWIND_NO_FILE && !sample->stack_size)
        cause = CUT_STACK_UNREADABLE;
    else if (cause == UNWIND_PAST_COPY && sample->cut_by_backlog)
        cause = CUT_BY_BACKLOG;
    else if (cause == UNWIND_GENERATED && runtime && runtime->file->supported &&
             runtime->file->type->step && builder->process->space->jit != JIT_KEEPS_FP)
        cause = CUT_IN_RUNTIME;
    else if (cause == UNWIND_GENERATED && builder->unwound.count == 1 &&
             builder->process->space->jit == JIT_KEEPS_FP)
        cause = CUT_IN_JIT_PROLOGUE;
    else if (cause == UNWIND_BAD_ROWS && builder->options->live &&
             __builtin_popcount(sample->registers->valid) == 1)
        cause = CUT_FEW_REGISTERS;
    return shortfalls_count(&builder->shortfalls, cause, builder->process, file);
}

/* Adds a callee to the sample's stack. The room for it must be there. */
static inline void add_frame(struct stack_builder *builder, uint32_t location)
{
    struct last_stack *last = builder->last;
    size_t depth = builder->depth++;
    struct interned_frame *frame = &last->interned.items[depth];
    if (depth < last->interned.count && frame->location == location)
        return;
    frame->location = location;
    frame->stack = profile_intern_stack(builder->profile, depth ? frame[-1].stack : 0, location);
    last->interned.count = depth + 1;
}

static struct unwind_request request_for(struct stack_builder *builder,
                                         const struct sample_record *sample, size_t max_depth)
{
    struct address_space *space = builder->process->space;
    const struct runtime_process *runtime = builder->process->runtime;
    return (struct unwind_request){
        .architecture = builder->architecture,
        .registers = registers_of(sample),
        .stack = {sample->stack, sample->stack ? sample->stack_size : 0, sample->stack_address,
                  sample->gaps, sample->gap_count},
        .chain = sample->user_chain,
        .chain_depth = sample->user_depth,
        .max_depth = max_depth,
        .find_code = find_code,
        .context = builder,
        .jit = runtime && runtime->file->type->own_code_step ? JIT_KEEPS_FP : jit_frames_of(space),
        .code_version = space ? space->revision : 0,
    };
}

struct error *stack_builder_read_ahead(struct stack_builder *builder, struct process *process,
                                       const struct record *record)
{
    struct runtime_process *runtime = process ? process->runtime : NULL;
    if (!runtime || !runtime->file->supported || !runtime->file->type->read_ahead ||
        !record->sample.registers || !builder->architecture)
        return NULL;
    builder->process = process;
    const struct unwind_request request = request_for(builder, &record->sample, 0);
    const struct runtime_sample sample = {record->time, .tid = record->tid, .request = &request};
    return runtime->file->type->read_ahead(runtime, &sample);
}

static struct error *unwind_sample(struct stack_builder *builder, struct task *task,
                                   const struct sample_record *sample,
                                   const struct unwind_request *request)
{
    TRY_ALLOC(unwind(request, &builder->last->unwound, &builder->unwound));
    const struct ingest_listener *listener = &builder->options->listener;
    tell_stack_top(listener, task, sample, &builder->unwound);
    tell_signal_stack(listener, task->tid, sample, &builder->unwound, &builder->last->told);
    tell_large_frames(listener, task->tid, sample, &builder->unwound, &builder->last->unwound,
                      &builder->last->told);
    return NULL;
}

/* LASTING is what the last stack's `lasting` was. */
static struct error *add_unwound(struct stack_builder *builder, const struct record *record,
                                 const struct unwind_request *request, size_t lasting)
{
    const struct unwind_result *unwound = &builder->unwound;
    struct last_stack *last = builder->last;
    TRY(runtimes_find_frames(&builder->runtimes, builder->process, record, request, unwound));
    const struct script_stack *script = &builder->runtimes.stack;
    size_t script_count = script->frames.count, placed = 0;
    if (unwound->count + script_count >= LIMIT_STACK_DEPTH - MAX_KERNEL_DEPTH)
        script_count = 0;
    /* The native frames may be unchanged where the runtime's are not. */
    if (script_count)
        lasting = MIN(lasting, script->frames.items[0].native_callers);
    bool lasts = unwound->end == UNWIND_ROOT;
    TRY_ALLOC(vector_reserve(&last->interned, unwound->count + script_count + 1));
    size_t known = last->lasting = builder->depth = MIN(lasting, unwound->reused);
    if (unwound->end != UNWIND_ROOT) {
        add_frame(builder, profile_intern_marker(builder->profile, TRUNCATED_NAME, FRAME_MARKER));
        TRY_ALLOC(count_cut(builder, &record->sample));
    }
    for (size_t i = known; i < unwound->count; i++) {
        for (; placed < script_count && script->frames.items[placed].native_callers <= i; placed++)
            add_frame(builder, script->frames.items[placed].location);
        lasts &= !placed;
        const struct script_frame *latest = placed ? &script->frames.items[placed - 1] : NULL;
        if (latest && latest->is_native && latest->native_callers == i)
            continue;
        uint32_t location = user_location(builder, unwound->frames[i].pc, &lasts);
        if (unlikely(unwound->frames[i].flags & UNWIND_DERIVED) && location)
            builder->profile->locations.items[location].is_derived = true;
        add_frame(builder, location);
        last->lasting += lasts;
    }
    while (placed < script_count)
        add_frame(builder, script->frames.items[placed++].location);
    return NULL;
}

static struct error *add_user_frames(struct stack_builder *builder, struct task *task,
                                     const struct record *record, size_t max_depth, size_t lasting)
{
    const struct sample_record *sample = &record->sample;
    if (sample->registers && builder->architecture) {
        const struct unwind_request request = request_for(builder, sample, max_depth - 1);
        TRY(unwind_sample(builder, task, sample, &request));
        return add_unwound(builder, record, &request, lasting);
    }
    if (sample->registers) {
        const struct unwind_frame leaf = {sample->registers->pc};
        builder->unwound = (struct unwind_result){&leaf, 1, .end = UNWIND_NO_ROWS};
        struct error *error = add_unwound(builder, record, NULL, 0);
        builder->unwound.frames = NULL;
        return error;
    }
    size_t depth = MIN(sample->user_depth, max_depth);
    bool lasts;
    TRY_ALLOC(vector_reserve(&builder->last->interned, depth));
    for (size_t i = depth; i--;)
        add_frame(builder, user_location(builder, sample->user_chain[i] - (i > 0), &lasts));
    return NULL;
}

static struct last_stack *last_stack_of(struct stack_builder *builder, uint32_t tid)
{
    return &builder->last_stacks[tid % ARRAY_SIZE(builder->last_stacks)];
}

void stack_builder_end_thread(struct stack_builder *builder, uint32_t tid)
{
    last_stack_deinit(last_stack_of(builder, tid));
}

static void choose_last_stack(struct stack_builder *builder, uint32_t tid)
{
    struct last_stack *before = builder->last;
    builder->last = last_stack_of(builder, tid);
    if (before && before != builder->last &&
        (before->interned.capacity > MOST_KEPT_FRAMES ||
         before->unwound.inputs.words.capacity > 4 * MOST_KEPT_FRAMES))
        last_stack_deinit(before);
}

struct error *stack_builder_build(struct stack_builder *builder, struct task *task,
                                  const struct record *record, uint32_t *stack)
{
    const struct sample_record *sample = &record->sample;
    const struct ingest_options *options = builder->options;
    size_t kernel_depth = options->user_only ? 0 : MIN(sample->kernel_depth, MAX_KERNEL_DEPTH);
    choose_last_stack(builder, task->tid);
    struct last_stack *last = builder->last;
    size_t lasting = last->lasting;
    builder->process = task->process;
    builder->time = record->time;
    builder->shortfalls.stacks++;
    builder->depth = builder->jit_record_bytes = last->lasting = 0;
    if (!options->kernel_only && sample_has_user_stack(builder, task, sample)) {
        task->process->loading = false;
        TRY(add_user_frames(builder, task, record, LIMIT_STACK_DEPTH - kernel_depth, lasting));
    }
    TRY_ALLOC(vector_reserve(&last->interned, builder->depth + kernel_depth));
    for (size_t i = kernel_depth; i--;)
        add_frame(builder, kernel_location(builder, sample->kernel_chain[i] - (i > 0)));
    *stack = builder->depth ? last->interned.items[builder->depth - 1].stack : 0;
    return TAKE(builder->failure);
}
