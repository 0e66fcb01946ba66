#include "capture/target/target.h"

#include "base/os/file.h"
#include "capture/doctor/refusal.h"
#include "capture/target/family.h"
#include "capture/target/system.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/vfs.h>

bool is_own_thread_name(const char *name)
{
    /* A program that links libwick may have such a name itself, and its threads inherit it. */
    return starts_with(name, "wick-") && !starts_with(program_invocation_short_name, name);
}

static struct error *choose_kind(struct target *target)
{
    const struct capture_options *options = target->options;
    bool running = options->pids.count || options->tids.count;
    if (running + options->all + !!options->cgroup + options->self > 1)
        return error_because(CAUSE_SEVERAL_TARGETS,
                             error_create(ERROR_USAGE, "there are several kinds of target"));
    if (options->command && !options->command[0])
        return error_create(ERROR_USAGE, "the command is empty");
    if (running)
        target->kind = TARGET_RUNNING;
    else if (options->self)
        target->kind = TARGET_SELF;
    else if (options->cgroup)
        target->kind = TARGET_CGROUP;
    else if (options->all || options->cpus.count)
        target->kind = TARGET_SYSTEM;
    else if (!options->command)
        return error_because(CAUSE_NO_TARGET, error_create(ERROR_USAGE, "nothing to record"));
    target->follows_threads = options->pids.count || !options->tids.count;
    target->follows_children = target->follows_threads && !(running && options->no_children);
    return NULL;
}

static struct error *choose_cpus(struct target *target)
{
    const u32_vector *chosen = &target->options->cpus;
    TRY(list_online_cpus(&target->online));
    vector_for_each (cpu, chosen)
        if (!has_number(&target->online, *cpu))
            return error_create(ERROR_FAILED,
                                "CPU %u is offline or does not exist; /sys/devices/system/cpu/"
                                "online lists those that can be recorded",
                                *cpu);
    vector_for_each (cpu, &target->online)
        if (!chosen->count || has_number(chosen, *cpu))
            TRY_ALLOC(vector_push(&target->cpus, *cpu));
    return NULL;
}

/* CAP_PERFMON lets any process be sampled, but without its mappings no stack could be unwound. */
static struct error *check_readable(const struct task_status *status)
{
    if (!mappings_are_hidden(status->pid))
        return NULL;
    return error_because(
        cause_of_refusal(CAP_SYS_PTRACE, CAUSE_NO_PTRACE),
        error_create(ERROR_PERMISSION, "no permission to record process %u (%s): %s", status->pid,
                     status->name,
                     status->uid != geteuid() ? "it belongs to another user"
                                              : "it has privileges, or forbids tracing"));
}

static struct error *check_running(struct target *target)
{
    struct task_status status;
    vector_for_each (pid, &target->options->pids) {
        if (!read_task_status(*pid, &status))
            return error_create(ERROR_FAILED, "no process has the pid %u; it may have exited",
                                *pid);
        if (status.pid != *pid)
            return error_because(
                CAUSE_THREAD_AS_PROCESS,
                error_create(ERROR_FAILED, "%u is a thread of process %u", *pid, status.pid));
        if (process_has_exited(&status))
            return error_create(ERROR_FAILED, "process %u (%s) has exited", *pid, status.name);
        TRY(check_readable(&status));
        TRY_ALLOC(vector_push(&target->pidfds, -1));
        *vector_last(&target->pidfds) = open_pidfd((pid_t)*pid);
    }
    vector_for_each (tid, &target->options->tids) {
        if (!read_task_status(*tid, &status) || task_is_dead(&status))
            return error_create(ERROR_FAILED, "no thread has the id %u; it may have exited", *tid);
        TRY(check_readable(&status));
    }
    return NULL;
}

/* The path as it stands, or as /proc/PID/cgroup prints it. */
static struct error *open_cgroup(struct target *target)
{
    static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                        "/sys/fs/cgroup/perf_event/"};
    const char *given = target->options->cgroup;
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
        cleanup_free char *path = string_printf("%s%s", roots[i], given + (i && given[0] == '/'));
        TRY_ALLOC(path);
        cleanup_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        struct statfs system;
        if (fd < 0 || fstatfs(fd, &system) != 0 ||
            (system.f_type != CGROUP2_SUPER_MAGIC && system.f_type != CGROUP_SUPER_MAGIC))
            continue;
        target->cgroup = take_fd(&fd);
        target->cgroup_path = TAKE(path);
        target->cgroup_v2 = system.f_type == CGROUP2_SUPER_MAGIC;
        return NULL;
    }
    return error_create(ERROR_FAILED,
                        "%s is not a cgroup; give a folder under /sys/fs/cgroup, or the path that "
                        "/proc/PID/cgroup shows",
                        given);
}

struct error *target_init(struct target *target, const struct capture_options *options)
{
    *target = (struct target){.options = options, .child = NO_CHILD, .cgroup = -1};
    TRY(choose_kind(target));
    if (target->kind != TARGET_COMMAND && !proc_is_ours())
        return error_create(
            ERROR_UNSUPPORTED,
            "running processes are found through /proc, which is missing or belongs "
            "to another pid namespace; mount this one's: `mount -t proc proc /proc`");
    TRY(choose_cpus(target));
    if (options->command)
        TRY(child_fork(options, &target->child));
    if (target->kind == TARGET_CGROUP)
        TRY(open_cgroup(target));
    return check_running(target);
}

void target_deinit(struct target *target)
{
    child_deinit(&target->child);
    vector_for_each (fd, &target->pidfds)
        close_pointer(fd);
    vector_deinit(&target->pidfds);
    vector_deinit(&target->online);
    vector_deinit(&target->cpus);
    vector_deinit(&target->processes);
    vector_deinit(&target->threads);
    vector_deinit(&target->siblings);
    close_pointer(&target->cgroup);
    free(target->cgroup_path);
}

/* A cgroup may be removed at any time, which takes no member with it. */
static bool is_removal(int number)
{
    return number == ENOENT || number == ENODEV;
}

static struct error *add_cgroup_members(const char *path, u32_vector *ids, bool *whole)
{
    cleanup_buffer struct buffer list = {0};
    cleanup(error_destroy_pointer) struct error *error = read_file(path, SIZE_MAX, &list);
    *whole &= !error || is_removal(error->number);
    uint32_t id;
    for (const char *rest = buffer_string(&list); proc_next_pid(&rest, &id);)
        TRY_ALLOC(vector_push(ids, id));
    return NULL;
}

/* Appends what the files called NAME list, in the cgroup and below it. */
static struct error *list_cgroup(const struct target *target, const char *name, u32_vector *ids,
                                 bool *whole)
{
    /* By its descriptor, since it may be renamed. */
    struct descriptor_path root = descriptor_path(target->cgroup);
    FTS *walk = fts_open((char *[]){root.text, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return error_from_errno(errno, "cannot list %s", target->cgroup_path);
    struct error *error = NULL;
    *whole = true;
    for (FTSENT *entry; !error && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            *whole &= is_removal(entry->fts_errno);
        else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP &&
                 string_equal(entry->fts_name, name))
            error = add_cgroup_members(entry->fts_path, ids, whole);
    }
    fts_close(walk);
    return error;
}

static struct error *list_cgroup_threads(const struct target *target, u32_vector *tids, bool *whole)
{
    return list_cgroup(target, target->cgroup_v2 ? "cgroup.threads" : "tasks", tids, whole);
}

static struct error *list_cgroup_processes(struct target *target)
{
    bool whole = false;
    TRY(list_cgroup(target, "cgroup.procs", &target->processes, &whole));
    if (whole)
        return NULL;
    /* A threaded cgroup lists only its threads. */
    cleanup_vector u32_vector tids = {0};
    TRY(list_cgroup_threads(target, &tids, &whole));
    vector_for_each (tid, &tids) {
        struct task_status status;
        if (read_task_status(*tid, &status) && !has_number(&target->processes, status.pid))
            TRY_ALLOC(vector_push(&target->processes, status.pid));
    }
    return NULL;
}

static struct error *list_self(struct target *target)
{
    cleanup_vector u32_vector tids = {0};
    TRY_ALLOC(vector_push(&target->processes, (uint32_t)getpid()));
    TRY(list_threads((uint32_t)getpid(), &tids));
    vector_for_each (tid, &tids) {
        struct task_status status;
        if (read_task_status(*tid, &status) && !is_own_thread_name(status.name))
            TRY_ALLOC(vector_push(&target->threads, *tid));
    }
    return NULL;
}

static struct error *list_running(struct target *target)
{
    const struct capture_options *options = target->options;
    vector_for_each (pid, &options->pids)
        TRY_ALLOC(has_number(&target->processes, *pid) || vector_push(&target->processes, *pid));
    TRY(list_family(&target->processes, target->follows_children, &(struct map){0},
                    &target->threads));
    target->whole_processes = target->processes.count;
    vector_for_each (tid, &options->tids) {
        struct task_status status;
        if (!read_task_status(*tid, &status) || has_number(&target->processes, status.pid))
            continue;
        cleanup_vector u32_vector all = {0};
        TRY_ALLOC(vector_push(&target->processes, status.pid));
        TRY(list_threads(status.pid, &all));
        vector_for_each (each, &all) {
            u32_vector *list =
                has_number(&options->tids, *each) ? &target->threads : &target->siblings;
            TRY_ALLOC(vector_push(list, *each));
        }
    }
    return NULL;
}

struct error *target_list(struct target *target)
{
    target->processes.count = target->threads.count = target->siblings.count = 0;
    switch (target->kind) {
    case TARGET_COMMAND:
        TRY_ALLOC(vector_push(&target->threads, (uint32_t)target->child.pid));
        return NULL;
    case TARGET_RUNNING:
        return list_running(target);
    case TARGET_SELF:
        return list_self(target);
    case TARGET_CGROUP:
        TRY(list_cgroup_processes(target));
        target->whole_processes = target->processes.count;
        return NULL;
    default:
        return list_numbers("/proc", &target->processes);
    }
}

struct error *target_list_threads(const struct target *target, u32_vector *tids, bool *whole)
{
    *whole = true;
    if (target->kind == TARGET_CGROUP)
        return list_cgroup_threads(target, tids, whole);
    vector_for_each (tid, &target->threads)
        TRY_ALLOC(vector_push(tids, *tid));
    cleanup_vector u32_vector pids = {0};
    if (target->kind == TARGET_SYSTEM)
        TRY(list_numbers("/proc", &pids));
    vector_for_each (pid, &pids)
        TRY(list_threads(*pid, tids));
    return NULL;
}

bool target_names(const struct target *target, uint32_t pid, uint32_t tid)
{
    return target->kind != TARGET_RUNNING || has_number(&target->options->pids, pid) ||
           has_number(&target->options->tids, tid);
}

bool target_may_hold(const struct target *target, uint32_t pid)
{
    return target->follows_children || has_number(&target->processes, pid);
}

static bool task_runs(uint32_t tid)
{
    struct task_status status;
    return read_task_status(tid, &status) && !task_is_dead(&status);
}

bool target_has_ended(struct target *target)
{
    const struct capture_options *options = target->options;
    if (target->child.pid && child_wait(&target->child, 0))
        return true;
    if (target->kind == TARGET_CGROUP)
        return faccessat(target->cgroup, "cgroup.procs", F_OK, 0) != 0;
    if (target->kind != TARGET_RUNNING)
        return false;
    for (size_t i = 0; i < options->pids.count; i++) {
        struct pollfd process = {target->pidfds.items[i], POLLIN, 0};
        if (process.fd < 0 ? task_runs(options->pids.items[i]) : poll(&process, 1, 0) <= 0)
            return false;
    }
    vector_for_each (tid, &options->tids)
        if (task_runs(*tid))
            return false;
    return true;
}

static void describe_list(struct buffer *text, const char *what, const u32_vector *numbers)
{
    for (size_t i = 0; i < numbers->count; i++) {
        if (i == 0)
            buffer_printf(text, "%s%s ", text->length ? ", " : "", what);
        buffer_printf(text, "%s%u", i ? "," : "", numbers->items[i]);
    }
}

void target_describe(const struct target *target, struct buffer *text)
{
    const struct capture_options *options = target->options;
    struct task_status status;
    if (target->kind == TARGET_COMMAND)
        buffer_append_string(text, options->command[0]);
    else if (target->kind == TARGET_SELF)
        buffer_append_string(text, program_invocation_short_name);
    else if (target->kind == TARGET_CGROUP)
        buffer_printf(text, "cgroup %s", options->cgroup);
    else if (target->kind == TARGET_SYSTEM)
        buffer_append_string(text, "the whole system");
    describe_list(text, "pid", &options->pids);
    if (options->pids.count == 1 && read_task_status(options->pids.items[0], &status))
        buffer_printf(text, " (%s)", status.name);
    describe_list(text, "thread", &options->tids);
    describe_list(text, "CPU", &options->cpus);
}
