/* What was lost or thinned, what the probes cost, and the problems that say so. */
#include "base/clock.h"
#include "capture/recording.h"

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
    for_each_source (source, capture)
        for (size_t which = 0; which < METERS_PER_SOURCE; which++)
            if (source_event(capture, source, which))
                update_event(capture, source, which);
    for_each_source (source, capture)
        if (source->cost)
            check_cost(capture, source);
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
