#include "capture/accounts.h"
#include "capture/bpf/kernel_namer.h"
#include "capture/doctor/refusal.h"
#include "capture/event/registry.h"
#include "capture/probe/tracefs.h"
#include "capture/target/exit_hold.h"

#include <linux/capability.h>
#include <sys/utsname.h>

/* Without some to spare, files would fail to open here and there, and stacks be cut for it. */
enum { DESCRIPTORS_TO_LOAD = 32, DESCRIPTORS_TO_RUN = 20 };

struct capture {
    struct recording recording;
    struct collectors collectors;
    struct program_plan plan;
    struct backend *backend;
    struct dispatch dispatch;
    struct accounts accounts;
    struct symbol_options symbols;
    struct kernel_namer kernel_namer;
    struct exit_holds exit_holds;
    uint64_t start_time; /* 0 until it starts */
};

uint64_t capture_now(const struct capture *capture)
{
    return recording_now(&capture->recording);
}

static void choose_frequency(struct recording *recording)
{
    uint32_t wanted = recording->options->frequency;
    if (!wanted)
        wanted = recording->target.kind == TARGET_SYSTEM ? SYSTEM_FREQUENCY : TASK_FREQUENCY;
    long long most = kernel_setting("perf_event_max_sample_rate", HIGHEST_FREQUENCY);
    recording->frequency = (uint32_t)CLAMP(wanted, 1, CLAMP(most, 1, HIGHEST_FREQUENCY));
    if (recording->frequency < wanted)
        reporter_notice(recording->options->reporter,
                        "sampling at %u Hz, not %u: the kernel allows no more "
                        "(kernel.perf_event_max_sample_rate)",
                        recording->frequency, wanted);
}

static void learn_stack_top(void *context, uint32_t tid, uint64_t sp, uint64_t top)
{
    struct backend *backend = ((struct capture *)context)->backend;
    if (backend->type->limit_stack && top > sp)
        backend->type->limit_stack(backend, tid, top);
}

static void learn_large_frames(void *context, uint32_t tid, const struct large_frames *frames)
{
    struct backend *backend = ((struct capture *)context)->backend;
    if (backend->type->skip_frames)
        backend->type->skip_frames(backend, tid, frames);
}

static void learn_runtime(void *context, const struct runtime_notice *notice)
{
    struct backend *backend = ((struct capture *)context)->backend;
    backend->type->watch_runtime(backend, notice);
}

/* Only what wick started is held: the others' exits are not its to delay. */
static void hold_exit(void *context, uint32_t pid, const char *const *idle_threads)
{
    struct capture *capture = context;
    const struct recording *recording = &capture->recording;
    if (recording->target.kind == TARGET_COMMAND && !recording->options->kernel_only &&
        !recording->finished)
        exit_holds_add(&capture->exit_holds, pid, idle_threads, capture_now(capture));
}

static struct error *create_ingest(struct capture *capture)
{
    struct recording *recording = &capture->recording;
    const struct capture_options *options = recording->options;
    capture->symbols = options->symbols;
    capture->symbols.ask_kernel = kernel_namer_ask;
    capture->symbols.asker_context = &capture->kernel_namer;
    struct ingest_options ingest = {
        .live = true,
        .machine = THIS_MACHINE,
        .user_only = options->user_only,
        .kernel_only = options->kernel_only,
        .keep_command_lines = options->keep_command_lines,
        .clock_offset = recording->clock_offset,
        .symbols = &capture->symbols,
        .reporter = options->reporter,
        .listener = {learn_stack_top, learn_large_frames, learn_runtime, capture, hold_exit},
    };
    return ingest_create(recording->profile, &ingest, &recording->ingest);
}

static void backend_destroy(struct backend *backend)
{
    if (backend)
        backend->type->deinit(backend);
    free(backend);
}

static struct error *create_backend(struct capture *capture, const struct backend_type *type)
{
    struct backend *backend = calloc(1, type->size);
    TRY_ALLOC(backend);
    backend->type = type;
    struct error *error = type->init(backend, &capture->dispatch, &capture->plan);
    if (error)
        backend_destroy(backend);
    else
        capture->backend = backend;
    return error;
}

/* REFUSAL is why eBPF can't be had, or NULL if it was not asked for. */
static struct error *check_without_programs(const struct capture *capture,
                                            const struct error *refusal)
{
    for_each_collector (collector, &capture->collectors) {
        const char *when = collector->type->needs_bpf ? "" : collector->needs_bpf_for;
        if (when && refusal)
            return error_because(refusal->cause,
                                 error_create(refusal->code,
                                              "no permission or support to record %s%s: %s",
                                              collector->name, when, refusal->message));
        if (when)
            return error_because(
                CAUSE_PERF_CHOSEN,
                error_create(ERROR_USAGE, "%s%s needs the eBPF back end", collector->name, when));
    }
    return NULL;
}

/* False if the back end only follows the tasks, and every stack comes by another way. */
static bool takes_stacks(const struct capture *capture)
{
    for_each_collector (collector, &capture->collectors)
        if (!collector->type->read)
            return true;
    return false;
}

static struct error *open_backend(struct capture *capture)
{
    const struct capture_options *options = capture->recording.options;
    cleanup(error_destroy_pointer) struct error *refusal = NULL;
    if (options->backend != BACKEND_PERF)
        refusal = create_backend(capture, &bpf_backend);
    if (refusal && options->backend == BACKEND_BPF)
        return refusal->cause ? TAKE(refusal) : error_because(CAUSE_BPF_CHOSEN, TAKE(refusal));
    if (!capture->backend) {
        TRY(check_without_programs(capture, refusal));
        TRY(create_backend(capture, &perf_backend));
    }
    struct backend *backend = capture->accounts.backend = capture->backend;
    TRY(target_list(&capture->recording.target));
    TRY(backend->type->open(backend));
    for_each_collector (collector, &capture->collectors) {
        collector->backend = backend;
        if (collector->type->open)
            TRY(collector->type->open(collector));
    }
    TRY(reserve_descriptors(DESCRIPTORS_TO_RUN));
    TRY(backend->type->open_drain(backend));
    if (refusal && takes_stacks(capture))
        reporter_notice(options->reporter,
                        "%s, so this uses the perf_event back end, which misses %s"
                        "the roots of stacks deeper than %u KB%s (see `wick doctor`)",
                        refusal->message,
                        capture->recording.sees_kernel ? "" : "kernel frames and kernel time, ",
                        backend->stack_limit / 1024,
                        target_is_tasks(&capture->recording.target) ? ", and very short processes"
                                                                    : "");
    return NULL;
}

static struct error *set_attributes(struct capture *capture)
{
    struct profile *profile = capture->recording.profile;
    cleanup_buffer struct buffer target = {0};
    target_describe(&capture->recording.target, &target);
    profile_set_attribute(profile, ATTRIBUTE_BACKEND, capture->backend->type->name);
    profile_set_attribute(profile, ATTRIBUTE_TARGET, buffer_string(&target));
    struct utsname system;
    if (uname(&system) == 0) {
        profile_set_attribute(profile, ATTRIBUTE_ARCHITECTURE, system.machine);
        profile_set_attribute(profile, ATTRIBUTE_KERNEL, system.release);
    }
    return profile_check(profile);
}

/* Both make sense only if the rate is a timer's, and the period another event's. */
static struct error *check_rate_and_period(struct capture *capture)
{
    const struct capture_options *options = capture->recording.options;
    bool timer = false, counted = false;
    for_each_collector (collector, &capture->collectors) {
        timer |= collector->timer;
        counted |= !collector->timer && !collector->trigger &&
                   collector->attr.sample_period == options->period;
    }
    if (!options->frequency || !options->period || (timer && counted))
        return NULL;
    return error_because(
        CAUSE_RATE_AND_PERIOD,
        error_create(ERROR_USAGE, "a rate and a period both say how often to sample"));
}

static struct error *prepare(struct capture *capture)
{
    struct recording *recording = &capture->recording;
    const struct capture_options *options = recording->options;
    TRY(target_init(&recording->target, options));
    if (options->user_only && options->kernel_only)
        return error_because(
            CAUSE_NO_SIDE,
            error_create(ERROR_USAGE,
                         "only user frames and only kernel frames together leave no frames"));
    /* Only now, so that the command has the limit that wick was given. */
    TRY(reserve_descriptors(DESCRIPTORS_TO_LOAD));
    recording->clock_offset = monotonic_offset();
    choose_frequency(recording);
    TRY(add_collectors(&capture->collectors, recording, &capture->plan));
    TRY(check_rate_and_period(capture));
    TRY(create_ingest(capture));
    TRY(dispatch_init(&capture->dispatch, recording, &capture->collectors));
    TRY(open_backend(capture));
    /* Now, while it takes no time from the target. */
    if (capture->backend->type->runs_programs && !options->user_only)
        kernel_namer_load(&capture->kernel_namer);
    return set_attributes(capture);
}

struct error *capture_create(const struct capture_options *options, struct profile *profile,
                             struct capture **result)
{
    cleanup(capture_destroy_pointer) struct capture *capture = calloc(1, sizeof(*capture));
    TRY_ALLOC(capture);
    capture->recording.options = options;
    capture->recording.profile = profile;
    capture->accounts.recording = &capture->recording;
    capture->accounts.collectors = &capture->collectors;
    TRY(prepare(capture));
    *result = TAKE(capture);
    return NULL;
}

static void report_hidden_processes(struct recording *recording)
{
    size_t hidden = 0;
    vector_for_each (pid, &recording->target.processes)
        hidden += !recording->options->kernel_only && mappings_are_hidden(*pid);
    if (hidden && !has_capability(CAP_SYS_PTRACE))
        set_problem(recording, "hidden", NULL,
                    remedy_for(cause_of_refusal(CAP_SYS_PTRACE, CAUSE_NO_PTRACE)),
                    "%s of the processes that were running can't be read, so their user stacks are "
                    "cut and unnamed",
                    format_count(hidden).text);
}

struct error *capture_start(struct capture *capture)
{
    struct recording *recording = &capture->recording;
    struct profile *profile = recording->profile;
    /* Or the first samples would be taken before their language runtime is known. */
    if (target_is_tasks(&recording->target) && recording->target.kind != TARGET_COMMAND) {
        recording->time = capture_now(capture);
        TRY(dispatch_running_processes(&capture->dispatch));
    }
    char started[32];
    snprintf(started, sizeof(started), "%llu", (unsigned long long)clock_read(CLOCK_REALTIME));
    profile_set_attribute(profile, ATTRIBUTE_STARTED, started);
    recording->time = profile->start_time = profile->end_time = capture_now(capture);
    capture->accounts.interval_start.time = capture->start_time = recording->time;
    /* The first waits may last to the end, so their runtimes must be known before they are seen. */
    if (follows_waits(&capture->plan.settings) && !target_is_tasks(&recording->target))
        TRY(dispatch_running_processes(&capture->dispatch));
    TRY(capture->backend->type->start(capture->backend));
    /* Records of new mappings are already flowing, so nothing falls between them and this. */
    if (!target_is_tasks(&recording->target))
        TRY(target_list(&recording->target));
    TRY(dispatch_running_processes(&capture->dispatch));
    report_hidden_processes(recording);
    return recording->target.child.pid ? child_release(&recording->target.child) : NULL;
}

int capture_fd(const struct capture *capture)
{
    return capture->backend->fd;
}

static struct error *collect(struct capture *capture)
{
    struct recording *recording = &capture->recording;
    uint64_t time;
    TRY(capture->backend->type->read(capture->backend, &time));
    TRY(dispatch_advance(&capture->dispatch, time));
    recording->profile->end_time = recording->time =
        recording->trigger_time ?: MAX(recording->time, time);
    storm_expire(&capture->dispatch.storm, recording->time);
    for_each_collector (collector, &capture->collectors)
        collector_close_rows(collector);
    return profile_check(recording->profile);
}

struct error *capture_poll(struct capture *capture, struct capture_state *state)
{
    struct recording *recording = &capture->recording;
    if (!recording->finished)
        TRY(collect(capture));
    bool holds_exit =
        exit_holds_update(&capture->exit_holds, capture_now(capture), recording->time);
    /* After the wake-up has been cleared, or an end in between would go unnoticed. */
    *state = (struct capture_state){.target_ended = target_has_ended(&recording->target),
                                    .triggered = recording->trigger_time != 0,
                                    .urgent = capture->dispatch.trigger_is_queued || holds_exit ||
                                              ingest_awaits_jit(recording->ingest, recording->time),
                                    .time = recording->time};
    return NULL;
}

static struct error *update_events(struct capture *capture, bool present)
{
    for_each_collector (collector, &capture->collectors)
        if (collector->type->update)
            TRY(collector->type->update(collector, present));
    TRY(accounts_read(&capture->accounts));
    accounts_report(&capture->accounts);
    for_each_collector (collector, &capture->collectors)
        collector_close_rows(collector);
    profile_sort(capture->recording.profile);
    return profile_check(capture->recording.profile);
}

struct error *capture_update(struct capture *capture, bool present)
{
    if (capture->recording.finished)
        return NULL;
    TRY(update_events(capture, present));
    return ingest_update(capture->recording.ingest);
}

struct error *capture_end_interval(struct capture *capture)
{
    capture->recording.ending_interval = true;
    struct error *error = update_events(capture, true);
    capture->recording.ending_interval = false;
    return error ?: ingest_end_interval(capture->recording.ingest);
}

struct error *capture_begin_interval(struct capture *capture)
{
    capture->accounts.interval_start = capture->accounts.latest;
    accounts_report(&capture->accounts);
    return ingest_begin_interval(capture->recording.ingest);
}

struct error *capture_finish(struct capture *capture)
{
    struct recording *recording = &capture->recording;
    if (recording->finished || !capture->start_time)
        return NULL;
    recording->finished = true;
    capture->backend->type->stop(capture->backend);
    struct error *error = collect(capture);
    exit_holds_deinit(&capture->exit_holds);
    error = error_first(error, update_events(capture, true));
    return error_first(error, ingest_finish(recording->ingest));
}

struct error *capture_report_totals(struct capture *capture)
{
    capture->accounts.interval_start = (struct counters){.time = capture->start_time};
    accounts_report(&capture->accounts);
    return ingest_report_totals(capture->recording.ingest);
}

void capture_signal(struct capture *capture, int signal)
{
    child_signal(&capture->recording.target.child, signal);
}

bool capture_wait_command(struct capture *capture, uint64_t timeout, int *status)
{
    struct child *child = &capture->recording.target.child;
    if (child->pid && !child_wait(child, timeout))
        return false;
    *status = child->status;
    return true;
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    struct recording *recording = &capture->recording;
    exit_holds_deinit(&capture->exit_holds);
    target_deinit(&recording->target);
    backend_destroy(capture->backend);
    for_each_collector (collector, &capture->collectors)
        collector_deinit(collector);
    tracefs_destroy(recording->tracefs);
    dispatch_deinit(&capture->dispatch);
    ingest_destroy(recording->ingest);
    kernel_namer_deinit(&capture->kernel_namer);
    forget_incidents(recording);
    map_deinit(&recording->kernel_frames);
    vector_deinit(&capture->plan.names);
    free(capture);
}
