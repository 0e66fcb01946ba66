/* What was lost, and how the samples compare with the CPU time that was really used. */
#include "base/clock.h"
#include "base/file.h"
#include "capture/recording.h"
#include "capture/system.h"

#include <limits.h>
#include <math.h>

void set_problem(struct capture *capture, const struct source *source, const char *key,
                 const char *fix, const char *format, ...)
{
    cleanup_buffer struct buffer what = {0}, full_key = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&what, format, arguments);
    va_end(arguments);
    buffer_printf(&full_key, "%s %s", key, source ? source->name : "capture");
    profile_set_problem(capture->profile, buffer_string(&full_key),
                        fix ? buffer_string(&what) : NULL, fix);
}

struct error *open_clocks(struct capture *capture)
{
    bool timed = false;
    for (size_t i = 0; i < capture->source_count; i++)
        timed |= capture->sources[i].timer || capture->sources[i].cost;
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

uint64_t read_cpu_time(struct capture *capture)
{
    if (capture->target.kind == TARGET_SYSTEM)
        return busy_time_of_cpus(capture);
    /* The clocks stop before a process is torn down, and the command's own account does not. */
    uint64_t counted = perf_count(&capture->clocks);
    return capture->target.kind == TARGET_COMMAND ? MAX(counted, capture->target.child.cpu_time)
                                                  : counted;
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

static void compare_with_cpu_time(struct capture *capture, const struct source *source,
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

/* Gives the weight of lost samples a frame, and at the end places what thinning had carried on. */
static void settle(struct capture *capture, struct source *source, size_t which,
                   const struct meter *meter)
{
    struct tally *tally = &source->tallies[which];
    struct profile *profile = capture->profile;
    if (meter->lost_weight > tally->placed_as_lost) {
        struct sample lost = {capture->time, meter->lost_weight - tally->placed_as_lost,
                              lost_stack(profile), 0, CPU_UNKNOWN};
        profile_add_sample(profile, tally->event, &lost);
        tally->placed_as_lost = meter->lost_weight;
    }
    uint64_t known = tally->placed + tally->placed_as_lost + tally->withdrawn;
    if (capture->finished && !capture->trigger_time && meter->offered > known && tally->placed) {
        size_t last = source->index * METERS_PER_SOURCE + which;
        struct sample rest = {capture->time, meter->offered - known,
                              capture->last_stacks.items[last], capture->last_threads.items[last],
                              CPU_UNKNOWN};
        source_add_row(capture, source, which, rest);
    }
}

static void check_shares(struct capture *capture, struct source *source, struct event *event,
                         const struct meter *meter)
{
    enum { TOLERATED_ODDS = 50 };
    const struct site_checks *checks = &source->site_checks;
    if (!meter->thinned && checks->failed <= checks->made / TOLERATED_ODDS)
        return;
    event->flags &= ~(unsigned)EVENT_EXACT;
    set_problem(capture, source, PROBLEM_THINNED,
                "record a shorter or quieter stretch for exact shares",
                "%s came too fast to take every stack: the total is right, and its split between "
                "stacks is sampled",
                source->name);
}

static void check_cost(struct capture *capture, struct source *source)
{
    /* Badly: by a quarter or more, and by enough of the time that passed to be noticed. */
    enum { FEWEST_HITS = 20000, PART_OF_CPU_TIME = 5, PART_OF_ELAPSED = 50 };
    uint64_t hits = capture->programs
                        ? programs_read_meter(capture->programs, source->index, 1).hits
                        : source->tallies[0].placed;
    uint64_t cost = hits * source->cost, elapsed = capture->time - capture->profile->start_time;
    bool slow = hits >= FEWEST_HITS && capture->cpu_time &&
                cost > capture->cpu_time / PART_OF_CPU_TIME && cost > elapsed / PART_OF_ELAPSED;
    source->slows_target |= slow;
    if (!source->slows_target)
        return;
    set_problem(capture, source, "slow",
                "trust its counts, but record CPU time in a run of its own, or "
                "probe something rarer",
                "%s slows the target badly: it fired %s times in %s of CPU time", source->name,
                format_count(hits).text, format_duration((double)capture->cpu_time).text);
    /* A short recording's summary says it soon enough. */
    if (source->warned_of_cost || capture->finished || elapsed < 2 * SECOND)
        return;
    reporter_notice(capture->options->reporter, "%s fires so often that it slows the target badly",
                    source->name);
    source->warned_of_cost = true;
}

static void update_event(struct capture *capture, struct source *source, size_t which)
{
    struct event *event = source_event(capture, source, which);
    event->lost = source->lost;
    event->throttled = source->throttled;
    if (capture->programs) {
        bool metered = source->tallies[which].metered;
        struct meter meter =
            programs_read_meter(capture->programs, source->index, metered ? which : 0);
        event->lost += meter.lost;
        if (metered)
            settle(capture, source, which, &meter);
        check_shares(capture, source, event, &meter);
    }
    if (source->timer && !source->type->shared)
        compare_with_cpu_time(capture, source, event);
    if (event->lost)
        set_problem(capture, source, "lost",
                    capture->programs
                        ? "lower the rate with -F or -c, or give wick more CPU time"
                        : "lower the rate with -F or -c, or allow larger buffers with "
                          "`ulimit -l`",
                    "%s samples of %s were lost, because they came faster than wick read them",
                    format_count(event->lost).text, source->name);
    if (event->throttled)
        set_problem(capture, source, "throttled",
                    "lower the rate with -F, or raise kernel.perf_event_max_sample_rate",
                    "the kernel held the sampling of %s back %s times", source->name,
                    format_count(event->throttled).text);
}

void update_accounts(struct capture *capture)
{
    for (size_t i = 0; i < capture->source_count; i++)
        for (size_t which = 0; which < METERS_PER_SOURCE; which++)
            if (source_event(capture, &capture->sources[i], which))
                update_event(capture, &capture->sources[i], which);
    for (size_t i = 0; i < capture->source_count; i++)
        if (capture->sources[i].cost)
            check_cost(capture, &capture->sources[i]);
    if (capture->lost_task_records)
        set_problem(capture, NULL, "lost tasks", "give wick more CPU time, or raise `ulimit -l`",
                    "%s records of tasks and their mappings were lost, so some stacks may be cut",
                    format_count(capture->lost_task_records).text);
    if (capture->foreign_samples)
        set_problem(capture, NULL, "foreign",
                    "build for 64 bits; in a container, share the host's pids (--pid=host)",
                    "%s samples are of 32-bit code or of tasks outside wick's pid namespace, and "
                    "have no user stack",
                    format_count(capture->foreign_samples).text);
    struct losses losses =
        capture->programs ? programs_losses(capture->programs) : (struct losses){0};
    if (losses.tasks)
        set_problem(capture, NULL, "unfollowed", "free some memory",
                    "the kernel had no memory to follow a task %s times, so some are missing",
                    format_count(losses.tasks).text);
    if (losses.arguments)
        set_problem(capture, NULL, "lost arguments",
                    "lower the rate with -F or -c, or give wick more CPU time",
                    "the arguments of %s programs were lost, so they lack their labels",
                    format_count(losses.arguments).text);
}
