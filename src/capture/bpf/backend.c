/*
 * The back end that runs eBPF programs (kernel/). They follow the target's tasks themselves, and
 * send the live part of each stack through one ring. Timers are on whole CPUs, since one for each
 * task would miss the processes that live less than one period.
 */
#include "capture/bpf/backend.h"

#include "capture/bpf/packets.h"
#include "capture/perf/session.h"

#include <errno.h>

enum {
    STORM_RATE = 20000, /* hits a second of one event, on all CPUs, that all get a stack */
    LARGEST_RING = 64 << 20,
};

struct bpf_backend {
    struct backend base;
    struct perf_session session;
    struct programs *programs;
    struct packet_reader reader;
    const struct settings *settings;
    bool only_timers;
    uint8_t first_timers[MOST_COLLECTORS], timer_count;
    fd_vector probes; /* never enabled: that they are open arms them */
};

static struct bpf_backend *self_of(struct backend *backend)
{
    return (struct bpf_backend *)backend;
}

struct programs *programs_of(struct backend *backend)
{
    return self_of(backend)->programs;
}

static uint64_t ring_size(const struct recording *recording, bool only_timers)
{
    /* A quarter of a second of typical samples. */
    uint64_t wanted = recording->target.cpus.count * recording->frequency * UINT64_C(800);
    uint64_t size = !only_timers                               ? 32 << 20
                    : recording->frequency <= SYSTEM_FREQUENCY ? 4 << 20
                                                               : 16 << 20;
    while (size < wanted && size < LARGEST_RING)
        size *= 2;
    return size;
}

static void complete_settings(struct bpf_backend *self, struct settings *settings)
{
    const struct recording *recording = self->session.recording;
    const struct capture_options *options = recording->options;
    const struct target *target = &recording->target;
    self->only_timers = true;
    for_each_collector (collector, self->session.dispatch->collectors) {
        struct collector_settings *own = collector_settings(collector);
        own->paced = collector->paced;
        settings->thins_hits |= !collector->paced;
        own->urgent = collector->trigger;
        own->counts_idle |= target->kind == TARGET_SYSTEM && (collector->paced || options->idle);
        self->only_timers &= collector->paced && !collector->type->handle;
    }
    settings->ring_size = ring_size(recording, self->only_timers);
    settings->storm_interval = SECOND / STORM_RATE * MIN(target->cpus.count, 16);
    settings->own_pid = (uint32_t)getpid();
    settings->pid_namespace = inner_pid_namespace();
    settings->scope = target_is_tasks(target)         ? SCOPE_TASKS
                      : target->kind == TARGET_CGROUP ? SCOPE_CGROUP
                                                      : SCOPE_SYSTEM;
    settings->follows_threads = target->follows_threads;
    settings->follows_children = target->follows_children;
    settings->marks_pids = target_is_tasks(target) && target->online.count > MOST_INHERITED_EVENTS;
    settings->kernel_frames = !options->user_only;
    settings->user_frames = !options->kernel_only;
    settings->some_cpus = options->cpus.count > 0;
    vector_for_each (cpu, &options->cpus)
        settings->cpus[*cpu % MOST_CPUS / 8] |= (uint8_t)(1 << *cpu % 8);
}

static struct error *attach_counter(void *context, const struct perf_request *request, int fd,
                                    size_t which)
{
    struct bpf_backend *self = context;
    const struct collector *collector = request->collector;
    size_t timer = collector->timer ? 1 + self->first_timers[collector->index] + which : 0;
    return programs_attach(self->programs, "on_counter", fd, COOKIE(collector->index, timer));
}

static struct error *init(struct backend *backend, struct dispatch *dispatch,
                          struct program_plan *plan)
{
    struct bpf_backend *self = self_of(backend);
    backend->stack_limit = STACK_COPY_LIMIT;
    TRY(perf_session_init(&self->session, dispatch));
    self->session.events.prepare = attach_counter;
    self->session.events.context = self;
    self->reader.dispatch = dispatch;
    self->settings = &plan->settings;
    complete_settings(self, &plan->settings);
    dispatch->recording->sees_kernel = true;
    return programs_create(&dispatch->recording->target, plan, &self->programs);
}

static void deinit(struct backend *backend)
{
    struct bpf_backend *self = self_of(backend);
    programs_destroy(self->programs);
    perf_session_deinit(&self->session);
    close_all(&self->probes);
    packet_reader_deinit(&self->reader);
}

static struct error *open_backend(struct backend *backend)
{
    struct bpf_backend *self = self_of(backend);
    struct perf_session *session = &self->session;
    const struct target *target = &session->recording->target;
    TRY(open_largest_rings(&target->online, 0, &session->task_rings, NULL));
    if (self->settings->marks_pids)
        session->followed_pids = programs_followed_pids(self->programs);
    TRY(perf_session_open_task_records(session));
    return target_is_tasks(target) ? NULL : perf_session_open_clocks(session);
}

static struct error *open_counter(struct backend *backend, struct collector *collector)
{
    struct bpf_backend *self = self_of(backend);
    struct perf_event_attr attr = collector->attr;
    /* The program counts, so that only the target's occurrences count. */
    if (collector_settings(collector)->every)
        attr.sample_period = 1;
    self->first_timers[collector->index] = self->timer_count;
    if (collector->timer)
        self->timer_count += 2;
    /* The program lets no sample into the ring; what comes there is word of throttling. */
    return perf_events_open(
        &self->session.events,
        (struct perf_request){attr, ON_CPUS, &self->session.task_rings, collector});
}

/* The program runs for every task's hits, whichever task the event is of. */
static struct error *open_probe(struct backend *backend, struct collector *collector, uint32_t id,
                                int fd, const char *program)
{
    struct bpf_backend *self = self_of(backend);
    if (fd < 0) {
        struct perf_event_attr attr = perf_attr(PERF_TYPE_TRACEPOINT, id);
        fd = perf_open(&attr, 0, -1, 0);
        if (fd < 0)
            return perf_refusal(errno, collector->name, false);
        TRY(keep_fd(&self->probes, fd));
    }
    struct error *error = programs_attach(self->programs, program, fd, collector->index);
    return error ? error_wrap(error, "cannot record %s", collector->name) : NULL;
}

/* An exit's record comes through another ring, in case the thread's last switch is lost. */
static struct error *note_exit(void *context, const struct record *record)
{
    struct bpf_backend *self = context;
    struct message exiting = {MESSAGE_EXITING, (uint8_t)(self->settings->wait_collector - 1)};
    return record->type == RECORD_EXIT ? dispatch_note(self->session.dispatch, record, exiting)
                                       : NULL;
}

static struct error *open_switches(struct backend *backend, struct collector *collector)
{
    (void)collector;
    self_of(backend)->session.observer = (struct record_sink){note_exit, backend};
    return NULL;
}

static struct error *open_drain(struct backend *backend)
{
    struct bpf_backend *self = self_of(backend);
    struct drain_options options = {.packet_fd = programs_ring(self->programs),
                                    .packet_ring_size = self->settings->ring_size,
                                    .lazy = self->only_timers};
    options.frequency = self->only_timers ? self->session.recording->frequency : 0;
    TRY(perf_session_open_drain(&self->session, options));
    backend->fd = drain_fd(self->session.drain);
    return NULL;
}

static struct error *start(struct backend *backend)
{
    struct bpf_backend *self = self_of(backend);
    struct perf_session *session = &self->session;
    struct recording *recording = session->recording;
    perf_session_start(session);
    bool more = true;
    for (size_t round = 0; more; round++) {
        TRY(perf_session_catch_up(session, round, &more));
        TRY(programs_adopt(self->programs, &recording->target));
    }
    programs_controls(self->programs)->recording = recording_now(recording);
    if (!follows_waits(self->settings) || !target_has_waiting_threads(&recording->target))
        return NULL;
    if (self->settings->wait_collector)
        TRY(programs_iterate(self->programs, "find_waiting"));
    if (self->settings->lock_collector)
        TRY(programs_iterate(self->programs, "find_futex_waits"));
    /* Their stacks must be fetched before they wake. */
    TRY(perf_session_read(session));
    return read_packets(&self->reader, &session->batch, 0);
}

static void stop(struct backend *backend)
{
    programs_controls(self_of(backend)->programs)->recording = 0;
    perf_events_enable(&self_of(backend)->session.events, false);
}

/*
 * A timer's samples don't depend on each other, so none need wait for a straggler. The mappings
 * that they need are older than they are, and have been read by now.
 */
static struct error *read_backend(struct backend *backend, uint64_t *time)
{
    struct bpf_backend *self = self_of(backend);
    struct batch *batch = &self->session.batch;
    const struct recording *recording = self->session.recording;
    *time = recording_now(recording) - (recording->finished || self->only_timers ? 0 : LATENESS);
    TRY(perf_session_read(&self->session));
    if (!batch->times.length)
        TRY(drain_take_packets(self->session.drain, batch));
    while (batch->times.length) {
        uint64_t last;
        memcpy(&last, batch->times.data + batch->times.length - sizeof(last), sizeof(last));
        struct error *error = read_packets(&self->reader, batch, *time);
        drain_return_packet(self->session.drain, batch);
        TRY(error);
        if (last > *time)
            break;
        TRY(drain_take_packets(self->session.drain, batch));
    }
    return NULL;
}

static void limit_stack(struct backend *backend, uint32_t tid, uint64_t top)
{
    programs_set_stack_top(self_of(backend)->programs, tid, top);
}

static void skip_frames(struct backend *backend, uint32_t tid, const struct large_frames *frames)
{
    struct frame_insides insides;
    _Static_assert(sizeof(insides) == sizeof(*frames), "the two are laid out alike");
    memcpy(&insides, frames, sizeof(insides));
    programs_set_large_frames(self_of(backend)->programs, tid, &insides);
}

static void watch_runtime(struct backend *backend, const struct runtime_notice *notice)
{
    programs_watch_runtime(self_of(backend)->programs, notice);
}

static struct error *update(struct backend *backend, struct backend_totals *totals)
{
    struct bpf_backend *self = self_of(backend);
    struct losses losses = programs_losses(self->programs);
    totals->unfollowed_tasks = losses.tasks;
    totals->lost_arguments = losses.arguments;
    totals->foreign_samples = self->reader.foreign_samples;
    uint64_t counted =
        programs_cpu_time(self->programs) + perf_events_read_clocks(&self->session.events);
    return perf_session_update(&self->session, counted, totals);
}

static struct kernel_counts count(struct backend *backend, const struct collector *collector,
                                  size_t which)
{
    struct bpf_backend *self = self_of(backend);
    struct event_counts sum = programs_count(self->programs, collector->index, which);
    return (struct kernel_counts){
        sum.offered, sum.lost,    sum.lost_weight,
        sum.traps,   sum.thinned, self->session.tallies[collector->index].throttled};
}

const struct backend_type bpf_backend = {
    .name = "bpf",
    .runs_programs = true,
    .size = sizeof(struct bpf_backend),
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
    .limit_stack = limit_stack,
    .skip_frames = skip_frames,
    .watch_runtime = watch_runtime,
    .update = update,
    .count = count,
};
