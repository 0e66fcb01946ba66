#include "capture/perf/perf_open.h"

#include "base/os/file.h"
#include "capture/doctor/refusal.h"
#include "capture/target/system.h"
#include "ingest/perf_record.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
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

struct perf_event_attr perf_dummy_attr(void)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.exclude_kernel = 1;
    return attr;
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

bool may_sample_kernel(void)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    return !perf_try(&attr, 0, -1);
}

bool perf_counts_losses(void)
{
    struct perf_event_attr attr = perf_dummy_attr();
    attr.read_format = PERF_READ_LOST;
    return perf_try(&attr, 0, -1) != EINVAL;
}

bool perf_can_inherit_threads_only(void)
{
    struct perf_event_attr attr = perf_dummy_attr();
    attr.inherit = attr.inherit_thread = 1;
    return !perf_try(&attr, 0, -1);
}

/* Until some controller is enabled at the root, perf_event takes every task to be in the root. */
static bool cgroups_lack_controllers(void)
{
    cleanup_buffer struct buffer enabled = {0};
    cleanup(error_destroy_pointer) struct error *error =
        read_file("/sys/fs/cgroup/cgroup.subtree_control", INT_MAX, &enabled);
    bool is_root = access("/sys/fs/cgroup/cgroup.type", F_OK) != 0;
    return !error && is_root && enabled.length <= 1;
}

bool perf_can_sample_cgroups(void)
{
    struct perf_event_attr attr = perf_dummy_attr();
    attr.sample_type |= PERF_SAMPLE_CGROUP;
    cleanup_buffer struct buffer own = {0};
    error_destroy(read_file("/proc/self/cgroup", INT_MAX, &own));
    return !perf_try(&attr, 0, -1) && !strstr(buffer_string(&own), "perf_event:") &&
           !strstr(buffer_string(&own), "perf_event,") && !cgroups_lack_controllers();
}

uint64_t perf_cgroup_fields(void)
{
    if (!perf_can_sample_cgroups())
        return 0;
    /* Some kernels write an exiting task's cgroup one word too far on. The page size makes room. */
    struct perf_event_attr attr = perf_dummy_attr();
    attr.sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE;
    return PERF_SAMPLE_CGROUP | (perf_try(&attr, 0, -1) ? 0 : PERF_SAMPLE_DATA_PAGE_SIZE);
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
        return error_because(
            cause_of_refusal(paranoid > 2 ? CAP_SYS_ADMIN : CAP_PERFMON,
                             needed ? CAUSE_PARANOID_ABOVE_2 : CAUSE_PARANOID_ABOVE_0),
            error_create(ERROR_PERMISSION,
                         "no permission to record%s: kernel.perf_event_paranoid is %lld",
                         wide ? " whole CPUs" : "", paranoid));
    return error_because(
        CAUSE_POLICY,
        error_create(ERROR_PERMISSION, "no permission to record %s with perf_event_open", subject));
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

uint64_t perf_read_format(void)
{
    return PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
           (perf_counts_losses() ? PERF_READ_LOST : 0);
}

void perf_add_reading(int fd, struct perf_reading *sum)
{
    struct perf_reading own = {0};
    if (fd < 0 || read(fd, &own, sizeof(own)) < 0)
        return;
    sum->count += own.count;
    sum->enabled += own.enabled;
    sum->running += own.running;
    sum->lost += own.lost;
}

double perf_scale(const struct perf_reading *before, const struct perf_reading *after)
{
    /* The two times may come from different events, which are read one after the other. */
    const double least = 1.05;
    double scale = (double)(after->enabled - MIN(after->enabled, before->enabled)) /
                   (double)(after->running - before->running);
    return scale > least ? scale : 1;
}

struct error *keep_fd(fd_vector *fds, int fd)
{
    if (vector_push(fds, fd))
        return NULL;
    close(fd);
    return error_no_memory();
}

void close_all(fd_vector *fds)
{
    vector_for_each (fd, fds)
        close_pointer(fd);
    vector_deinit(fds);
}
