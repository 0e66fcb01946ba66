#include "base/clock.h"
#include "capture/recording.h"
#include "capture/target/system.h"
#include "model/eviction.h"

#include <linux/capability.h>
#include <sys/utsname.h>

/* Without some to spare, files would fail to open here and there, and stacks be cut for it. */
enum { DESCRIPTORS_TO_LOAD = 32, DESCRIPTORS_TO_RUN = 20 };
/* A record is in its ring this long after its time, unless its writer was held up. */
#define LATENESS (10 * MILLISECOND)

uint64_t capture_now(const struct capture *capture)
{
    return clock_now() - capture->clock_offset;
}

static struct error *handle_record(void *context, const struct record *record, uint32_t stack,
                                   uint32_t thread)
{
    struct capture *capture = context;
    uint32_t role = record->type == RECORD_NOTE ? record->note.role : record->sample.role;
    struct source *source = &capture->sources[role % ROLE_REPEAT - 1];
    struct record repeat;
    if (role & ROLE_REPEAT) {
        stack = storm_expand_repeat(&capture->storm, record, &repeat);
        record = &repeat;
    } else if (record->type == RECORD_SAMPLE && record->sample.detail[DETAIL_SITE]) {
        TRY(storm_learn_site(&capture->storm, record->sample.detail[DETAIL_SITE], stack,
                             &source->site_checks));
    }
    if (source->type->handle)
        return source->type->handle(capture, source, record, stack, thread);
    source_add_row(capture, source, 0, row_of(record, record->sample.weight, stack, thread));
    return NULL;
}

static void learn_stack_top(void *context, uint32_t tid, uint64_t sp, uint64_t top)
{
    struct capture *capture = context;
    if (capture->programs && top > sp)
        programs_set_stack_top(capture->programs, tid, top);
}

static void choose_frequency(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    uint32_t wanted = options->frequency;
    if (!wanted)
        wanted = capture->target.kind == TARGET_SYSTEM ? SYSTEM_FREQUENCY : TASK_FREQUENCY;
    long long most = kernel_setting("perf_event_max_sample_rate", HIGHEST_FREQUENCY);
    capture->frequency = (uint32_t)CLAMP(wanted, 1, CLAMP(most, 1, HIGHEST_FREQUENCY));
    if (capture->frequency < wanted)
        reporter_notice(options->reporter,
                        "sampling at %u Hz, not %u: the kernel allows no more "
                        "(kernel.perf_event_max_sample_rate)",
                        capture->frequency, wanted);
}

static struct error *create_ingest(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    capture->symbols = options->symbols;
    capture->symbols.ask_kernel = kernel_namer_ask;
    capture->symbols.asker_context = &capture->kernel_namer;
    struct ingest_options ingest = {
        .live = true,
        .machine = THIS_MACHINE,
        .user_only = options->user_only,
        .kernel_only = options->kernel_only,
        .keep_command_lines = options->keep_command_lines,
        .symbols = &capture->symbols,
        .reporter = options->reporter,
        .listener = {.record = handle_record, .stack_top = learn_stack_top, .context = capture},
    };
    TRY_ALLOC(capture->decoded = malloc(sizeof(*capture->decoded)));
    TRY_ALLOC(vector_resize(&capture->last_stacks, MOST_SOURCES * METERS_PER_SOURCE));
    TRY_ALLOC(vector_resize(&capture->last_threads, MOST_SOURCES * METERS_PER_SOURCE));
    TRY(profile_hold(capture->profile, TABLE_STACKS, &capture->last_stacks));
    TRY(profile_hold(capture->profile, TABLE_THREADS, &capture->last_threads));
    TRY(handles_init(&capture->storm.places, capture->profile));
    return ingest_create(capture->profile, &ingest, &capture->ingest);
}

static struct error *create_drain(struct capture *capture)
{
    struct drain_options options = {
        .message_ring = capture->programs ? programs_ring(capture->programs) : -1,
        .samples = &capture->sample_rings,
        .tasks = &capture->task_rings,
        .limit = capture->target.kind == TARGET_SYSTEM ? 16 << 20 : 48 << 20,
        /* At such rates the programs wake wick, each time that an eighth of the ring has filled. */
        .usual = capture->programs && capture->frequency > 2 * TASK_FREQUENCY
                     ? MIN(capture->settings.ring_size / 8, 2 << 20)
                     : 0,
        .tick = capture->poll_interval,
    };
    batch_prepare(&capture->batch, options.usual);
    TRY(drain_create(&options, &capture->drain));
    vector_for_each (fd, &capture->target.pidfds)
        TRY(drain_watch(capture->drain, *fd));
    return drain_watch(capture->drain, capture->target.child.pidfd);
}

static struct error *set_attributes(struct capture *capture)
{
    struct profile *profile = capture->profile;
    cleanup_buffer struct buffer target = {0};
    target_describe(&capture->target, &target);
    profile_set_attribute(profile, ATTRIBUTE_BACKEND, capture->programs ? "bpf" : "perf");
    profile_set_attribute(profile, ATTRIBUTE_TARGET, buffer_string(&target));
    struct utsname system;
    if (uname(&system) == 0) {
        profile_set_attribute(profile, ATTRIBUTE_ARCHITECTURE, system.machine);
        profile_set_attribute(profile, ATTRIBUTE_KERNEL, system.release);
    }
    return profile_check(profile);
}

static struct error *prepare(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    TRY(target_init(&capture->target, options));
    if (options->user_only && options->kernel_only)
        return error_create(ERROR_USAGE, "-U and -K together leave no frames; choose one");
    if (options->frequency && options->period && options->event_count <= 1)
        return error_create(ERROR_USAGE, "-F and -c both say how often to sample; choose one");
    /* Only now, so that the command has the limit that wick was given. */
    TRY(reserve_descriptors(DESCRIPTORS_TO_LOAD));
    capture->clock_offset = monotonic_offset();
    choose_frequency(capture);
    TRY(add_sources(capture));
    TRY(create_ingest(capture));
    TRY(open_backend(capture));
    /* Now, while it takes no time from the target. */
    if (capture->programs && !options->user_only)
        kernel_namer_load(&capture->kernel_namer);
    TRY(reserve_descriptors(DESCRIPTORS_TO_RUN));
    TRY(create_drain(capture));
    return set_attributes(capture);
}

struct error *capture_create(const struct capture_options *options, struct profile *profile,
                             struct capture **result)
{
    cleanup(capture_destroy_pointer) struct capture *capture = calloc(1, sizeof(*capture));
    TRY_ALLOC(capture);
    capture->options = options;
    capture->profile = profile;
    TRY(prepare(capture));
    *result = TAKE(capture);
    return NULL;
}

static void set_recording(struct capture *capture, bool recording)
{
    if (capture->programs && !recording)
        programs_controls(capture->programs)->recording = 0;
    perf_enable(&capture->events, recording);
    if (!recording)
        perf_enable(&capture->exec_events, false);
    if (!recording || capture->target.kind != TARGET_COMMAND)
        perf_enable(&capture->clocks, recording);
    if (capture->programs && recording)
        programs_controls(capture->programs)->recording = capture_now(capture);
}

/* Records of new mappings are already flowing, so nothing falls between them and this. */
static struct error *add_running_processes(struct capture *capture)
{
    struct target *target = &capture->target;
    if (!target_is_tasks(target))
        TRY(target_list(target));
    size_t hidden = 0;
    vector_for_each (pid, &target->processes) {
        hidden += !capture->options->kernel_only && mappings_are_hidden(*pid);
        TRY(ingest_add_running_process(capture->ingest, *pid, capture->time));
        if (target->kind == TARGET_CGROUP)
            TRY_ALLOC(map_set(&capture->known_processes, *pid, 0));
    }
    if (hidden && !has_capability(CAP_SYS_PTRACE))
        set_problem(capture, NULL, "hidden",
                    "use sudo, or give wick CAP_SYS_PTRACE (see `wick doctor`)",
                    "%s of the processes that were running can't be read, so their user stacks are "
                    "cut and unnamed",
                    format_count(hidden).text);
    return NULL;
}

struct error *capture_start(struct capture *capture)
{
    struct profile *profile = capture->profile;
    char started[32];
    snprintf(started, sizeof(started), "%llu", (unsigned long long)clock_read(CLOCK_REALTIME));
    profile_set_attribute(profile, ATTRIBUTE_STARTED, started);
    profile->start_time = profile->end_time = capture->time = capture_now(capture);
    start_cpu_time(capture);
    capture->started = true;
    set_recording(capture, true);
    for_each_source (source, capture)
        if (source->type->start)
            TRY(source->type->start(capture, source));
    TRY(add_running_processes(capture));
    return capture->target.child.pid ? child_release(&capture->target.child) : NULL;
}

int capture_fd(const struct capture *capture)
{
    return drain_fd(capture->drain);
}

static struct error *collect(struct capture *capture, uint64_t time)
{
    TRY(dispatch_batch(capture, time));
    if (capture->trigger_time)
        time = MIN(time, capture->trigger_time);
    capture->profile->end_time = capture->time = MAX(capture->time, time);
    TRY(ingest_advance(capture->ingest, capture->time));
    for_each_source (source, capture)
        if (source->type->advance)
            TRY(source->type->advance(capture, source, capture->time));
    storm_end_poll(&capture->storm, capture->time);
    return profile_check(capture->profile);
}

struct error *capture_poll(struct capture *capture, struct capture_state *state)
{
    if (!capture->finished)
        TRY(collect(capture, capture_now(capture) - LATENESS));
    /* After the wake-up has been cleared, or an end in between would go unnoticed. */
    *state = (struct capture_state){.target_ended = target_has_ended(&capture->target),
                                    .triggered = capture->trigger_time != 0,
                                    .urgent = ingest_awaits_jit(capture->ingest, capture->time),
                                    .time = capture->time};
    return NULL;
}

static struct error *update_sources(struct capture *capture)
{
    for_each_source (source, capture)
        if (source->type->update)
            TRY(source->type->update(capture, source));
    TRY(update_cpus(capture));
    detachment_update(capture);
    update_accounts(capture);
    storm_end_poll(&capture->storm, capture->time);
    profile_sort(capture->profile);
    return profile_check(capture->profile);
}

struct error *capture_update(struct capture *capture, bool present)
{
    capture->wants_present = present;
    if (capture->finished)
        return NULL;
    measure_cpu_time(capture);
    TRY(update_sources(capture));
    return ingest_update(capture->ingest);
}

struct error *capture_finish(struct capture *capture)
{
    if (capture->finished || !capture->started)
        return NULL;
    capture->finished = true;
    set_recording(capture, false);
    measure_cpu_time(capture);
    struct error *error = collect(capture, capture_now(capture));
    error = error_first(error, update_sources(capture));
    return error_first(error, ingest_finish(capture->ingest));
}

void capture_signal(struct capture *capture, int signal)
{
    child_signal(&capture->target.child, signal);
}

bool capture_wait_command(struct capture *capture, uint64_t timeout, int *status)
{
    struct child *child = &capture->target.child;
    if (child->pid && !child_wait(child, timeout))
        return false;
    *status = child->status;
    return true;
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    target_deinit(&capture->target);
    drain_destroy(capture->drain);
    programs_destroy(capture->programs);
    close_all(&capture->events);
    close_all(&capture->exec_events);
    close_all(&capture->clocks);
    close_all(&capture->probe_events);
    for_each_source (source, capture)
        if (source->type->destroy)
            source->type->destroy(capture, source);
    tracefs_destroy(capture->tracefs);
    storm_deinit(&capture->storm);
    map_deinit(&capture->tracing_frames);
    ring_set_deinit(&capture->sample_rings);
    ring_set_deinit(&capture->task_rings);
    ingest_destroy(capture->ingest);
    kernel_namer_deinit(&capture->kernel_namer);
    profile_release(capture->profile, &capture->last_stacks);
    profile_release(capture->profile, &capture->last_threads);
    vector_deinit(&capture->last_stacks);
    vector_deinit(&capture->last_threads);
    vector_deinit(&capture->program_names);
    vector_deinit(&capture->cpu_events);
    map_deinit(&capture->cpu_incarnations);
    map_deinit(&capture->slow_until);
    map_deinit(&capture->source_by_id);
    map_deinit(&capture->known_processes);
    map_deinit(&capture->own_threads);
    batch_deinit(&capture->batch);
    buffer_deinit(&capture->fetched_stack);
    free(capture->decoded);
    free(capture);
}
