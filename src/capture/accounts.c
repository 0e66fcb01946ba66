#include "capture/accounts.h"

#include "capture/doctor/refusal.h"
#include "capture/target/system.h"
#include "ingest/overload.h"

#include <math.h>

/* A timer's rows are counted as samples, so each lost one gets a row, spread over the time since.
 */
static void add_lost_weight(struct accounts *accounts, struct collector *collector, size_t which,
                            const struct kernel_counts *counts)
{
    struct account *account = &collector->accounts[which];
    struct recording *recording = accounts->recording;
    if (counts->lost_weight <= account->lost_weight)
        return;
    uint64_t rows = collector->paced ? MAX(counts->lost - account->lost_rows, 1) : 1;
    uint64_t span = recording->time - MAX(accounts->latest.time, recording->profile->start_time);
    struct sample row = {.stack = lost_stack(recording->profile), .cpu = CPU_UNKNOWN};
    for (uint64_t left = rows; left; left--) {
        row.time = recording->time - span / rows * (left - 1);
        row.weight = (counts->lost_weight - account->lost_weight) / left;
        profile_add_sample(recording->profile, account->event, &row);
        account->lost_weight += row.weight;
    }
    account->lost_rows = counts->lost;
}

/* What thinning was still carrying at the end goes where the last row went. */
static void add_remainder(struct collector *collector, size_t which, uint64_t offered)
{
    const struct account *account = &collector->accounts[which];
    uint64_t known = account->weight + account->lost_weight + account->withdrawn;
    if (offered <= known || !account->weight)
        return;
    collector_add_row(collector, which,
                      (struct sample){collector->recording->time, offered - known,
                                      collector->handles.stacks.items[account->last],
                                      collector->handles.threads.items[account->last], CPU_UNKNOWN,
                                      collector->handles.labels.items[account->last]});
}

struct error *accounts_read(struct accounts *accounts)
{
    struct recording *recording = accounts->recording;
    struct backend *backend = accounts->backend;
    TRY(backend->type->update(backend, &accounts->latest.totals));
    for_each_collector (collector, accounts->collectors) {
        struct collector_counters *counters = &accounts->latest.collectors[collector->index];
        counters->sampled_time = collector->sampled_time;
        counters->slow_ticks = collector->slow_ticks;
        counters->measured_time = collector->measured_time;
        counters->sites_checked = collector->sites_checked;
        counters->sites_wrong = collector->sites_wrong;
        for (size_t which = 0; which < EVENTS_PER_COLLECTOR; which++) {
            if (which && !collector_event(collector, which))
                continue;
            bool counted = collector->accounts[which].counted_in_kernel;
            struct kernel_counts *counts = &counters->events[which];
            *counts = backend->type->count(backend, collector, counted ? which : 0);
            /* A type that keeps state knows better what a lost message was worth. */
            if (collector_event(collector, which) && (counted || !collector->type->handle))
                add_lost_weight(accounts, collector, which, counts);
            if (counted && recording->finished && !recording->trigger_time)
                add_remainder(collector, which, counts->offered);
        }
    }
    accounts->latest.time = recording->time;
    return NULL;
}

/* How much a member of struct counters has grown in the interval. */
#define GROWTH(accounts, member)                                                                   \
    ((accounts)->latest.member - MIN((accounts)->latest.member, (accounts)->interval_start.member))

static void report_thinning(struct accounts *accounts, struct collector *collector)
{
    enum { TOLERATED_ODDS = 50 };
    size_t index = collector->index;
    bool estimated = GROWTH(accounts, collectors[index].sites_wrong) >
                     GROWTH(accounts, collectors[index].sites_checked) / TOLERATED_ODDS;
    bool any = estimated;
    for (size_t which = 0; which < EVENTS_PER_COLLECTOR; which++) {
        struct event *event = collector_event(collector, which);
        bool thinned = estimated || GROWTH(accounts, collectors[index].events[which].thinned);
        any |= thinned;
        if (event && collector->accounts[which].exact)
            event->flags = (event->flags & ~(unsigned)EVENT_EXACT) | (thinned ? 0 : EVENT_EXACT);
    }
    set_problem(accounts->recording, PROBLEM_THINNED, collector->name,
                any ? "record a shorter or quieter stretch for exact shares" : NULL,
                "%s came too fast to take every stack: the total is right, and its split between "
                "stacks is sampled",
                collector->name);
}

static void report_cost(struct accounts *accounts, struct collector *collector)
{
    /* Badly: by a quarter or more, and by enough of the time that passed to be noticed. */
    enum { FEWEST_HITS = 20000, PART_OF_CPU_TIME = 5, PART_OF_ELAPSED = 50 };
    struct recording *recording = accounts->recording;
    uint64_t hits = GROWTH(accounts, collectors[collector->index].events[0].traps);
    uint64_t cost = hits * collector->cost, cpu_time = GROWTH(accounts, totals.cpu_time);
    uint64_t elapsed = GROWTH(accounts, time);
    bool slow = hits >= FEWEST_HITS && cpu_time && cost > cpu_time / PART_OF_CPU_TIME &&
                cost > elapsed / PART_OF_ELAPSED;
    set_problem(recording, "slow", collector->name,
                slow ? "trust its counts, but record CPU time in a run of its own, or probe "
                       "something rarer"
                     : NULL,
                "%s slows the target badly: it fired %s times in %s of CPU time", collector->name,
                format_count(hits).text, format_duration((double)cpu_time).text);
    /* A short recording's summary says it soon enough. */
    bool *warned = &accounts->warned_of_cost[collector->index];
    if (!slow || *warned || recording->finished || elapsed < 2 * SECOND)
        return;
    reporter_notice(recording->options->reporter,
                    "%s fires so often that it slows the target badly", collector->name);
    *warned = true;
}

static const char *what_is_unseen(const struct accounts *accounts, const struct event *event)
{
    if (event->lost || event->throttled || accounts->backend->type->runs_programs)
        return "";
    return accounts->recording->sees_kernel
               ? ": the perf_event back end misses very short processes"
               : ": time in the kernel and very short processes are seen only with privileges";
}

/* Under a limit of one sample for each scheduler tick, the kernel holds any rate back. */
static const char *remedy_for_throttling(const struct event *event)
{
    enum { MOST_TICKS_PER_SECOND = 1000 };
    if (kernel_setting("perf_event_max_sample_rate", HIGHEST_FREQUENCY) <= MOST_TICKS_PER_SECOND)
        return "as root, run `sysctl kernel.perf_event_max_sample_rate=100000`";
    return remedy_for(cause_of_haste(event) ?: CAUSE_HIGH_RATE);
}

static const char *remedy_for_shortfall(const struct accounts *accounts, const struct event *event)
{
    if (event->lost)
        return remedy_for_overload(accounts->recording->profile);
    if (event->throttled)
        return remedy_for_throttling(event);
    if (!accounts->recording->sees_kernel)
        return remedy_for(cause_of_refusal(CAP_PERFMON, CAUSE_NOT_ROOT));
    if (!accounts->backend->type->runs_programs)
        return remedy_for(CAUSE_NO_BPF);
    return remedy_for(CAUSE_NO_TICKS);
}

static void report_coverage(struct accounts *accounts, struct collector *collector)
{
    struct recording *recording = accounts->recording;
    struct event *event = collector_event(collector, 0);
    uint64_t since = accounts->interval_start.time, cpu_time = GROWTH(accounts, totals.cpu_time);
    /* /proc/stat counts in hundredths of a second, and knows nothing of CPUs that come and go. */
    bool coarse = recording->target.kind == TARGET_SYSTEM;
    uint64_t slack = coarse ? recording->target.cpus.count * 20 * MILLISECOND : 0;
    bool known = !recording->trigger_time && cpu_time > 10 * slack &&
                 !(coarse && has_incident(recording, INCIDENT_CPU, since));
    event->cpu_time = known ? cpu_time : 0;
    event->sampled_time = GROWTH(accounts, collectors[collector->index].sampled_time);
    double real = (double)event->cpu_time, sampled = (double)event->sampled_time;
    double chance = 3 * sqrt(real * (double)event->period) + 10 * (double)MILLISECOND;
    /* A problem of its own names that cause. */
    bool falls_short =
        sampled < 0.9 * real - chance && !has_incident(recording, INCIDENT_DETACHED, since);
    set_problem(recording, "coverage", collector->name,
                falls_short ? remedy_for_shortfall(accounts, event) : NULL,
                "the samples account for %s of the %s of CPU time that was used%s",
                format_share(sampled, real).text, format_duration(real).text,
                what_is_unseen(accounts, event));
}

/* The time that a sample takes is the thread's own, by every clock. */
static void report_slow_ticks(struct accounts *accounts, struct collector *collector)
{
    enum { FEWEST = 25, PART_OF_ALL = 50 };
    uint64_t slow = GROWTH(accounts, collectors[collector->index].slow_ticks);
    uint64_t all = GROWTH(accounts, collectors[collector->index].sampled_time) /
                   MAX(collector->attr.sample_period, 1);
    set_problem(accounts->recording, "slow ticks", collector->name,
                slow >= FEWEST && slow > all / PART_OF_ALL ? remedy_for(CAUSE_HIGH_RATE) : NULL,
                "%s samples of %s took more than a third of the time between samples, so the "
                "deepest stacks look slower than they are",
                format_count(slow).text, collector->name);
}

static void report_losses(struct accounts *accounts, struct collector *collector)
{
    uint64_t lost = 0, throttled = 0;
    for (size_t which = 0; which < EVENTS_PER_COLLECTOR; which++) {
        struct event *event = collector_event(collector, which);
        if (!event)
            continue;
        event->lost = GROWTH(accounts, collectors[collector->index].events[which].lost);
        event->throttled = GROWTH(accounts, collectors[collector->index].events[which].throttled);
        lost = MAX(lost, event->lost);
        throttled = MAX(throttled, event->throttled);
    }
    set_problem(accounts->recording, "lost", collector->name,
                lost ? remedy_for_overload(accounts->recording->profile) : NULL,
                "%s samples of %s were lost, because they came faster than wick read them",
                format_count(lost).text, collector->name);
    set_problem(
        accounts->recording, "throttled", collector->name,
        throttled ? remedy_for_throttling(collector_event(collector, 0)) : NULL,
        "the kernel held the sampling of %s back %s times (kernel.perf_event_max_sample_rate)",
        collector->name, format_count(throttled).text);
}

static void report_totals(struct accounts *accounts)
{
    const struct {
        uint64_t count;
        const char *key, *what, *fix;
    } rows[] = {
        {GROWTH(accounts, totals.lost_task_records), "lost tasks",
         "records of tasks and their mappings were lost, so some stacks may be cut",
         has_capability(CAP_IPC_LOCK) ? "give wick more CPU time"
                                      : "give wick more CPU time, or raise `ulimit -l`"},
        {GROWTH(accounts, totals.foreign_samples), "foreign",
         "samples are of 32-bit code or of tasks outside wick's pid namespace, and have no user "
         "stack",
         "build for 64 bits; in a container, share the host's pids (`docker run --pid=host`)"},
        {GROWTH(accounts, totals.unfollowed_tasks), "unfollowed",
         "tasks may be missing, since the kernel had no memory to follow them", "free some memory"},
        {GROWTH(accounts, totals.lost_arguments), "lost arguments",
         "programs lack their labels, since their arguments were lost",
         remedy_for_overload(accounts->recording->profile)},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        set_problem(accounts->recording, rows[i].key, NULL, rows[i].count ? rows[i].fix : NULL,
                    "%s %s", format_count(rows[i].count).text, rows[i].what);
}

void accounts_report(struct accounts *accounts)
{
    report_incidents(accounts->recording, accounts->interval_start.time);
    for_each_collector (collector, accounts->collectors) {
        report_thinning(accounts, collector);
        report_losses(accounts, collector);
        if (collector->timer && !collector->type->handle)
            report_coverage(accounts, collector);
        if (collector->timer)
            report_slow_ticks(accounts, collector);
        if (collector->measured_time && collector_event(collector, 0))
            collector_event(collector, 0)->cpu_time =
                GROWTH(accounts, collectors[collector->index].measured_time);
        if (collector->cost)
            report_cost(accounts, collector);
    }
    report_totals(accounts);
}
