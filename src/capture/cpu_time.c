/* The CPU time that the target really used, and how the samples compare with it. */
#include "base/clock.h"
#include "base/os/file.h"
#include "capture/recording.h"
#include "capture/target/system.h"

#include <limits.h>
#include <math.h>

struct error *open_clocks(struct capture *capture)
{
    bool timed = false;
    for_each_source (source, capture)
        timed |= source->timer || source->cost;
    if (!timed || capture->target.kind == TARGET_SYSTEM)
        return NULL;
    /* A counting clock runs in the kernel too, whatever is excluded. */
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
    attr.exclude_kernel = 1;
    return open_events(capture, (struct perf_request){attr, ON_TARGET, NULL, &capture->clocks},
                       NULL);
}

/* Idle time is measured, while the other columns of /proc/stat are themselves sampled. */
static uint64_t busy_time_of_cpus(const struct capture *capture)
{
    cleanup_buffer struct buffer contents = {0};
    error_destroy(read_file("/proc/stat", INT_MAX, &contents));
    uint64_t busy = 0, tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK), now = capture_now(capture);
    uint32_t cpu;
    uint64_t idle;
    for (const char *rest = buffer_string(&contents); proc_next_cpu(&rest, &cpu, &idle);)
        if (has_number(&capture->target.cpus, cpu))
            busy += now - idle * tick;
    return busy;
}

static uint64_t read_cpu_time(const struct capture *capture)
{
    if (capture->target.kind == TARGET_SYSTEM)
        return busy_time_of_cpus(capture);
    /* The clocks stop before a process is torn down, and the command's own account does not. */
    uint64_t counted = perf_count(&capture->clocks);
    return capture->target.kind == TARGET_COMMAND ? MAX(counted, capture->target.child.cpu_time)
                                                  : counted;
}

void start_cpu_time(struct capture *capture)
{
    capture->cpu_time_before = read_cpu_time(capture);
}

void measure_cpu_time(struct capture *capture)
{
    uint64_t used = read_cpu_time(capture) - capture->cpu_time_before;
    capture->cpu_time = used > INT64_MAX ? 0 : used;
}

static const char *remedy_for_shortfall(const struct capture *capture, const struct event *event)
{
    if (event->lost || event->throttled)
        return "lower the rate with -F";
    if (!capture->sees_kernel)
        return "time in the kernel and very short processes are seen only with privileges: use "
               "sudo, or see `wick doctor`";
    if (!capture->programs)
        return "the perf_event back end misses very short processes: use the eBPF back end";
    return "timers are missed while interrupts are off or a hypervisor has the CPU: try -e cycles, "
           "or a quieter host";
}

void compare_with_cpu_time(struct capture *capture, const struct source *source,
                           struct event *event)
{
    /* /proc/stat counts in hundredths of a second, and knows nothing of CPUs that come and go. */
    bool coarse = capture->target.kind == TARGET_SYSTEM;
    uint64_t slack = coarse ? capture->target.cpus.count * 20 * MILLISECOND : 0;
    bool known = !capture->trigger_time && !(coarse && capture->cpus_changed) &&
                 capture->cpu_time > 10 * slack;
    event->cpu_time = known ? capture->cpu_time : 0;
    event->sampled_time = source->sampled_time;
    double real = (double)event->cpu_time, sampled = (double)event->sampled_time;
    double chance = 3 * sqrt(real * (double)event->period) + 10 * (double)MILLISECOND;
    /* A problem of its own names that cause. */
    bool falls_short = !(capture->detached && !capture->programs) && sampled < 0.9 * real - chance;
    set_problem(capture, source, "coverage",
                falls_short ? remedy_for_shortfall(capture, event) : NULL,
                "the samples account for %s of the %s of CPU time that was used",
                format_share(sampled, real).text, format_duration(real).text);
}
