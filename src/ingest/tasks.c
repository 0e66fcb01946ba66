#include "ingest/tasks.h"

#include "base/clock.h"
#include "ingest/label/title.h"
#include "ingest/procfs.h"

#define SWEEP_INTERVAL (500 * MILLISECOND)
/* Samples of a task's teardown follow its exit record. */
#define EXIT_GRACE (500 * MILLISECOND)
/* An exit record may be lost, so a task that has had no record for this long is looked for. */
#define IDLE_BEFORE_CHECK (10 * SECOND)

/* A row that no sample uses any more need not be kept: it is made again when it is asked for. */
static struct error *forget_rows(void *context)
{
    struct task_set *set = context;
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&set->tasks, &position));)
        ((struct task *)map_value_pointer(slot->value))->row = 0;
    return NULL;
}

struct error *task_set_init(struct task_set *set)
{
    TRY(handles_init(&set->handles, set->profile));
    TRY(cgroups_init(&set->cgroups, set->profile, set->options->live));
    return profile_watch(set->profile, forget_rows, set);
}

static void end_jit(struct task_set *set, const struct process *process)
{
    uint32_t module = set->handles.modules.items[process->handle];
    if (module)
        symbolizer_end_jit(set->symbolizer, module);
}

static void drop_runtime(struct process *process)
{
    runtime_process_destroy(TAKE(process->runtime));
    mapped_file_release(TAKE(process->runtime_file));
}

struct error *process_set_runtime(struct task_set *set, struct process *process,
                                  struct mapped_file *file, uint64_t bias)
{
    struct runtime_process *runtime = runtime_process_create((struct runtime_process){
        file->runtime, process->pid, bias, set->profile, set->options->clock_offset});
    TRY_ALLOC(runtime);
    mapped_file_retain(file);
    drop_runtime(process);
    process->runtime = runtime;
    process->runtime_file = file;
    return NULL;
}

/* Forgets all that belongs to the program that the process runs. */
static void drop_program(struct task_set *set, struct process *process)
{
    set->handles.modules.items[process->handle] = 0;
    drop_runtime(process);
    address_space_release(TAKE(process->space));
    free(TAKE(process->title));
    free(TAKE(process->command_line));
}

static void mark_exited(struct task_set *set, struct task *task)
{
    if (!task->exited && !--task->process->running_count)
        end_jit(set, task->process);
    task->exited = true;
}

static void revive(struct task *task)
{
    task->process->running_count += task->exited;
    task->exited = false;
}

/* The caller takes it out of `tasks`. */
static void free_task(struct task_set *set, struct task *task)
{
    struct process *process = task->process;
    process->running_count -= !task->exited;
    free(task);
    if (--process->task_count)
        return;
    if (task_set_find_process(set, process->pid) == process)
        map_remove(&set->processes, process->pid);
    drop_program(set, process);
    handles_release(&set->handles, &process->handle);
    free(process);
}

void task_set_deinit(struct task_set *set)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&set->tasks, &position));)
        free_task(set, map_value_pointer(slot->value));
    map_deinit(&set->tasks);
    map_deinit(&set->processes);
    cgroups_deinit(&set->cgroups);
    handles_deinit(&set->handles);
    profile_release(set->profile, set);
}

struct process *task_set_find_process(const struct task_set *set, uint32_t pid)
{
    return map_get_pointer(&set->processes, pid);
}

/* Adds RECORD's task to PROCESS, or to a new one if that is NULL, in place of any with its ids. */
static struct task *add_task(struct task_set *set, const struct record *record,
                             struct process *process)
{
    cleanup_free struct task *task = calloc(1, sizeof(*task));
    cleanup_free struct process *created = process ? NULL : calloc(1, sizeof(*created));
    struct task *old = map_get_pointer(&set->tasks, record->tid);
    if (!task || (!process && !created) || !map_set_pointer(&set->tasks, record->tid, task))
        return NULL;
    if (!process) {
        process = TAKE(created);
        process->pid = record->pid;
        process->start_time = record->time;
    }
    *task = (struct task){.tid = record->tid,
                          .process = process,
                          .start_time = record->time,
                          .last_seen = record->time};
    memcpy(task->name, process->name, sizeof(task->name));
    process->task_count++;
    process->running_count++;
    if (old) {
        mark_exited(set, old);
        free_task(set, old);
    }
    struct task *added = TAKE(task);
    return map_set_pointer(&set->processes, record->pid, process) ? added : NULL;
}

static void set_labels(struct task_set *set, struct process *process, uint32_t labels)
{
    if (likely(labels == set->handles.labels.items[process->handle]))
        return;
    cleanup(error_destroy_pointer) struct error *error =
        handles_take(&set->handles, &process->handle);
    if (error)
        set->profile->out_of_memory = true;
    else
        set->handles.labels.items[process->handle] = labels;
    process->revision++;
}

static void follow_cgroup(struct task_set *set, struct process *process,
                          struct cgroup_sighting sighting)
{
    uint32_t labels = set->handles.labels.items[process->handle];
    set_labels(set, process, cgroups_follow(&set->cgroups, &process->cgroup, labels, sighting));
}

struct task *task_set_get(struct task_set *set, const struct record *record)
{
    struct task *task = map_get_pointer(&set->tasks, record->tid);
    struct process *process = task_set_find_process(set, record->pid);
    if (unlikely(!task || !process || task->process != process))
        task = add_task(set, record, process);
    if (!task)
        return NULL;
    task->last_seen = record->time;
    follow_cgroup(set, task->process,
                  (struct cgroup_sighting){record->tid, record->cgroup, record->time});
    return task;
}

static void copy_name(char to[TASK_NAME_SIZE], const char *from)
{
    size_t length = strnlen(from, TASK_NAME_SIZE - 1);
    memmove(to, from, length);
    to[length] = '\0';
}

void task_rename(struct task *task, const char *name)
{
    struct process *process = task->process;
    if (strncmp(task->name, name, TASK_NAME_SIZE - 1) != 0) {
        copy_name(task->name, name);
        task->row = 0;
    }
    if (task->tid == process->pid && !string_equal(process->name, task->name)) {
        copy_name(process->name, task->name);
        process->revision++;
    }
}

static uint32_t intern_row(struct task_set *set, const struct process *process, uint32_t tid,
                           const char *name, uint64_t start_time)
{
    struct profile *profile = set->profile;
    struct thread row = {.pid = process->pid,
                         .tid = tid,
                         .parent = set->handles.threads.items[process->handle],
                         .generation = process->generation,
                         .start_time = start_time,
                         .labels = set->handles.labels.items[process->handle]};
    row.name = profile_intern_string(profile, name);
    row.process_name = profile_intern_string(profile, process->name);
    row.title = profile_intern_string(profile, process->title);
    row.command_line = profile_intern_string(profile, process->command_line);
    return profile_intern_thread(profile, &row);
}

uint32_t task_row(struct task_set *set, struct task *task)
{
    const struct process *process = task->process;
    if (unlikely(!task->row || task->row_revision != process->revision)) {
        uint64_t start_time = task->tid == process->pid ? process->start_time : task->start_time;
        task->row = intern_row(set, process, task->tid, task->name, start_time);
        task->row_revision = process->revision;
    }
    return task->row;
}

static struct error *set_parent(struct task_set *set, struct process *child,
                                const struct process *parent)
{
    uint32_t row = intern_row(set, parent, parent->pid, parent->name, parent->start_time);
    child->revision++;
    return handles_set(&set->handles, &child->handle, 0, row);
}

static struct error *inherit(struct task_set *set, struct process *child, struct process *parent,
                             uint64_t time)
{
    follow_cgroup(set, parent, (struct cgroup_sighting){parent->pid, 0, time, .forks = true});
    child->cgroup.id = parent->cgroup.id;
    set_labels(set, child, set->handles.labels.items[parent->handle]);
    child->space = address_space_retain(parent->space);
    if (parent->runtime)
        TRY(process_set_runtime(set, child, parent->runtime_file, parent->runtime->bias));
    TRY_ALLOC(!parent->title || (child->title = strdup(parent->title)));
    TRY_ALLOC(!parent->command_line || (child->command_line = strdup(parent->command_line)));
    return NULL;
}

struct error *task_set_fork(struct task_set *set, const struct record *record)
{
    bool is_process = record->pid != record->fork.parent_pid && record->tid == record->pid;
    const struct task *creator = map_get_pointer(&set->tasks, record->fork.parent_tid);
    /* Pid 0 is the idle task, or stands for every process outside our namespace. */
    struct process *parent =
        record->fork.parent_pid ? task_set_find_process(set, record->fork.parent_pid) : NULL;
    char name[TASK_NAME_SIZE];
    copy_name(name, !parent                                 ? ""
                    : creator && creator->process == parent ? creator->name
                                                            : parent->name);

    struct task *task =
        record->fork.existing
            ? task_set_get(set, record)
            : add_task(set, record, is_process ? NULL : task_set_find_process(set, record->pid));
    TRY_ALLOC(task);
    if (name[0] && !record->fork.existing)
        task_rename(task, name);
    if (!is_process || !parent)
        return NULL;
    /* Damaged records may name as the parent a process that has just been freed. */
    parent = task_set_find_process(set, record->fork.parent_pid);
    if (parent && !record->fork.existing)
        TRY(inherit(set, task->process, parent, record->time));
    return parent ? set_parent(set, task->process, parent) : NULL;
}

struct error *task_set_name(struct task_set *set, const struct record *record)
{
    struct task *task = task_set_get(set, record);
    TRY_ALLOC(task);
    struct process *process = task->process;
    if (record->name.exec) {
        /* A thread that calls exec takes the place of the main thread, which has exited. */
        revive(task);
        task->stack_top = 0;
        end_jit(set, process);
        drop_program(set, process);
        process->generation++;
        process->revision++;
        process->loading = true;
        /* A runtime moves a process just before its exec. */
        process->cgroup = (struct cgroup_membership){0};
    }
    task_rename(task, record->name.text ? record->name.text : "");
    return NULL;
}

struct error *task_set_arguments(struct task_set *set, const struct record *record)
{
    struct task *task = task_set_get(set, record);
    TRY_ALLOC(task);
    struct process *process = task->process;
    cleanup_buffer struct buffer text = {0};
    process->revision++;
    process_title_append(&text, record->arguments.text, record->arguments.size);
    free(process->title);
    TRY_ALLOC(process->title = buffer_take_string(&text));
    if (set->options->keep_command_lines) {
        command_line_append(&text, record->arguments.text, record->arguments.size);
        free(process->command_line);
        TRY_ALLOC(process->command_line = buffer_take_string(&text));
    }
    return NULL;
}

void task_set_exit(struct task_set *set, const struct record *record)
{
    struct task *task = map_get_pointer(&set->tasks, record->tid);
    if (!task || task->process->pid != record->pid)
        return;
    task->last_seen = record->time;
    mark_exited(set, task);
}

void task_set_revive(struct task_set *set, const struct record *record)
{
    struct task *task = map_get_pointer(&set->tasks, record->tid);
    if (task && task->process->pid == record->pid)
        revive(task);
}

static bool has_gone(struct task_set *set, struct task *task, uint64_t time)
{
    uint64_t idle = time - MIN(task->last_seen, time);
    /* A file may not tell of every thread, so its processes stay until their main thread goes. */
    if (task->exited)
        return idle > EXIT_GRACE &&
               (task->tid != task->process->pid || task->process->task_count == 1);
    if (set->options->live && idle > IDLE_BEFORE_CHECK) {
        task->last_seen = time;
        if (!procfs_task_exists(task->tid))
            mark_exited(set, task);
    }
    return false;
}

struct error *task_set_sweep(struct task_set *set, uint64_t time)
{
    if (likely(time < set->next_sweep))
        return NULL;
    /* With very many tasks it waits longer, so that its cost for each record stays small. */
    set->next_sweep = time + SWEEP_INTERVAL + set->tasks.count * 20 * MICROSECOND;
    cleanup_vector u32_vector gone = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&set->tasks, &position));)
        if (has_gone(set, map_value_pointer(slot->value), time))
            TRY_ALLOC(vector_push(&gone, (uint32_t)slot->key));
    vector_for_each (tid, &gone) {
        free_task(set, map_get_pointer(&set->tasks, *tid));
        map_remove(&set->tasks, *tid);
    }
    return NULL;
}

struct error *process_jit_module(struct task_set *set, struct process *process, const char *jitdump,
                                 uint32_t *module)
{
    bool is_new = !set->handles.modules.items[process->handle];
    if (unlikely(is_new)) {
        struct module row = {
            .path = profile_intern_string(set->profile, "[jit]"),
            .kind = FRAME_JIT,
            .identity = hash_pair(pack_pair(process->pid, process->generation),
                                  hash_pair(process->start_time, ++set->jit_count)),
            .pid = set->options->live ? procfs_inner_pid(process->pid) : process->pid,
        };
        uint32_t id = profile_intern_module(set->profile, &row);
        TRY(profile_check(set->profile));
        TRY(handles_take(&set->handles, &process->handle));
        set->handles.modules.items[process->handle] = id;
    }
    *module = set->handles.modules.items[process->handle];
    if (is_new || jitdump)
        TRY(symbolizer_add_jit(set->symbolizer, *module, process->pid, jitdump));
    return NULL;
}
