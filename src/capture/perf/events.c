#include "capture/perf/events.h"

#include "base/clock.h"
#include "capture/doctor/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <math.h>
#include <sys/ioctl.h>

/* Turns have random lengths, lest a program keep step with them. With many events they are longer.
 */
#define SHORTEST_TURN (80 * MILLISECOND)
enum { REST_AFTER_TURN = 250, TURN_SPREAD = 3 };
/* After each change. A repair may itself meet a task that is starting. */
enum { MOST_REPAIRS = 8 };
/* A thread's id may be used again by one that lacks the chosen event, so choices expire. */
#define CHOICE_LIFETIME (10 * SECOND)

void perf_events_deinit(struct perf_events *events)
{
    vector_for_each (event, &events->opened) {
        close_pointer(&event->fds[0]);
        close_pointer(&event->fds[1]);
    }
    vector_deinit(&events->opened);
    vector_deinit(&events->requests);
    map_deinit(&events->by_id);
    map_deinit(&events->attached);
    map_deinit(&events->choices);
}

/* From 0 up to 1. The clock's lowest digits are as unforeseeable as this needs. */
static double draw(void)
{
    return (double)(hash_integer(clock_now()) >> 11) / (double)(UINT64_C(1) << 53);
}

/*
 * Against a loop with the mean period, each timer drifts through the loop several times in its
 * turn. The last, unfinished pass is an error of about 0.1 / offset samples, and the offset keeps
 * that below the error of as many random samples. It is no larger than that needs, since a turn
 * also gets so much more or less than its share of the samples.
 */
static void choose_periods(struct perf_request *request)
{
    double period = (double)request->attr.sample_period;
    double least = CLAMP(sqrt(period / (double)(4 * SECOND)), 0.005, 0.065);
    double offset = least * (1 + draw() / 2) * (draw() < 0.5 ? 1 : -1);
    request->periods[0] = (uint64_t)MAX(period / (1 + offset), SHORTEST_TIMER_PERIOD);
    request->periods[1] = (uint64_t)MAX(period / (1 - offset), SHORTEST_TIMER_PERIOD);
}

static bool is_on_tasks(const struct target *target, enum perf_scope scope)
{
    return (scope == ON_TARGET || scope == ON_PROCESSES) && target_is_tasks(target);
}

static const u32_vector *cpus_of(const struct target *target, enum perf_scope scope)
{
    return scope == ON_PROCESSES || scope == ON_ALL_CPUS ? &target->online : &target->cpus;
}

static bool waits_for_exec(const struct perf_events *events, const struct perf_request *request)
{
    const struct target *target = &events->recording->target;
    return target->kind == TARGET_COMMAND && !events->running && request->scope == ON_TARGET;
}

static int current_fd(const struct perf_events *events, const struct opened_event *event)
{
    return event->fds[event->fds[1] < 0 ? 0 : events->turn];
}

/* FD is the WHICHth of the newest event. */
static struct error *prepare(struct perf_events *events, int fd, size_t which)
{
    const struct opened_event *event = vector_last(&events->opened);
    const struct perf_request *request = &events->requests.items[event->request];
    uint64_t id = 0;
    if (request->rings &&
        (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_set_fd(request->rings, event->cpu)) != 0 ||
         ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0))
        return error_from_errno(errno, "cannot give an event the buffer of CPU %u", event->cpu);
    TRY_ALLOC(!id || map_set(&events->by_id, id, 2 * (events->opened.count - 1) + which));
    return events->prepare && request->collector
               ? events->prepare(events->context, request, fd, which)
               : NULL;
}

/* PID and FLAGS are perf_event_open's. Sets *REFUSAL to its errno, or 0. */
static struct error *open_event(struct perf_events *events, size_t index, int pid, uint32_t cpu,
                                unsigned long flags, int *refusal)
{
    const struct perf_request *request = &events->requests.items[index];
    struct perf_event_attr attr = request->attr;
    struct opened_event opened = {{-1, -1}, (uint32_t)index, cpu, pid >= 0 && !flags};
    TRY_ALLOC(vector_push(&events->opened, opened));
    struct opened_event *event = vector_last(&events->opened);
    *refusal = 0;
    for (size_t which = 0; which < (request->periods[1] ? 2 : 1); which++) {
        attr.sample_period = request->periods[which];
        attr.enable_on_exec = waits_for_exec(events, request) && which == 0;
        event->fds[which] = perf_open(&attr, pid, (int)cpu, flags);
        if (event->fds[which] < 0) {
            *refusal = errno;
            event->retired = true;
            return NULL;
        }
        TRY(prepare(events, event->fds[which], which));
    }
    if (events->running)
        ioctl(current_fd(events, event), PERF_EVENT_IOC_ENABLE, 0);
    return NULL;
}

static struct error *thread_refusal(struct perf_events *events, int number, uint32_t tid,
                                    bool optional)
{
    struct task_status status = {.pid = tid};
    if (number == ESRCH || !read_task_status(tid, &status) || task_is_dead(&status))
        return NULL;
    bool forbidden = number == EACCES && !has_capability(CAP_SYS_ADMIN);
    if (forbidden && optional && !target_names(&events->recording->target, status.pid, tid)) {
        events->refused++;
        return NULL;
    }
    char subject[128];
    snprintf(subject, sizeof(subject), "process %u (%s)", status.pid, status.name);
    return forbidden ? error_because(
                           cause_of_refusal(CAP_SYS_ADMIN, CAUSE_NOT_ROOT),
                           error_create(ERROR_PERMISSION, "no permission to record %s", subject))
                     : perf_refusal(number, subject, false);
}

/* With OPTIONAL, a descendant that wick may not record is only counted. */
static struct error *open_on_thread(struct perf_events *events, size_t index, uint32_t tid,
                                    bool optional)
{
    const struct target *target = &events->recording->target;
    const struct perf_request *request = &events->requests.items[index];
    const u32_vector *cpus = cpus_of(target, request->scope);
    /* An event that writes nothing needs no ring, so one will do for all CPUs. */
    bool any_cpu = !request->rings && cpus->count == target->online.count;
    int refusal = 0;
    for (size_t i = 0; i < (any_cpu ? 1 : cpus->count) && !refusal; i++)
        TRY(open_event(events, index, (int)tid, any_cpu ? UINT32_MAX : cpus->items[i], 0,
                       &refusal));
    TRY_ALLOC(map_set(&events->attached, tid, 0));
    return refusal ? thread_refusal(events, refusal, tid, optional) : NULL;
}

static struct error *cgroup_refusal(const struct target *target)
{
    /* The kernel brings that controller into the unified hierarchy along with any other. */
    if (target->cgroup_v2)
        return error_create(ERROR_UNSUPPORTED,
                            "the cgroup %s has no perf_event controller; enable any controller "
                            "(`echo +pids >/sys/fs/cgroup/cgroup.subtree_control`), or, if "
                            "/sys/fs/cgroup/perf_event exists, give a cgroup from there",
                            target->cgroup_path);
    return error_create(ERROR_UNSUPPORTED,
                        "the cgroup %s is not in the hierarchy that has the perf_event "
                        "controller; `grep perf_event /proc/mounts /proc/cgroups` shows it",
                        target->cgroup_path);
}

static struct error *open_on_cpu(struct perf_events *events, size_t index, uint32_t cpu)
{
    const struct target *target = &events->recording->target;
    bool by_cgroup =
        target->kind == TARGET_CGROUP && events->requests.items[index].scope != ON_CPUS;
    int refusal;
    TRY(open_event(events, index, by_cgroup ? target->cgroup : -1, cpu,
                   by_cgroup ? PERF_FLAG_PID_CGROUP : 0, &refusal));
    if (by_cgroup && (refusal == ENOENT || refusal == EBADF))
        return cgroup_refusal(target);
    return refusal ? perf_refusal(refusal, "whole CPUs", true) : NULL;
}

struct error *perf_events_open(struct perf_events *events, struct perf_request request)
{
    const struct target *target = &events->recording->target;
    bool on_tasks = is_on_tasks(target, request.scope);
    request.attr.read_format = perf_read_format();
    request.attr.inherit = on_tasks && (request.scope == ON_PROCESSES || target->follows_threads);
    request.attr.inherit_thread =
        request.attr.inherit && !target->follows_children && perf_can_inherit_threads_only();
    request.periods[0] = request.attr.sample_period;
    if (request.collector && request.collector->timer && request.attr.sample_period)
        choose_periods(&request);
    size_t index = events->requests.count;
    TRY_ALLOC(vector_push(&events->requests, request));
    if (!on_tasks) {
        vector_for_each (cpu, cpus_of(target, request.scope))
            TRY(open_on_cpu(events, index, *cpu));
        return NULL;
    }
    vector_for_each (tid, &target->threads)
        TRY(open_on_thread(events, index, *tid, true));
    for (size_t i = 0; request.scope == ON_PROCESSES && i < target->siblings.count; i++)
        TRY(open_on_thread(events, index, target->siblings.items[i], true));
    return NULL;
}

/* Such a thread may have inherited the events too. Repeated records can be dropped; counts can't.
 */
struct error *perf_events_attach_new(struct perf_events *events, size_t *count)
{
    const struct target *target = &events->recording->target;
    *count = 0;
    vector_for_each (tid, &target->threads) {
        if (map_find(&events->attached, *tid))
            continue;
        for (size_t i = 0; i < events->requests.count; i++) {
            const struct perf_request *request = &events->requests.items[i];
            if (request->rings && is_on_tasks(target, request->scope)) {
                events->may_repeat = true;
                TRY(open_on_thread(events, i, *tid, true));
            }
        }
        TRY_ALLOC(map_set(&events->attached, *tid, 0));
        ++*count;
    }
    return NULL;
}

struct error *perf_events_attach_again(struct perf_events *events, const u32_vector *tids)
{
    events->may_repeat = true;
    vector_for_each (tid, tids)
        for (size_t i = 0; i < events->requests.count; i++)
            if (is_on_tasks(&events->recording->target, events->requests.items[i].scope))
                TRY(open_on_thread(events, i, *tid, false));
    return NULL;
}

struct error *perf_events_reopen(struct perf_events *events, uint32_t cpu, bool *any)
{
    *any = false;
    for (size_t i = 0, count = events->opened.count; i < count; i++) {
        struct opened_event *event = &events->opened.items[i];
        if (event->on_task || event->retired || event->cpu != cpu)
            continue;
        *any = event->retired = true;
        ioctl(current_fd(events, event), PERF_EVENT_IOC_DISABLE, 0);
        TRY(open_on_cpu(events, event->request, cpu));
    }
    return NULL;
}

void perf_events_enable(struct perf_events *events, bool enable)
{
    vector_for_each (event, &events->opened)
        if (!event->retired && !waits_for_exec(events, &events->requests.items[event->request]))
            ioctl(current_fd(events, event),
                  enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    events->running = enable;
    events->next_turn = clock_now() + SHORTEST_TURN;
    events->repairs_left = enable ? MOST_REPAIRS : 0;
}

/* In this order, a delay in between is a shortfall that shows, and not time counted twice. */
static void run_current(const struct perf_events *events, const struct opened_event *event)
{
    if (event->fds[1] >= 0)
        ioctl(event->fds[!events->turn], PERF_EVENT_IOC_DISABLE, 0);
    ioctl(current_fd(events, event), PERF_EVENT_IOC_ENABLE, 0);
}

uint64_t perf_events_take_turns(struct perf_events *events)
{
    uint64_t now = clock_now();
    if (!events->running || now < events->next_turn)
        return events->running ? events->next_turn : 0;
    uint64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);
    events->turn = !events->turn;
    vector_for_each (event, &events->opened)
        if (event->fds[1] >= 0 && !event->retired)
            run_current(events, event);
    used = clock_read(CLOCK_THREAD_CPUTIME_ID) - used + events->repair_time;
    events->repair_time = 0;
    events->repairs_left = MOST_REPAIRS;
    if (now >= events->next_choice) {
        map_deinit(&events->choices);
        events->next_choice = now + CHOICE_LIFETIME;
    }
    double shortest = (double)MAX(SHORTEST_TURN, used * REST_AFTER_TURN);
    return events->next_turn = now + (uint64_t)(shortest * (1 + TURN_SPREAD * draw()));
}

void perf_events_repair(struct perf_events *events)
{
    if (!events->repairs_left)
        return;
    events->repairs_left--;
    uint64_t started = clock_read(CLOCK_THREAD_CPUTIME_ID);
    vector_for_each (event, &events->opened)
        if (!event->retired && events->requests.items[event->request].attr.inherit)
            run_current(events, event);
    events->repair_time += clock_read(CLOCK_THREAD_CPUTIME_ID) - started;
}

const struct perf_request *perf_events_find(const struct perf_events *events, uint64_t id,
                                            uint64_t *period)
{
    const uint64_t *found = map_find(&events->by_id, id);
    if (!found)
        return NULL;
    const struct perf_request *request =
        &events->requests.items[events->opened.items[*found / 2].request];
    *period = request->periods[*found % 2];
    return request;
}

bool perf_events_is_repeat(struct perf_events *events, uint64_t id, uint32_t tid, uint32_t kind)
{
    const uint64_t *found = events->may_repeat ? map_find(&events->by_id, id) : NULL;
    if (likely(!found))
        return false;
    const struct opened_event *event = &events->opened.items[*found / 2];
    uint64_t number = *found / 2 + 1;
    uint64_t *chosen = map_insert(
        &events->choices, hash_pair(pack_pair(tid, kind), pack_pair(event->cpu, event->request)));
    if (chosen && !*chosen)
        *chosen = number;
    return chosen && *chosen != number;
}

static struct perf_reading read_sum(const struct perf_events *events,
                                    const struct collector *collector, bool clocks)
{
    struct perf_reading sum = {0};
    vector_for_each (event, &events->opened) {
        const struct perf_request *request = &events->requests.items[event->request];
        if (request->collector != collector || !request->rings != clocks)
            continue;
        perf_add_reading(event->fds[0], &sum);
        perf_add_reading(event->fds[1], &sum);
    }
    return sum;
}

struct perf_reading perf_events_read(const struct perf_events *events,
                                     const struct collector *collector)
{
    return read_sum(events, collector, false);
}

uint64_t perf_events_read_clocks(const struct perf_events *events)
{
    return read_sum(events, NULL, true).count;
}
