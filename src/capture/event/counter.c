/* cpu, and perf's software and hardware events. */
#include "base/clock.h"
#include "base/text.h"
#include "capture/event/counters.h"
#include "capture/recording.h"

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

static struct error *add_timer(struct capture *capture, struct source *source)
{
    TRY(source_use_timer(capture, source));
    TRY(source_add_event(capture, source, 0, source->name, UNIT_NANOSECONDS, EVENT_HAS_CPU));
    struct event *event = source_event(capture, source, 0);
    event->period = source->attr.sample_period;
    event->frequency = (uint32_t)((SECOND + event->period / 2) / event->period);
    return NULL;
}

static void sample_by_frequency(struct capture *capture, struct source *source)
{
    source->attr.freq = 1;
    source->attr.sample_freq = capture->frequency;
    struct event *event = source_event(capture, source, 0);
    event->frequency = capture->frequency;
    event->period = 0;
    event->flags &= ~(unsigned)EVENT_EXACT;
}

static struct error *add(struct capture *capture, struct source *source, const char *name)
{
    const struct capture_options *options = capture->options;
    const struct counter *counter = find_counter(name);
    bool software = counter->type == PERF_TYPE_SOFTWARE;
    if (software && counter->config == PERF_COUNT_SW_CPU_CLOCK)
        return add_timer(capture, source);
    source->attr = perf_attr(counter->type, counter->config);
    if (software && (source->trigger || options->period || !options->frequency))
        return source_use_hits(capture, source, "on_counter");
    if (!software)
        TRY(check_hardware(counter));
    TRY(source_add_event(capture, source, 0, name, UNIT_EVENTS, EVENT_HAS_CPU));
    capture->settings.sources[source->index].timer = true;
    if (options->period) {
        source->attr.sample_period = source_event(capture, source, 0)->period = options->period;
        capture->settings.sources[source->index].weight = options->period;
    } else {
        sample_by_frequency(capture, source);
    }
    return source_use_program(capture, "on_counter");
}

static struct error *open_counter(struct capture *capture, struct source *source)
{
    bool software = source->attr.type == PERF_TYPE_SOFTWARE;
    bool in_scheduler = software && (source->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                     source->attr.config == PERF_COUNT_SW_CPU_MIGRATIONS);
    if (in_scheduler && !capture->sees_kernel)
        return error_create(ERROR_PERMISSION,
                            "no permission to record %s, which happen in the kernel; use sudo, or "
                            "-e off-cpu",
                            source->name);
    /* Without a program to thin them, a stack copy for every page fault would fill the rings. */
    if (!capture->programs && source->tallies[0].metered && !source->trigger &&
        !capture->options->period)
        sample_by_frequency(capture, source);
    return source_open_counter(capture, source);
}

const struct event_type counter_events = {.matches = matches, .add = add, .open = open_counter};
