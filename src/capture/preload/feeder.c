/*
 * The feeder that preloads a library into the command (library/). It needs no privileges, and a
 * call that is not sampled costs a few instructions, where a probe costs a trap.
 */
#include "base/cause.h"
#include "base/os/thread.h"
#include "capture/backend.h"
#include "capture/event/alloc_feeder.h"
#include "capture/preload/relay.h"
#include "capture/preload/survey.h"

#define TICK (100 * MILLISECOND)
enum { FADING_TICKS = 32 }; /* for about so long, a peak makes the sampling coarser */

/* The accountant starts with this. Until it asks for more, only the library's budget thins. */
enum { NOMINAL_INTERVAL = 1024 };

struct preload {
    struct collector *collector;
    struct host host;
    struct survey survey;
    struct followed followed;
    struct relay relay;
    uint64_t held, next_tick, next_memory_check;
    struct shortfalls {
        uint64_t lost, lost_bytes, unreadable, confined;
    } reported;
};

struct error *preload_examine(void *state, struct collector *collector, bool *suits)
{
    struct preload *self = state;
    const struct recording *recording = collector->recording;
    self->collector = collector;
    if (!host_suits_command(&recording->target.child))
        return error_create(ERROR_UNSUPPORTED,
                            "%s is static, privileged, for another machine, or run with a "
                            "sanitizer",
                            recording->target.child.name);
    TRY(host_open(&self->host, &recording->options->run_as));
    return survey_command(&self->survey, collector, suits);
}

static struct error *plan(void *state, struct collector *collector, const struct alloc_needs *needs)
{
    struct preload *self = state;
    self->host.channel->wants_frees = needs->frees;
    self->host.channel->adapts = !needs->interval;
    struct settings *settings = &collector->plan->settings;
    if (settings->alloc_collector)
        return NULL;
    settings->alloc_collector = collector->index + 1U;
    settings->page_size = (unsigned)getpagesize();
    return collector_use_program(collector, "on_resident_memory");
}

static struct error *open_preload(void *state, struct collector *collector)
{
    struct preload *self = state;
    collector->cost = 0;
    self->followed = (struct followed){collector->recording, &self->host, collector->name};
    self->relay = (struct relay){collector, &self->followed, {self->host.channel}};
    return host_give_library(&self->host, collector->recording);
}

static void set_interval(void *state, uint64_t interval)
{
    struct preload *self = state;
    bool is_asked_for = self->collector->recording->options->alloc_interval;
    self->host.channel->interval = is_asked_for || interval > NOMINAL_INTERVAL ? interval : 0;
}

static void note_held(void *state, uint64_t bytes)
{
    struct preload *self = state;
    self->held = MAX(self->held, bytes);
}

static struct error *observe(void *state, const struct record *record)
{
    struct preload *self = state;
    TRY(followed_observe(&self->followed, record));
    return record->type == RECORD_MAP && !host_is_library(&self->host, &record->map)
               ? survey_mapping(&self->survey, record)
               : NULL;
}

/* Without eBPF, nothing tells of a process's growth. Looking takes at most a hundredth of the time.
 */
static struct error *check_memory(struct preload *self, struct dispatch *dispatch)
{
    enum { REST_FACTOR = 100 };
    uint64_t start = clock_now(), now = recording_now(self->collector->recording), kilobytes;
    if (self->collector->backend->type->runs_programs || start < self->next_memory_check)
        return NULL;
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&self->followed.processes, &position));) {
        const struct followed_process *process = map_value_pointer(slot->value);
        uint32_t pid = (uint32_t)slot->key;
        if (!process->has_library || !process->threads ||
            !read_keyed_number(task_path(pid, "status").text, "RssAnon:", 10, &kilobytes))
            continue;
        struct message message = {
            MESSAGE_RESIDENT, self->collector->index,
            .resident = {kilobytes * 1024, process->began, process->is_forked}};
        memcpy(message.resident.name, process->name, COMM_SIZE);
        TRY(dispatch_note(dispatch, &(struct record){RECORD_NOTE, now, pid, pid}, message));
    }
    self->next_memory_check = start + (clock_now() - start) * REST_FACTOR;
    return NULL;
}

static struct error *read_channel(void *state, struct dispatch *dispatch, uint64_t known)
{
    struct preload *self = state;
    TRY(host_listen(&self->host, self->collector->backend->fd));
    if (self->collector->recording->finished)
        host_close(&self->host);
    if (clock_now() >= self->next_tick) {
        self->next_tick = clock_now() + TICK;
        self->host.channel->held = self->held;
        self->held -= self->held / FADING_TICKS;
        self->host.channel->tick++;
    }
    TRY(check_memory(self, dispatch));
    bool more;
    TRY(relay_entries(&self->relay, dispatch, known, &more));
    followed_sweep(&self->followed);
    if (more)
        wakeup_send(self->host.ready);
    return NULL;
}

/* A diff judges noise by an event's period: the one interval that would give as much of it. */
static void raise_periods(struct preload *self)
{
    uint64_t period = (uint64_t)(self->relay.variance / MAX(self->relay.bytes, 1));
    for (size_t which = 0; which < EVENTS_PER_COLLECTOR; which += 2) {
        struct event *event = collector_event(self->collector, which);
        if (event)
            event->period = MAX(event->period, period);
    }
}

static struct error *report_shortfalls(struct preload *self)
{
    struct recording *recording = self->collector->recording;
    const struct channel *channel = self->host.channel;
    const char *name = self->collector->name;
    uint64_t lost_bytes = channel->lost_bytes;
    struct shortfalls before = self->reported;
    struct shortfalls now = self->reported = (struct shortfalls){
        channel->lost_blocks + channel->lost_frees,
        CLAMP(lost_bytes, before.lost_bytes, UINT64_C(1) << 56),
        self->relay.strangers + self->relay.reader.damaged, channel->confined_processes};
    if (now.lost_bytes > before.lost_bytes)
        collector_add_row(self->collector, 0,
                          (struct sample){recording->time, now.lost_bytes - before.lost_bytes,
                                          lost_stack(recording->profile), 0, CPU_UNKNOWN});
    if (now.lost != before.lost)
        TRY(add_incident(recording, "lost blocks", "give wick more CPU time, and don't stop it",
                         "%s sampled allocations and frees of %s were lost, because wick did not "
                         "read them in time",
                         format_count(now.lost).text, name));
    if (now.unreadable != before.unreadable)
        TRY(add_incident(recording, "unreadable blocks", remedy_for(CAUSE_NO_BPF),
                         "%s lacks some samples: %s reports of wick's library were damaged, or "
                         "came from tasks that wick does not know",
                         name, format_count(now.unreadable).text));
    if (now.confined != before.confined)
        TRY(add_incident(recording, "confined", remedy_for(CAUSE_NO_BPF),
                         "%s of the processes entered a seccomp filter or a pid namespace, or "
                         "locked all their memory, and %s "
                         "lacks what they allocated and freed from then on",
                         format_count(now.confined).text, name));
    return NULL;
}

static struct error *update(void *state)
{
    struct preload *self = state;
    raise_periods(self);
    TRY(report_shortfalls(self));
    return followed_report(&self->followed);
}

static void deinit(void *state)
{
    struct preload *self = state;
    relay_deinit(&self->relay);
    followed_deinit(&self->followed);
    survey_deinit(&self->survey);
    host_deinit(&self->host);
}

const struct alloc_feeder preload_feeder = {
    .size = sizeof(struct preload),
    .default_interval = NOMINAL_INTERVAL,
    .plan = plan,
    .open = open_preload,
    .set_interval = set_interval,
    .note_held = note_held,
    .observe = observe,
    .read = read_channel,
    .update = update,
    .deinit = deinit,
};
