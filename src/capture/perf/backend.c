/*
 * The back end that needs no eBPF, and for a user's own programs no root. The kernel copies a fixed
 * stretch of the stack into a ring for each CPU, from events that the target's tasks inherit.
 */
#include "base/os/file.h"
#include "capture/doctor/refusal.h"
#include "capture/perf/session.h"
#include "capture/perf/switches.h"
#include "capture/probe/wakeups.h"

enum { ARGUMENTS_LIMIT = 4 << 20 };
/* With many threads the comparison is rarer, to stay within a two-hundredth of a CPU. */
enum { COMPARISON_INTERVAL = 50 * MILLISECOND, REST_AFTER_COMPARISON = 200 };
/* A runtime is not polled for an older sample; and samples are hurried this long after a poll. */
enum { STALE_AFTER = 50 * MILLISECOND, HURRY_TIME = 2 * SECOND };

struct perf_backend {
    struct backend base;
    struct perf_session session;
    struct switches switches;
    struct wakeups wakeups;
    struct sampling {
        struct perf_layout layout;
        uint64_t every, hits; /* above 1: the kernel reports each hit, and wick takes every Nth */
        uint64_t weight, samples;
    } samplings[MOST_COLLECTORS];
    uint64_t foreign_samples, next_comparison;
    bool in_pid_namespace;
};

static struct perf_backend *self_of(struct backend *backend)
{
    return (struct perf_backend *)backend;
}

static struct error *init(struct backend *backend, struct dispatch *dispatch,
                          struct program_plan *plan)
{
    (void)plan;
    struct recording *recording = dispatch->recording;
    struct perf_backend *self = self_of(backend);
    struct perf_session *session = &self->session;
    TRY(perf_session_init(session, dispatch));
    uint64_t rate = 0;
    for_each_collector (collector, dispatch->collectors)
        rate +=
            collector->timer ? SECOND / collector->attr.sample_period + 1 : recording->frequency;
    TRY(open_largest_rings(&recording->target.online, rate, &session->task_rings,
                           &session->sample_rings));
    self->base.stack_limit = session->sample_rings.stack_copy;
    session->sample_rings.last_fields = perf_cgroup_fields();
    self->in_pid_namespace = inner_pid_namespace() != 0;
    recording->sees_kernel = may_sample_kernel();
    if (recording->options->kernel_only && !recording->sees_kernel)
        return error_because(
            cause_of_refusal(CAP_PERFMON, CAUSE_PARANOID_ABOVE_1),
            error_create(ERROR_PERMISSION,
                         "no permission to record kernel frames, and no others are asked for"));
    return NULL;
}

static void deinit(struct backend *backend)
{
    perf_session_deinit(&self_of(backend)->session);
    switches_deinit(&self_of(backend)->switches);
    wakeups_deinit(&self_of(backend)->wakeups);
}

/* No record holds a command line. It can only be looked up, if the process is still there. */
static struct error *take_task_record(void *context, const struct record *record)
{
    struct perf_backend *self = context;
    struct task_status status;
    if (record->type == RECORD_NAME && record->name.exec) {
        cleanup_buffer struct buffer text = {0};
        error_destroy(read_file(task_path(record->pid, "cmdline").text, ARGUMENTS_LIMIT, &text));
        struct record arguments = {RECORD_ARGUMENTS, record->time,
                                   record->pid,      record->tid,
                                   record->cpu,      .arguments = {text.data, text.length}};
        if (text.length && read_task_status(record->pid, &status) &&
            string_equal(status.name, record->name.text))
            TRY(dispatch_task_record(self->session.dispatch, &arguments));
    }
    TRY(wakeups_observe(&self->wakeups, record));
    return self->switches.collector ? switches_take_task_record(&self->switches, record) : NULL;
}

static struct error *open_backend(struct backend *backend)
{
    self_of(backend)->session.observer = (struct record_sink){take_task_record, backend};
    TRY(perf_session_open_task_records(&self_of(backend)->session));
    return perf_session_open_clocks(&self_of(backend)->session);
}

static struct error *open_counter(struct backend *backend, struct collector *collector)
{
    struct perf_backend *self = self_of(backend);
    const struct recording *recording = collector->recording;
    const struct capture_options *options = recording->options;
    struct ring_set *rings = &self->session.sample_rings;
    struct perf_event_attr attr = collector->attr;
    attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
    attr.sample_type |= attr.freq ? PERF_SAMPLE_PERIOD : 0;
    attr.sample_type |= rings->last_fields;
    attr.exclude_kernel = !recording->sees_kernel;
    /* Kernel frames tell whether an idle CPU was at work, if the idle task can be recognised. */
    attr.exclude_idle |= collector->timer && self->in_pid_namespace && !options->idle;
    attr.exclude_callchain_kernel =
        !recording->sees_kernel || (options->user_only && recording->target.kind != TARGET_SYSTEM);
    attr.exclude_callchain_user = options->kernel_only;
    if (!options->kernel_only) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = perf_register_mask(THIS_MACHINE);
        attr.sample_stack_user = rings->stack_copy;
    }
    self->samplings[collector->index].layout = perf_layout_from_attr(&attr, THIS_MACHINE);
    return perf_events_open(&self->session.events,
                            (struct perf_request){attr, ON_TARGET, rings, collector});
}

static struct error *open_probe(struct backend *backend, struct collector *collector, uint32_t id,
                                int fd, const char *program)
{
    (void)fd, (void)program;
    if (!collector->recording->sees_kernel)
        return error_because(
            cause_of_refusal(CAP_PERFMON, CAUSE_NOT_ROOT),
            error_create(ERROR_PERMISSION, "no permission to record %s", collector->name));
    uint64_t every = collector->attr.sample_period;
    collector->attr = perf_attr(PERF_TYPE_TRACEPOINT, id);
    collector->attr.sample_period = every;
    const struct target *target = &collector->recording->target;
    if (reaches_other_tasks(collector->name) && target_is_tasks(target))
        wakeups_prepare(&self_of(backend)->wakeups, &collector->attr);
    /*
     * The scheduler's statistics pass nanoseconds for a count of hits. Asked for the period, the
     * kernel takes one sample at each hit, whatever its count.
     */
    if (every == 1 || reaches_other_tasks(collector->name)) {
        collector->attr.sample_type |= PERF_SAMPLE_PERIOD;
        self_of(backend)->samplings[collector->index].every = every;
    }
    return open_counter(backend, collector);
}

static struct error *open_switches(struct backend *backend, struct collector *collector)
{
    struct perf_backend *self = self_of(backend);
    struct perf_session *session = &self->session;
    self->switches = (struct switches){session->dispatch, collector};
    struct perf_event_attr attr = perf_dummy_attr();
    attr.context_switch = 1;
    TRY(perf_events_open(
        &session->events,
        (struct perf_request){attr, ON_TARGET, &session->sample_rings, collector}));
    /* Only a tick can tell where a thread is when it is preempted. */
    return collector->timer ? NULL : collector_use_timer(collector);
}

static struct error *open_drain(struct backend *backend)
{
    struct perf_backend *self = self_of(backend);
    struct drain_options options = {.packet_fd = -1,
                                    .tick = self->switches.collector ? PEEK_INTERVAL : 0};
    TRY(perf_session_open_drain(&self->session, options));
    backend->fd = drain_fd(self->session.drain);
    return NULL;
}

static struct error *start(struct backend *backend)
{
    struct perf_backend *self = self_of(backend);
    struct perf_session *session = &self->session;
    perf_session_start(session);
    TRY(cpu_time_watch_processes(&session->cpu_time, &session->recording->target));
    bool more = true;
    for (size_t round = 0; more; round++)
        TRY(perf_session_catch_up(session, round, &more));
    TRY(wakeups_start(&self->wakeups, &session->recording->target));
    return self->switches.collector ? switches_start(&self->switches) : NULL;
}

static void stop(struct backend *backend)
{
    perf_events_enable(&self_of(backend)->session.events, false);
}

/* perf_event gives 0 and no name for the idle task, and for any outside wick's pid namespace. */
static void name_unnumbered(struct perf_backend *self, struct record *record,
                            struct short_text *name)
{
    struct sample_record *sample = &record->sample;
    snprintf(name->text, sizeof(name->text), "swapper/%u", record->cpu);
    sample->name = self->in_pid_namespace ? "[outside]" : name->text;
    if (sample->registers) {
        self->foreign_samples++;
        sample->user_chain = &sample->registers->pc;
        sample->user_depth = 1;
        sample->stack_cut = true;
        sample->registers = NULL;
    }
}

static void hurry(struct perf_backend *self)
{
    drain_hurry(self->session.drain, clock_now() + HURRY_TIME);
}

/* Reads what a language runtime is doing now, as the nearest thing to what it did at the sample. */
static struct error *poll_runtime(struct perf_backend *self, struct record *record)
{
    struct recording *recording = self->session.recording;
    record->sample.snapshot = (struct runtime_snapshot){.is_late = true};
    if (recording_now(recording) - record->time < STALE_AFTER)
        TRY(ingest_poll_runtime(recording->ingest, record));
    if (record->sample.snapshot.size)
        hurry(self);
    return NULL;
}

static struct error *read_sample(struct perf_backend *self, const struct perf_event_header *header,
                                 uint64_t *time)
{
    struct perf_session *session = &self->session;
    struct record *record = &session->decoded->record;
    uint64_t period, id = perf_record_id(&session->layout, header, header->size);
    const struct perf_request *request = perf_events_find(&session->events, id, &period);
    struct sampling *sampling = request ? &self->samplings[request->collector->index] : NULL;
    if (!sampling || !perf_record_decode(&sampling->layout, header, header->size, session->decoded))
        return NULL;
    *time = record->time;
    if (!target_may_hold(&session->recording->target, record->pid) ||
        perf_events_is_repeat(&session->events, id, record->tid, PERF_RECORD_SAMPLE))
        return NULL;
    bool is_true = true;
    if (request->attr.sample_type & PERF_SAMPLE_STREAM_ID)
        TRY(wakeups_check(&self->wakeups, request->collector->index, session->decoded, &is_true));
    if (!is_true || (sampling->every > 1 && ++sampling->hits % sampling->every))
        return NULL;
    struct short_text name;
    if (!record->tid)
        name_unnumbered(self, record, &name);
    struct message hit = {MESSAGE_HIT, request->collector->index,
                          .hit = {request->attr.freq ? record->sample.weight : period}};
    sampling->weight += hit.hit.weight;
    sampling->samples++;
    TRY(poll_runtime(self, record));
    return dispatch_message(session->dispatch, record, &hit, false);
}

static struct error *read_switch(struct perf_backend *self, const struct perf_event_header *header,
                                 uint64_t *time)
{
    struct perf_session *session = &self->session;
    const struct perf_record *decoded = session->decoded;
    const struct perf_request *request = perf_events_find(
        &session->events, perf_record_id(&session->layout, header, header->size), &(uint64_t){0});
    size_t index = request && request->collector ? request->collector->index : 0;
    bool of_wakeups = request && request->attr.sample_type & PERF_SAMPLE_STREAM_ID;
    if (!perf_record_decode(of_wakeups ? &self->samplings[index].layout : &session->layout, header,
                            header->size, session->decoded) ||
        perf_session_count(session, decoded) || decoded->kind != PERF_KIND_SWITCH)
        return NULL;
    if (of_wakeups) {
        wakeups_note_switch(&self->wakeups, index, decoded->record.cpu);
        return NULL;
    }
    *time = decoded->record.time;
    if (!target_may_hold(&session->recording->target, decoded->record.pid) ||
        perf_events_is_repeat(&session->events, decoded->id, decoded->record.tid, header->type))
        return NULL;
    return switches_take_switch(&self->switches, decoded);
}

/* The records of each ring lie in a row, so a full ring's last ones come just before its mark. */
static struct error *read_samples(struct perf_backend *self)
{
    struct perf_session *session = &self->session;
    uint64_t sampled = session->recording->time, switched = sampled;
    const struct perf_event_header *header;
    bool lost = false, recounted = false;
    for (size_t offset = 0; (header = next_ring_record(&session->batch.samples, &offset));) {
        if (header->type == PERF_RECORD_SAMPLE) {
            TRY(read_sample(self, header, &sampled));
        } else if (header->type != RING_WAS_FULL) {
            TRY(read_switch(self, header, &switched));
        } else {
            const struct full_ring *mark = (const void *)header;
            if (!recounted)
                TRY(perf_session_recount(session, &lost));
            recounted = true;
            uint64_t until = mark->time - session->recording->clock_offset;
            if (lost && self->switches.collector)
                TRY(switches_note_gap(&self->switches, sampled, until, false));
            if (lost && self->switches.collector && mark->for_small_records)
                TRY(switches_note_gap(&self->switches, MAX(sampled, switched), until, true));
        }
    }
    return NULL;
}

static void compare_cpu_time(struct perf_backend *self)
{
    struct perf_session *session = &self->session;
    if (!session->cpu_time.processes.count ||
        (clock_now() < self->next_comparison && !session->recording->finished))
        return;
    uint64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);
    cpu_time_compare(&session->cpu_time, &session->recording->target,
                     perf_events_read_clocks(&session->events));
    used = clock_read(CLOCK_THREAD_CPUTIME_ID) - used;
    self->next_comparison =
        clock_now() + MAX((uint64_t)COMPARISON_INTERVAL, used * REST_AFTER_COMPARISON);
}

static struct error *read_backend(struct backend *backend, uint64_t *time)
{
    struct perf_backend *self = self_of(backend);
    const struct recording *recording = self->session.recording;
    *time = recording_now(recording) - (recording->finished ? 0 : LATENESS);
    compare_cpu_time(self);
    TRY(perf_session_read(&self->session));
    TRY(read_samples(self));
    return self->switches.collector && !recording->finished ? switches_poll(&self->switches) : NULL;
}

static void watch_runtime(struct backend *backend, const struct runtime_notice *notice)
{
    (void)notice;
    hurry(self_of(backend));
}

static struct error *update(struct backend *backend, struct backend_totals *totals)
{
    struct perf_backend *self = self_of(backend);
    const struct target *target = &self->session.recording->target;
    if (self->switches.collector)
        switches_explain(&self->switches);
    totals->foreign_samples = self->foreign_samples;
    TRY(perf_session_update(&self->session, perf_events_read_clocks(&self->session.events),
                            totals));
    /* The clocks then count the children too. */
    if (target->follows_threads && !target->follows_children && !perf_can_inherit_threads_only())
        totals->cpu_time = 0;
    return NULL;
}

static struct kernel_counts count(struct backend *backend, const struct collector *collector,
                                  size_t which)
{
    const struct perf_tally *tally = &self_of(backend)->session.tallies[collector->index];
    const struct sampling *sampling = &self_of(backend)->samplings[collector->index];
    uint64_t each = collector->attr.sample_period;
    if (collector->attr.freq)
        each = sampling->weight / MAX(sampling->samples, 1);
    else if (sampling->every)
        each = 1;
    return (struct kernel_counts){.lost = tally->lost,
                                  .lost_weight = tally->lost * each,
                                  .traps = collector->accounts[which].weight,
                                  .throttled = tally->throttled};
}

const struct backend_type perf_backend = {
    .name = "perf",
    .size = sizeof(struct perf_backend),
    .init = init,
    .deinit = deinit,
    .open = open_backend,
    .open_counter = open_counter,
    .open_probe = open_probe,
    .open_switches = open_switches,
    .open_drain = open_drain,
    .start = start,
    .stop = stop,
    .read = read_backend,
    .watch_runtime = watch_runtime,
    .update = update,
    .count = count,
};
