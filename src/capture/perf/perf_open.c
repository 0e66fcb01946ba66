#include "capture/perf/perf_open.h"

#include "capture/target/system.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>

struct perf_event_attr perf_attr(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .type = type,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .sample_type =
            PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
        .disabled = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
    for (;;) {
        struct perf_event_attr copy = *attr;
        long fd = syscall(SYS_perf_event_open, &copy, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
        int number = errno;
        if (fd >= 0 || number != EMFILE || !raise_descriptor_limit()) {
            errno = number;
            return (int)fd;
        }
    }
}

int perf_try(const struct perf_event_attr *attr, int pid, int cpu)
{
    cleanup_close int fd = perf_open(attr, pid, cpu, 0);
    return fd < 0 ? errno : 0;
}

bool paranoia_forbids(long long level)
{
    /* Levels above 2 are Debian's and Ubuntu's own, and CAP_PERFMON does not get past them. */
    long long paranoid = kernel_setting("perf_event_paranoid", 2);
    return paranoid > (has_capability(CAP_PERFMON) ? 2 : level) && !has_capability(CAP_SYS_ADMIN);
}

static struct error *permission_refusal(const char *subject, bool wide)
{
    long long paranoid = kernel_setting("perf_event_paranoid", 2),
              needed = wide && !has_capability(CAP_PERFMON) ? 0 : 2;
    if (paranoia_forbids(needed))
        return error_create(ERROR_PERMISSION,
                            "no permission to record%s: kernel.perf_event_paranoid is %lld; use "
                            "sudo, or allow it with `sudo sysctl kernel.perf_event_paranoid=%lld` "
                            "(`wick doctor` shows other ways)",
                            wide ? " whole CPUs" : "", paranoid, needed);
    return error_create(ERROR_PERMISSION,
                        "no permission to record %s: a container's seccomp filter or a security "
                        "module refuses perf_event_open; `wick doctor` shows what to change",
                        subject);
}

struct error *perf_refusal(int number, const char *subject, bool wide)
{
    if (number == EACCES || number == EPERM)
        return permission_refusal(subject, wide);
    if (number == ENOSYS)
        return error_create(ERROR_UNSUPPORTED, "this kernel or sandbox has no perf_event_open, "
                                               "which every back end needs");
    if (number == EMFILE)
        return error_create(ERROR_SYSTEM,
                            "too many open files: recording takes a descriptor for each thread on "
                            "each CPU; raise the limit with `ulimit -n`");
    if (number == ENODEV)
        return error_create(ERROR_SYSTEM,
                            "cannot record %s: a CPU has just gone offline; try again", subject);
    return error_from_errno(number, "cannot record %s: perf_event_open", subject);
}

static struct error *task_refusal(int number, uint32_t tid)
{
    struct task_status status = {.pid = tid};
    read_task_status(tid, &status);
    char subject[128];
    snprintf(subject, sizeof(subject), "process %u (%s)", status.pid, status.name);
    if (number != EACCES || has_capability(CAP_SYS_ADMIN))
        return perf_refusal(number, subject, false);
    return error_create(ERROR_PERMISSION, "no permission to record %s; use sudo", subject);
}

struct error *keep_fd(fd_vector *fds, int fd)
{
    if (vector_push(fds, fd))
        return NULL;
    close(fd);
    return error_no_memory();
}

static struct error *keep_event(int fd, const struct perf_request *request, uint32_t cpu)
{
    TRY(keep_fd(request->fds, fd));
    if (request->rings &&
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_set_fd(request->rings, cpu)) != 0)
        return error_from_errno(errno, "cannot give an event the buffer of CPU %u", cpu);
    return NULL;
}

static struct error *open_on_threads(const u32_vector *tids, const u32_vector *cpus,
                                     const struct perf_request *request)
{
    vector_for_each (tid, tids) {
        /* No CPUs means any, which will do for an event that writes nothing. */
        for (size_t i = 0; i < (cpus ? cpus->count : 1); i++) {
            uint32_t cpu = cpus ? cpus->items[i] : UINT32_MAX;
            int fd = perf_open(&request->attr, (int)*tid, (int)cpu, 0);
            if (fd < 0 && errno == ESRCH)
                break;
            if (fd < 0)
                return task_refusal(errno, *tid);
            TRY(keep_event(fd, request, cpu));
        }
    }
    return NULL;
}

bool perf_is_on_tasks(const struct target *target, enum perf_scope scope)
{
    return scope != ON_CPUS && target_is_tasks(target);
}

const u32_vector *perf_cpus_of(const struct target *target, enum perf_scope scope)
{
    return scope == ON_PROCESSES ? &target->online : &target->cpus;
}

struct error *perf_open_on_tasks(const struct target *target, const struct perf_request *request)
{
    const u32_vector *cpus = perf_cpus_of(target, request->scope);
    struct perf_request own = *request;
    own.attr.inherit = own.scope == ON_PROCESSES || target->follows_children;
    own.attr.enable_on_exec = target->kind == TARGET_COMMAND;
    if (!own.rings && cpus->count == target->online.count)
        cpus = NULL;
    TRY(open_on_threads(&target->threads, cpus, &own));
    return own.scope == ON_TARGET ? NULL : open_on_threads(&target->siblings, cpus, &own);
}

struct error *perf_open_on_cpu(const struct target *target, const struct perf_request *request,
                               uint32_t cpu)
{
    bool by_cgroup = request->scope != ON_CPUS && target->kind == TARGET_CGROUP;
    int fd = perf_open(&request->attr, by_cgroup ? target->cgroup : -1, (int)cpu,
                       by_cgroup ? PERF_FLAG_PID_CGROUP : 0);
    /* The kernel brings that controller into the unified hierarchy along with any other. */
    if (fd < 0 && by_cgroup && target->cgroup_v2 && errno == ENOENT)
        return error_create(ERROR_UNSUPPORTED,
                            "the cgroup %s has no perf_event controller; enable any controller "
                            "(`echo +pids >/sys/fs/cgroup/cgroup.subtree_control`), or, if "
                            "/sys/fs/cgroup/perf_event exists, give a cgroup from there",
                            target->cgroup_path);
    if (fd < 0 && by_cgroup && (errno == ENOENT || errno == EBADF))
        return error_create(ERROR_UNSUPPORTED,
                            "the cgroup %s is not in the hierarchy that has the perf_event "
                            "controller; `grep perf_event /proc/mounts /proc/cgroups` shows it",
                            target->cgroup_path);
    return fd < 0 ? perf_refusal(errno, "whole CPUs", true) : keep_event(fd, request, cpu);
}

void perf_enable(const fd_vector *fds, bool enable)
{
    vector_for_each (fd, fds)
        ioctl(*fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t perf_count(const fd_vector *fds)
{
    uint64_t total = 0, count;
    vector_for_each (fd, fds)
        if (read(*fd, &count, sizeof(count)) == sizeof(count))
            total += count;
    return total;
}

void close_all(fd_vector *fds)
{
    vector_for_each (fd, fds)
        close_pointer(fd);
    vector_deinit(fds);
}
