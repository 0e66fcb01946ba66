#include "capture/perf/session.h"

#include "capture/doctor/refusal.h"
#include "capture/perf/hotplug.h"
#include "capture/target/family.h"

#define SCALING_WINDOW (100 * MILLISECOND)

struct error *perf_session_init(struct perf_session *session, struct dispatch *dispatch)
{
    session->dispatch = dispatch;
    session->recording = session->events.recording = dispatch->recording;
    session->kernel_counts_losses = perf_counts_losses();
    TRY_ALLOC(session->decoded = malloc(sizeof(*session->decoded)));
    return follow_cpus(&session->events, &session->cpus);
}

void perf_session_deinit(struct perf_session *session)
{
    drain_destroy(session->drain);
    perf_events_deinit(&session->events);
    ring_set_deinit(&session->sample_rings);
    ring_set_deinit(&session->task_rings);
    batch_deinit(&session->batch);
    map_deinit(&session->cpus);
    cpu_time_deinit(&session->cpu_time);
    free(session->decoded);
}

struct error *perf_session_open_task_records(struct perf_session *session)
{
    struct perf_event_attr attr = perf_dummy_attr();
    attr.ksymbol = 1; /* the names of new eBPF programs, since Linux 5.1 */
    attr.ksymbol = !perf_try(&attr, 0, -1);
    attr.cgroup = perf_can_sample_cgroups();
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
    session->layout = perf_layout_from_attr(&attr, THIS_MACHINE);
    enum perf_scope scope = session->followed_pids ? ON_ALL_CPUS : ON_PROCESSES;
    return perf_events_open(&session->events,
                            (struct perf_request){attr, scope, &session->task_rings});
}

struct error *perf_session_open_clocks(struct perf_session *session)
{
    /* A counting clock runs in the kernel too, whatever is excluded. */
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
    attr.exclude_kernel = 1;
    if (session->recording->target.kind == TARGET_SYSTEM)
        return NULL;
    return perf_events_open(&session->events, (struct perf_request){attr, ON_TARGET});
}

struct error *perf_session_open_drain(struct perf_session *session, struct drain_options options)
{
    const struct target *target = &session->recording->target;
    options.samples = &session->sample_rings;
    options.tasks = &session->task_rings;
    options.limit = target->kind == TARGET_SYSTEM ? 16 << 20 : 48 << 20;
    TRY(drain_create(&options, &session->drain));
    vector_for_each (fd, &target->pidfds)
        TRY(drain_watch(session->drain, *fd));
    return drain_watch(session->drain, target->child.pidfd);
}

void perf_session_start(struct perf_session *session)
{
    cpu_time_start(&session->cpu_time, &session->recording->target);
    perf_events_enable(&session->events, true);
    drain_wake_at(session->drain, session->events.next_turn);
}

struct error *perf_session_catch_up(struct perf_session *session, size_t round, bool *more)
{
    /* A target that starts threads all the time always has new ones, which have inherited. */
    enum { MOST_ROUNDS = 4 };
    struct target *target = &session->recording->target;
    size_t added = 0;
    if (target->kind == TARGET_RUNNING || target->kind == TARGET_SELF) {
        TRY(target_list(target));
        perf_events_repair(&session->events);
        TRY(perf_events_attach_new(&session->events, &added));
    }
    /* The caller may follow tasks in a way of its own, which starts only after the first listing.
     */
    *more = (added || (!round && target->kind == TARGET_RUNNING)) && round + 1 < MOST_ROUNDS;
    return NULL;
}

static struct error *take_task_record(void *context, const struct record *record)
{
    struct perf_session *session = context;
    TRY(dispatch_task_record(session->dispatch, record));
    return session->observer.take ? session->observer.take(session->observer.context, record)
                                  : NULL;
}

/* Tells what the records that were missed since TIME would have. */
static struct error *describe_again(struct perf_session *session, uint32_t pid, uint64_t time)
{
    struct record_sink sink = {take_task_record, session};
    struct task_status status;
    if (!read_task_status(pid, &status))
        return NULL;
    struct record exec = {RECORD_NAME, time, pid, pid, CPU_UNKNOWN, .name = {status.name, true}};
    TRY(take_task_record(session, &exec));
    TRY(procfs_read_tasks(pid, time, sink));
    return procfs_read_mappings(pid, time, sink);
}

static struct error *report_detachment(struct recording *recording, const char *name)
{
    return add_incident(recording, INCIDENT_DETACHED,
                        remedy_for(cause_of_refusal(CAP_SYS_ADMIN, CAUSE_PRIVILEGED_COMMAND)),
                        "%s is set-user-ID, set-group-ID or unreadable, or has capabilities, so "
                        "the kernel stopped recording it and its children",
                        name);
}

/*
 * The kernel takes a task's perf events away when it runs a program with privileges. It reports
 * that as an exit, though the task goes on. Root may open them again, on it and on the
 * children that it has started since. Its older children have kept theirs.
 */
static struct error *follow_exit(struct perf_session *session, const struct record *exit)
{
    struct recording *recording = session->recording;
    const struct target *target = &recording->target;
    if (exit->pid != exit->tid || !target_is_tasks(target) || !target->follows_threads ||
        session->followed_pids)
        return NULL;
    struct task_status status;
    if (!runs_with_privileges(exit->pid) || !read_task_status(exit->pid, &status)) {
        bool never_ran = target->kind == TARGET_COMMAND && !session->command_has_run;
        return never_ran && geteuid() ? report_detachment(recording, target->child.name) : NULL;
    }
    cleanup_vector u32_vector pids = {0}, tids = {0};
    TRY_ALLOC(vector_push(&pids, exit->pid));
    TRY(list_family(&pids, target->follows_children, &session->events.attached, &tids));
    cleanup(error_destroy_pointer) struct error *error =
        perf_events_attach_again(&session->events, &tids);
    if (error)
        return report_detachment(recording, status.name);
    session->command_has_run = true;
    vector_for_each (pid, &pids)
        TRY(describe_again(session, *pid, exit->time + 1));
    return NULL;
}

bool perf_session_count(struct perf_session *session, const struct perf_record *decoded)
{
    if (decoded->kind != PERF_KIND_LOST && decoded->kind != PERF_KIND_THROTTLE)
        return false;
    const struct perf_request *request =
        perf_events_find(&session->events, decoded->id, &(uint64_t){0});
    struct perf_tally *tally =
        &session
             ->tallies[request && request->collector ? request->collector->index : MOST_COLLECTORS];
    if (decoded->kind == PERF_KIND_THROTTLE)
        tally->throttled++;
    else if (!session->kernel_counts_losses)
        tally->lost += decoded->details.lost;
    else
        session->has_uncounted_losses = true;
    return true;
}

/* A record of losses comes only with the next one that fits, which may be never. */
struct error *perf_session_recount(struct perf_session *session, bool *more)
{
    *more = !session->kernel_counts_losses;
    if (*more && session->recording->finished)
        return add_incident(session->recording, "uncounted losses",
                            "give wick more CPU time, or record on Linux 6.0 or later",
                            "a buffer was full at the end, and this kernel does not count what "
                            "was lost then");
    for (size_t i = 0; session->kernel_counts_losses && i <= session->dispatch->collectors->count;
         i++) {
        bool tasks = i == session->dispatch->collectors->count;
        struct perf_tally *tally = &session->tallies[tasks ? MOST_COLLECTORS : i];
        uint64_t lost = perf_events_read(&session->events,
                                         tasks ? NULL : &session->dispatch->collectors->items[i])
                            .lost;
        *more |= lost > tally->lost;
        tally->lost = lost;
    }
    return NULL;
}

static bool is_marked(const struct perf_session *session, uint32_t pid)
{
    return session->followed_pids[pid % MOST_PIDS / 64] >> pid % 64 & 1;
}

static bool is_followed(const struct perf_session *session, const struct record *record)
{
    if (!session->followed_pids || record->type == RECORD_KERNEL_SYMBOL ||
        record->type == RECORD_CGROUP || is_marked(session, record->pid))
        return true;
    /* A fork's record is written just before the child is marked. */
    return record->type == RECORD_FORK && session->recording->target.follows_children &&
           is_marked(session, record->fork.parent_pid);
}

static struct error *read_task_record(struct perf_session *session,
                                      const struct perf_event_header *header)
{
    struct perf_record *decoded = session->decoded;
    const struct record *record = &decoded->record;
    if (header->type == RING_WAS_FULL)
        return perf_session_recount(session, &(bool){0});
    if (header->type == PERF_RECORD_SAMPLE ||
        !perf_record_decode(&session->layout, header, header->size, decoded) ||
        perf_session_count(session, decoded) || decoded->kind != PERF_KIND_RECORD ||
        !is_followed(session, record) ||
        perf_events_is_repeat(&session->events, decoded->id, record->tid, header->type))
        return NULL;
    session->command_has_run |= record->type == RECORD_NAME && record->name.exec;
    if (record->type == RECORD_FORK && record->pid == record->tid)
        TRY_ALLOC(map_set(&session->events.attached, record->pid, 0));
    else if (record->type == RECORD_EXIT)
        map_remove(&session->events.attached, record->tid);
    TRY(take_task_record(session, record));
    return record->type == RECORD_EXIT ? follow_exit(session, record) : NULL;
}

struct timed_record {
    uint64_t time;
    const struct perf_event_header *header;
};

static int compare_records(const void *first, const void *second)
{
    const struct timed_record *a = first, *b = second;
    return COMPARE(a->time, b->time) ?: COMPARE(a->header, b->header);
}

/* Each CPU's come in a row, and those who observe them want an exec after its fork. */
static struct error *read_task_records(struct perf_session *session)
{
    cleanup_vector VECTOR(struct timed_record) records = {0};
    const struct perf_event_header *header;
    bool any_started = false;
    for (size_t offset = 0; (header = next_ring_record(&session->batch.tasks, &offset));) {
        any_started |= header->type == PERF_RECORD_FORK;
        uint64_t time = perf_record_time(&session->layout, header, header->size);
        TRY_ALLOC(vector_push(&records, (struct timed_record){time, header}));
    }
    if (any_started)
        perf_events_repair(&session->events);
    vector_sort(&records, compare_records);
    vector_for_each (record, &records)
        TRY(read_task_record(session, record->header));
    return NULL;
}

static bool needs_hardware(const struct collector *collector)
{
    return collector->paced && !collector->timer;
}

/*
 * With more events than the CPU has counters, the kernel lets them take turns. A sample then stands
 * for the time that its event was not counting too.
 */
static void scale_shared_counters(struct perf_session *session)
{
    for_each_collector (collector, session->dispatch->collectors) {
        if (!needs_hardware(collector))
            continue;
        struct perf_tally *tally = &session->tallies[collector->index];
        tally->total = perf_events_read(&session->events, collector);
        /* An event of a task on one CPU counts as enabled while the task runs on another. */
        if (session->sample_rings.rings.count && target_is_tasks(&session->recording->target))
            tally->total.enabled = perf_events_read_clocks(&session->events);
        if (tally->total.running <= tally->window_start.running)
            continue;
        collector->scale = perf_scale(&tally->window_start, &tally->total);
        tally->window_start = tally->total;
    }
}

struct error *perf_session_read(struct perf_session *session)
{
    drain_wake_at(session->drain, perf_events_take_turns(&session->events));
    if (clock_now() >= session->next_scaling || session->recording->finished) {
        session->next_scaling = clock_now() + SCALING_WINDOW;
        scale_shared_counters(session);
    }
    uint64_t known = recording_now(session->recording);
    TRY(drain_take(session->drain, &session->batch));
    TRY(read_task_records(session));
    for_each_collector (collector, session->dispatch->collectors)
        if (collector->type->read)
            TRY(collector->type->read(collector, session->dispatch, known));
    return NULL;
}

struct error *perf_session_update(struct perf_session *session, uint64_t counted,
                                  struct backend_totals *totals)
{
    struct recording *recording = session->recording;
    if (session->has_uncounted_losses || (recording->finished && session->kernel_counts_losses))
        TRY(perf_session_recount(session, &(bool){0}));
    session->has_uncounted_losses = false;
    totals->cpu_time = cpu_time_used(&session->cpu_time, &recording->target, counted);
    totals->lost_task_records = session->tallies[MOST_COLLECTORS].lost;
    for_each_collector (collector, session->dispatch->collectors) {
        const struct perf_reading *total = &session->tallies[collector->index].total;
        bool shared = needs_hardware(collector) && total->enabled > SCALING_WINDOW / 10 &&
                      (!total->running || perf_scale(&(struct perf_reading){0}, total) > 1);
        set_problem(recording, "shared counter", collector->name,
                    shared ? "record fewer hardware events at once, or end other users of the "
                             "counters"
                           : NULL,
                    "%s had a hardware counter for only %s of the time, so its weights are scaled "
                    "up to an estimate",
                    collector->name,
                    format_share((double)total->running, (double)total->enabled).text);
    }
    if (session->events.refused)
        set_problem(recording, "refused", NULL,
                    remedy_for(cause_of_refusal(CAP_SYS_ADMIN, CAUSE_NOT_ROOT)),
                    "some of the target's descendants belong to another user or have privileges, "
                    "and may be missing");
    return follow_cpus(&session->events, &session->cpus);
}
