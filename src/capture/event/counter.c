/* cpu, and perf's software and hardware events. */
#include "base/clock.h"
#include "base/text.h"
#include "capture/backend.h"
#include "capture/doctor/refusal.h"
#include "capture/event/counters.h"
#include "capture/event/registry.h"
#include "capture/perf/perf_open.h"

#include <errno.h>

struct counter {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
};

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define CACHE(cache, operation, result)                                                            \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |    \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct counter counters[] = {
    {"cpu-clock", "cpu", SOFTWARE(CPU_CLOCK)},
    {"task-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"L1-dcache-loads", NULL, CACHE(L1D, READ, ACCESS)},
    {"L1-dcache-load-misses", NULL, CACHE(L1D, READ, MISS)},
    {"L1-dcache-stores", NULL, CACHE(L1D, WRITE, ACCESS)},
    {"L1-icache-load-misses", NULL, CACHE(L1I, READ, MISS)},
    {"LLC-loads", NULL, CACHE(LL, READ, ACCESS)},
    {"LLC-load-misses", NULL, CACHE(LL, READ, MISS)},
    {"LLC-stores", NULL, CACHE(LL, WRITE, ACCESS)},
    {"LLC-store-misses", NULL, CACHE(LL, WRITE, MISS)},
    {"dTLB-loads", NULL, CACHE(DTLB, READ, ACCESS)},
    {"dTLB-load-misses", NULL, CACHE(DTLB, READ, MISS)},
    {"dTLB-store-misses", NULL, CACHE(DTLB, WRITE, MISS)},
    {"iTLB-load-misses", NULL, CACHE(ITLB, READ, MISS)},
};

static const struct counter *find_counter(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
        if (string_equal(name, counters[i].name) ||
            string_equal(name, counters[i].alias ?: counters[i].name))
            return &counters[i];
    return NULL;
}

/* 0, or why it can't be sampled. */
static int try_counter(const struct counter *counter)
{
    struct perf_event_attr attr = perf_attr(counter->type, counter->config);
    attr.exclude_kernel = 1;
    attr.sample_period = SECOND;
    return perf_try(&attr, 0, -1);
}

void append_available_counters(struct buffer *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
        if (counters[i].type == PERF_TYPE_SOFTWARE || !try_counter(&counters[i]))
            buffer_printf(text, "%s%s", i ? ", " : "", counters[i].name);
}

bool has_hardware_counters(void)
{
    return !try_counter(find_counter("cycles"));
}

const char *nearest_counter(const char *name)
{
    const char *nearest = counters[0].name;
    for (size_t i = 1; i < ARRAY_SIZE(counters); i++)
        if (text_distance(name, counters[i].name) < text_distance(name, nearest))
            nearest = counters[i].name;
    return nearest;
}

static bool matches(const char *name)
{
    return find_counter(name) != NULL;
}

static struct error *check_hardware(const struct counter *counter)
{
    int number = try_counter(counter);
    if (number != ENOENT && number != EOPNOTSUPP && number != EINVAL && number != ENODEV)
        return NULL;
    cleanup_buffer struct buffer available = {0};
    append_available_counters(&available);
    return error_create(ERROR_UNSUPPORTED,
                        "this machine can't sample %s (virtual machines often lack hardware "
                        "counters); it has cpu, %s",
                        counter->name, buffer_string(&available));
}

static struct error *add_timer(struct collector *collector)
{
    TRY(collector_use_timer(collector));
    TRY(collector_add_event(collector, 0, collector->name, UNIT_NANOSECONDS, EVENT_HAS_CPU));
    struct event *event = collector_event(collector, 0);
    event->period = collector->attr.sample_period;
    event->frequency = (uint32_t)((SECOND + event->period / 2) / event->period);
    return NULL;
}

static void sample_by_frequency(struct collector *collector)
{
    collector->attr.freq = 1;
    collector->attr.sample_freq = collector->recording->frequency;
    struct event *event = collector_event(collector, 0);
    event->frequency = collector->recording->frequency;
    event->period = 0;
    event->flags &= ~(unsigned)EVENT_EXACT;
}

static struct error *add(struct collector *collector, const char *name)
{
    const struct capture_options *options = collector->recording->options;
    const struct counter *counter = find_counter(name);
    bool software = counter->type == PERF_TYPE_SOFTWARE;
    if (software && counter->config == PERF_COUNT_SW_CPU_CLOCK)
        return add_timer(collector);
    collector->attr = perf_attr(counter->type, counter->config);
    if (software && (collector->trigger || options->period || !options->frequency))
        return collector_use_hits(collector, "on_counter");
    if (!software)
        TRY(check_hardware(counter));
    TRY(collector_add_event(collector, 0, name, UNIT_EVENTS, EVENT_HAS_CPU));
    collector->paced = true;
    if (options->period) {
        collector->attr.sample_period = collector_event(collector, 0)->period = options->period;
        collector_settings(collector)->weight = options->period;
    } else {
        sample_by_frequency(collector);
    }
    return collector_use_program(collector, "on_counter");
}

static struct error *open_counter(struct collector *collector)
{
    struct backend *backend = collector->backend;
    bool software = collector->attr.type == PERF_TYPE_SOFTWARE;
    bool in_scheduler = software && (collector->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                     collector->attr.config == PERF_COUNT_SW_CPU_MIGRATIONS);
    if (in_scheduler && !collector->recording->sees_kernel)
        return error_because(cause_of_refusal(CAP_PERFMON, CAUSE_SWITCHES_IN_KERNEL),
                             error_create(ERROR_PERMISSION,
                                          "no permission to record %s, which happen in the kernel",
                                          collector->name));
    /* Without a program to thin them, a stack copy for every page fault would fill the rings. */
    if (!backend->type->runs_programs && collector->accounts[0].counted_in_kernel &&
        !collector->trigger && !collector->recording->options->period)
        sample_by_frequency(collector);
    return backend->type->open_counter(backend, collector);
}

const struct event_type counter_events = {.matches = matches, .add = add, .open = open_counter};
