/* Choosing the back end, and opening what every recording needs of it. */
#include "capture/backend.h"
#include "base/clock.h"
#include "capture/recording.h"
#include "capture/target/system.h"

#include <errno.h>

enum {
    TASK_RING = 512 << 10,
    LARGEST_SAMPLE_RING = 8 << 20,
    SMALLEST_SAMPLE_RING = 32 << 10,
    ALL_SAMPLE_RINGS = 64 << 20,
    SMALLEST_STACK_COPY = 8 << 10,
    STORM_RATE = 20000, /* hits a second of one event, on all CPUs, that all get a stack */
};

static uint64_t message_ring_size(struct capture *capture)
{
    bool busy = false;
    for_each_source (source, capture)
        busy |= !source->timer || source->type->shared;
    /* A quarter of a second of typical samples. */
    uint64_t wanted = capture->target.cpus.count * capture->frequency * UINT64_C(800);
    uint64_t size = busy ? 32 << 20 : capture->frequency <= SYSTEM_FREQUENCY ? 4 << 20 : 16 << 20;
    while (size < wanted && size < 128 << 20)
        size *= 2;
    return size;
}

static struct error *open_bpf(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    const struct target *target = &capture->target;
    struct settings *settings = &capture->settings;
    settings->ring_size = message_ring_size(capture);
    settings->storm_interval = SECOND / STORM_RATE * MIN(target->cpus.count, 16);
    settings->own_pid = (uint32_t)getpid();
    settings->scope = target_is_tasks(target)         ? SCOPE_TASKS
                      : target->kind == TARGET_CGROUP ? SCOPE_CGROUP
                                                      : SCOPE_SYSTEM;
    settings->idle = options->idle;
    settings->kernel_frames = !options->user_only;
    settings->user_frames = !options->kernel_only;
    settings->some_cpus = options->cpus.count > 0;
    vector_for_each (cpu, &options->cpus)
        settings->cpus[*cpu % MOST_CPUS / 8] |= (uint8_t)(1 << *cpu % 8);
    capture->sees_kernel = true;
    return programs_create(target, settings, &capture->program_names, &capture->programs);
}

struct error *open_largest_rings(const u32_vector *cpus, uint64_t rate, struct ring_set *tasks,
                                 struct ring_set *samples)
{
    size_t size = LARGEST_SAMPLE_RING;
    /* A second of the largest samples is plenty. */
    while (size > 1 << 20 && (size * cpus->count > ALL_SAMPLE_RINGS || size > rate << 16))
        size /= 2;
    for (;; size /= 2) {
        struct error *error = ring_set_init(tasks, cpus, MIN(size / 8, TASK_RING), 1);
        if (!error && samples)
            error = ring_set_init(samples, cpus, size, size / 8);
        if (!error)
            break;
        ring_set_deinit(tasks);
        if (samples)
            ring_set_deinit(samples);
        if (error->code != ERROR_SYSTEM || (error->number != EPERM && error->number != ENOMEM))
            return error;
        if (size <= SMALLEST_SAMPLE_RING)
            return error_add_remedy(error, "the limit on locked memory is used up: raise it with "
                                           "`ulimit -l`, or end other profilers");
        error_destroy(error);
    }
    /* A ring must last through the 16 ms that a busy machine may keep its reader waiting. */
    size_t copy = size / MAX(16, rate * 16 / 1000) / 1024 * 1024;
    if (samples)
        samples->stack_copy = (uint32_t)CLAMP(copy, SMALLEST_STACK_COPY, LARGEST_STACK_COPY);
    return NULL;
}

bool may_sample_kernel(void)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    return !perf_try(&attr, 0, -1);
}

static struct error *open_perf(struct capture *capture, const struct error *refusal)
{
    uint64_t rate = 0;
    for_each_source (source, capture) {
        if (source->type->needs_bpf && refusal)
            return error_create(refusal->code,
                                "no permission or support to record %s: %s; use sudo, or see "
                                "`wick doctor`",
                                source->name, refusal->message);
        if (source->type->needs_bpf)
            return error_create(ERROR_USAGE, "%s needs the eBPF back end; leave out --backend perf",
                                source->name);
        rate += source->timer ? SECOND / source->attr.sample_period + 1 : capture->frequency;
    }
    capture->sees_kernel = may_sample_kernel();
    TRY(open_largest_rings(&capture->target.online, rate, &capture->task_rings,
                           &capture->sample_rings));
    if (capture->options->kernel_only && !capture->sees_kernel)
        return error_create(ERROR_PERMISSION,
                            "no permission to record kernel frames, and -K asks for no others; use "
                            "sudo, or `sudo sysctl kernel.perf_event_paranoid=1`");
    return NULL;
}

/* Before Linux 5.1, asking for the names of new eBPF programs would fail the whole event. */
static bool announces_kernel_symbols(void)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.ksymbol = 1;
    return !perf_try(&attr, 0, -1);
}

/* Mappings, names, forks and exits come from the target alone, so wick learns nothing of others. */
static struct error *open_task_records(struct capture *capture)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.exclude_kernel = 1;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
    attr.ksymbol = announces_kernel_symbols();
    capture->task_layout = perf_layout_from_attr(&attr, THIS_MACHINE);
    return open_events(capture, (struct perf_request){attr, ON_PROCESSES, &capture->task_rings},
                       NULL);
}

static void say_what_is_missing(const struct capture *capture, const struct error *refusal)
{
    reporter_notice(capture->options->reporter,
                    "%s, so this uses the perf_event back end, which misses %s"
                    "the roots of stacks deeper than %u KB%s (see `wick doctor`)",
                    refusal->message, capture->sees_kernel ? "" : "kernel frames and kernel time, ",
                    capture->sample_rings.stack_copy / 1024,
                    target_is_tasks(&capture->target) ? ", and very short processes" : "");
}

struct error *open_backend(struct capture *capture)
{
    enum capture_backend choice = capture->options->backend;
    cleanup(error_destroy_pointer) struct error *refusal = NULL;
    capture->settings.pid_namespace = inner_pid_namespace();
    if (choice != BACKEND_PERF)
        refusal = open_bpf(capture);
    if (refusal && choice == BACKEND_BPF)
        return error_add_remedy(TAKE(refusal), "%s, or --backend perf",
                                geteuid() ? "for permission use sudo" : "see `wick doctor`");
    if (capture->programs)
        TRY(open_largest_rings(&capture->target.online, LARGEST_SAMPLE_RING, &capture->task_rings,
                               NULL));
    else
        TRY(open_perf(capture, refusal));
    TRY(watch_cpus(capture));
    TRY(target_list(&capture->target));
    TRY(open_task_records(capture));
    if (capture->programs)
        TRY(programs_adopt(capture->programs, &capture->target));
    TRY(open_clocks(capture));
    for_each_source (source, capture)
        if (source->type->open)
            TRY(source->type->open(capture, source));
    if (refusal)
        say_what_is_missing(capture, refusal);
    return NULL;
}
