#include "ingest/ingest.h"

#include "base/clock.h"
#include "ingest/procfs.h"
#include "ingest/queue.h"
#include "ingest/remapped.h"
#include "ingest/stack/stacks.h"
#include "symbol/code_file.h"

/* How often /proc is asked for lost mappings: of one process, and of any. */
#define PROCESS_LOOK_INTERVAL SECOND
#define LOOK_INTERVAL (10 * MILLISECOND)
#define PROMPT_TIME (500 * MILLISECOND)

enum { MAX_ANCESTORS = 256 };

struct ingest {
    struct profile *profile;
    struct ingest_options options;
    struct symbolizer *symbolizer;
    struct record_queue queue;
    struct queued_record *lent; /* what ingest_next gave last */
    struct file_set files;
    struct task_set tasks;
    struct stack_builder stacks;
    uint64_t last_space_version, next_look;
    uint64_t last_jit_map_time; /* of the newest mapping of JIT code that was queued */
    bool maps_polled_runtime;
};

struct error *ingest_create(struct profile *profile, const struct ingest_options *options,
                            struct ingest **result)
{
    static const struct symbol_options no_symbol_options;
    cleanup(ingest_destroy_pointer) struct ingest *ingest = calloc(1, sizeof(*ingest));
    TRY_ALLOC(ingest);
    ingest->profile = ingest->tasks.profile = profile;
    ingest->options = *options;
    TRY(symbolizer_create(profile, options->symbols ? options->symbols : &no_symbol_options,
                          options->live, options->reporter, &ingest->symbolizer));
    ingest->files = (struct file_set){profile, ingest->symbolizer, &ingest->options};
    ingest->tasks = (struct task_set){profile, ingest->symbolizer, &ingest->options};
    ingest->stacks =
        (struct stack_builder){profile, ingest->symbolizer, &ingest->options, &ingest->tasks};
    TRY(task_set_init(&ingest->tasks));
    TRY(stack_builder_init(&ingest->stacks));
    *result = TAKE(ingest);
    return NULL;
}

static void free_queued(struct queued_record *item)
{
    if (item)
        mapped_file_release(item->file);
    free(item);
}

void ingest_destroy(struct ingest *ingest)
{
    if (!ingest)
        return;
    for (struct queued_record *item; (item = record_queue_pop(&ingest->queue, UINT64_MAX));)
        free_queued(item);
    free_queued(ingest->lent);
    record_queue_deinit(&ingest->queue);
    stack_builder_deinit(&ingest->stacks);
    task_set_deinit(&ingest->tasks);
    file_set_deinit(&ingest->files);
    symbolizer_destroy(ingest->symbolizer);
    free(ingest);
}

static bool maps_user_code(const struct record *record)
{
    return record->type == RECORD_MAP && record->pid != RECORD_KERNEL_PID;
}

static struct error *handle_map(struct ingest *ingest, const struct record *record,
                                struct mapped_file *file)
{
    const struct map_record *map = &record->map;
    if (!maps_user_code(record))
        return stack_builder_map_kernel(&ingest->stacks, map);
    struct mapping mapping = {map->start, map->start + map->length, map->offset, file};
    if (mapping.end <= mapping.start)
        return NULL;
    struct task *task = task_set_get(&ingest->tasks, record);
    TRY_ALLOC(task);
    uint32_t module;
    if (map->path && path_is_jitdump(map->path)) {
        TRY(process_jit_module(&ingest->tasks, task->process, map->path, &module));
        symbolizer_set_jit_mapped_time(ingest->symbolizer, module, record->time);
        if (task->process->space) /* its unwinding records may lead elsewhere */
            task->process->space->revision = ++ingest->last_space_version;
        return NULL;
    }
    if (file && file->path[0] == '[') /* older kernels give the vDSO's address as its offset */
        mapping.offset = 0;
    TRY(runtimes_map(&ingest->tasks, task->process, record, file));
    bool is_generated;
    TRY(map_unless_moved(&ingest->files, record, mapping, &task->process->space,
                         &ingest->last_space_version, &is_generated));
    /* Now, so that the symbolizer finds the process while it lives. */
    return is_generated ? process_jit_module(&ingest->tasks, task->process, NULL, &module) : NULL;
}

/* /proc shows the present, which may be later than the records: it only fills holes. */
static struct error *take_lost_mapping(void *context, const struct record *record)
{
    struct ingest *ingest = context;
    const struct process *process = task_set_find_process(&ingest->tasks, record->pid);
    const struct map_record *map = &record->map;
    if (address_space_overlap(process->space, map->start, map->start + map->length))
        return NULL;
    return ingest_handle(ingest, record);
}

static struct error *look_for_lost_mappings(struct ingest *ingest, struct process *process,
                                            uint64_t time)
{
    if (!ingest->options.live || time < process->next_look || time < ingest->next_look)
        return NULL;
    process->next_look = time + PROCESS_LOOK_INTERVAL;
    ingest->next_look = time + LOOK_INTERVAL;
    return procfs_read_mappings(process->pid, time,
                                (struct record_sink){take_lost_mapping, ingest});
}

struct error *ingest_resolve(struct ingest *ingest, const struct record *record,
                             struct resolved_record *result)
{
    const struct sample_record *sample = &record->sample;
    struct task *task = task_set_get(&ingest->tasks, record);
    TRY_ALLOC(task);
    if (record->type == RECORD_NOTE) {
        *result = (struct resolved_record){record, 0, task_row(&ingest->tasks, task)};
        return NULL;
    }
    if (sample->name)
        task_rename(task, sample->name);
    if (sample->registers && !address_space_find(task->process->space, sample->registers->pc) &&
        sample_has_user_stack(&ingest->stacks, task, sample))
        TRY(look_for_lost_mappings(ingest, task->process, record->time));

    *result = (struct resolved_record){record, 0, task_row(&ingest->tasks, task)};
    TRY(stack_builder_build(&ingest->stacks, task, record, &result->stack));
    if (!sample->snapshot.size)
        TRY(runtimes_remind(&ingest->options.listener, task->process, record->time));
    /* A caller in no known mapping: too late for this sample, but not for the next. */
    enum unwind_end end = ingest->stacks.unwound.end;
    if (sample->registers && (end == UNWIND_BAD_ROWS || end == UNWIND_NO_ROWS))
        TRY(look_for_lost_mappings(ingest, task->process, record->time));
    return NULL;
}

static struct error *handle_sample(struct ingest *ingest, const struct record *record)
{
    const struct sample_record *sample = &record->sample;
    struct profile *profile = ingest->profile;
    struct resolved_record resolved;
    TRY(ingest_resolve(ingest, record, &resolved));
    struct sample row = {record->time, sample->weight, resolved.stack, resolved.thread,
                         record->cpu};
    if (sample->event >= profile->events.count)
        return error_create(ERROR_INPUT, "a sample is of an event that was not declared");
    if (sample->registers)
        profile->events.items[sample->event].flags |= EVENT_CHECKS_ROOT;
    profile_add_sample(profile, sample->event, &row);
    return NULL;
}

static struct error *handle_runtime(struct ingest *ingest, const struct record *record)
{
    const struct process *process = task_set_find_process(&ingest->tasks, record->pid);
    struct runtime_process *runtime = process ? process->runtime : NULL;
    if (!runtime || !runtime->file->supported || !runtime->file->type->learn)
        return NULL;
    return runtime->file->type->learn(runtime, record->time, record->runtime.bytes,
                                      record->runtime.size);
}

struct error *ingest_poll_runtime(struct ingest *ingest, struct record *record)
{
    struct process *process = task_set_find_process(&ingest->tasks, record->pid);
    TRY(stack_builder_read_ahead(&ingest->stacks, process, record));
    return runtimes_poll(&ingest->stacks.runtimes, process, record);
}

static struct error *open_mapped_file(struct ingest *ingest, const struct record *record,
                                      struct mapped_file **file)
{
    TRY(file_set_get(&ingest->files, record, file));
    return runtimes_announce(&ingest->options.listener, record, *file);
}

/* FILE is what file_set_get gave for a mapping. */
static struct error *handle(struct ingest *ingest, const struct record *record,
                            struct mapped_file *file)
{
    switch (record->type) {
    case RECORD_SAMPLE:
        return handle_sample(ingest, record);
    case RECORD_MAP:
        task_set_revive(&ingest->tasks, record);
        return handle_map(ingest, record, file);
    case RECORD_NAME:
        return task_set_name(&ingest->tasks, record);
    case RECORD_FORK:
        TRY(task_set_fork(&ingest->tasks, record));
        return runtimes_fork(&ingest->options.listener,
                             task_set_find_process(&ingest->tasks, record->pid), record->time);
    case RECORD_EXIT:
        stack_builder_end_thread(&ingest->stacks, record->tid);
        task_set_exit(&ingest->tasks, record);
        return task_set_sweep(&ingest->tasks, record->time);
    case RECORD_ARGUMENTS:
        return task_set_arguments(&ingest->tasks, record);
    case RECORD_KERNEL_SYMBOL:
        return symbolizer_add_kernel_symbol(ingest->symbolizer, record->kernel_symbol.address,
                                            record->kernel_symbol.size, record->kernel_symbol.name);
    case RECORD_CGROUP:
        return cgroups_add(&ingest->tasks.cgroups, record->new_cgroup.id, record->new_cgroup.path);
    case RECORD_RUNTIME:
        return handle_runtime(ingest, record);
    case RECORD_NOTE:
        break;
    }
    return NULL;
}

struct error *ingest_handle(struct ingest *ingest, const struct record *record)
{
    struct mapped_file *file = NULL;
    struct error *error = maps_user_code(record) ? open_mapped_file(ingest, record, &file) : NULL;
    if (!error)
        error = handle(ingest, record, file);
    mapped_file_release(file);
    return error ? error : profile_check(ingest->profile);
}

struct error *ingest_push(struct ingest *ingest, const struct record *record)
{
    if (record->type == RECORD_CGROUP) /* it waits for nothing, and so needs no copy */
        return handle(ingest, record, NULL);
    struct queued_record *item = record_queue_push(&ingest->queue, record);
    TRY_ALLOC(item);
    if (!maps_user_code(record))
        return NULL;
    TRY(open_mapped_file(ingest, record, &item->file));
    const struct runtime_file *runtime = item->file ? item->file->runtime : NULL;
    ingest->maps_polled_runtime =
        runtime && runtime->supported && (runtime->type->poll || runtime->type->read_ahead);
    if (!item->file || item->file->runtime)
        ingest->last_jit_map_time = MAX(ingest->last_jit_map_time, record->time);
    return NULL;
}

bool ingest_maps_polled_runtime(const struct ingest *ingest)
{
    return ingest->maps_polled_runtime;
}

struct error *ingest_add_own_file(struct ingest *ingest, uint64_t inode, const void *bytes,
                                  size_t size)
{
    ingest->files.own_inode = inode;
    return object_from_memory(bytes, size, "wick's library", &ingest->files.own_object);
}

bool ingest_awaits_jit(const struct ingest *ingest, uint64_t time)
{
    uint64_t last_read = ingest->stacks.runtimes.last_late_read;
    return ingest->last_jit_map_time > time || (last_read && last_read + PROMPT_TIME > time);
}

struct error *ingest_next(struct ingest *ingest, uint64_t time, struct resolved_record *result)
{
    result->record = NULL;
    for (;;) {
        free_queued(ingest->lent);
        struct queued_record *item = ingest->lent = record_queue_pop(&ingest->queue, time);
        if (!item)
            break;
        if (item->record.attachment)
            return ingest_resolve(ingest, &item->record, result);
        TRY(handle(ingest, &item->record, item->file));
    }
    if (ingest->options.live && time != UINT64_MAX)
        TRY(task_set_sweep(&ingest->tasks, time));
    return profile_check(ingest->profile);
}

struct error *ingest_advance(struct ingest *ingest, uint64_t time)
{
    struct resolved_record resolved;
    do
        TRY(ingest_next(ingest, time, &resolved));
    while (resolved.record);
    return NULL;
}

bool ingest_process_runs(const struct ingest *ingest, uint32_t pid)
{
    const struct process *process = task_set_find_process(&ingest->tasks, pid);
    return process && process->running_count;
}

static struct error *take_record(void *ingest, const struct record *record)
{
    return ingest_handle(ingest, record);
}

struct error *ingest_add_running_process(struct ingest *ingest, uint32_t pid, uint64_t time)
{
    struct record_sink sink = {take_record, ingest};
    TRY(procfs_read_tasks(pid, time, sink));
    TRY(procfs_read_mappings(pid, time, sink));
    if (!task_set_find_process(&ingest->tasks, pid))
        return NULL;
    uint32_t ancestor = procfs_parent(pid);
    for (size_t i = 0;
         ancestor && i < MAX_ANCESTORS && !task_set_find_process(&ingest->tasks, ancestor); i++)
        ancestor = procfs_parent(ancestor);
    struct record fork = {.type = RECORD_FORK,
                          .time = time,
                          .pid = pid,
                          .tid = pid,
                          .fork = {ancestor, ancestor, .existing = true}};
    return ingest_handle(ingest, &fork);
}

struct error *ingest_kernel_name(struct ingest *ingest, uint64_t address, const char **name)
{
    return symbolizer_kernel_name(ingest->symbolizer, address, name);
}

struct error *ingest_find_code(struct ingest *ingest, const struct location *location,
                               struct code_file **file, uint64_t *address)
{
    *file = NULL;
    if (location->has_address)
        TRY(symbolizer_code_file(ingest->symbolizer, location->module, file));
    if (*file && !object_offset_to_address((*file)->object, location->address, address))
        *file = NULL;
    return NULL;
}

struct error *ingest_find_data(struct ingest *ingest, uint32_t pid, uint64_t address,
                               uint32_t *module, struct code_file **file, uint64_t *inside)
{
    const struct process *process = task_set_find_process(&ingest->tasks, pid);
    struct mapped_file *mapped =
        process ? address_space_find_data(process->space, address, inside) : NULL;
    *file = NULL;
    if (!mapped)
        return NULL;
    TRY(mapped_file_module(mapped, module));
    return symbolizer_code_file(ingest->symbolizer, *module, file);
}

static struct error *report_shortfalls(struct ingest *ingest)
{
    TRY(shortfalls_report(&ingest->stacks.shortfalls, ingest->profile, ingest->options.live));
    TRY(runtimes_report(&ingest->stacks.runtimes, ingest->profile));
    return profile_check(ingest->profile);
}

struct error *ingest_update(struct ingest *ingest)
{
    TRY(symbolizer_update(ingest->symbolizer));
    return report_shortfalls(ingest);
}

struct error *ingest_end_interval(struct ingest *ingest)
{
    symbolizer_expire_problems(ingest->symbolizer);
    return ingest_update(ingest);
}

struct error *ingest_begin_interval(struct ingest *ingest)
{
    runtimes_begin_interval(&ingest->stacks.runtimes);
    shortfalls_begin_interval(&ingest->stacks.shortfalls);
    return ingest_end_interval(ingest);
}

struct error *ingest_report_totals(struct ingest *ingest)
{
    runtimes_join_intervals(&ingest->stacks.runtimes);
    shortfalls_join_intervals(&ingest->stacks.shortfalls);
    return report_shortfalls(ingest);
}

struct error *ingest_finish(struct ingest *ingest)
{
    TRY(ingest_advance(ingest, UINT64_MAX));
    TRY(report_shortfalls(ingest));
    TRY(symbolizer_finish(ingest->symbolizer));
    profile_sort(ingest->profile);
    return profile_check(ingest->profile);
}
