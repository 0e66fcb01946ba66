/* The parts that event types are made of. */
#include "base/clock.h"
#include "capture/recording.h"
#include "capture/target/system.h"

#include <errno.h>

/* After so many rows of one event, those that are alike and close in time become one. */
enum { UNMERGED_ROWS = 100000 };

struct error *source_add_event(struct capture *capture, struct source *source, size_t which,
                               const char *name, const char *unit, unsigned flags)
{
    TRY(profile_add_event(capture->profile, name, unit, &source->tallies[which].event));
    source_event(capture, source, which)->flags = flags | EVENT_TIMED | EVENT_CHECKS_ROOT;
    return NULL;
}

struct event *source_event(struct capture *capture, const struct source *source, size_t which)
{
    size_t index = source->tallies[which].event;
    return index == NO_EVENT ? NULL : &capture->profile->events.items[index];
}

struct error *source_use_program(struct capture *capture, const char *name)
{
    TRY_ALLOC(vector_push(&capture->program_names, name));
    return NULL;
}

struct error *source_use_timer(struct capture *capture, struct source *source)
{
    enum { SHORTEST_PERIOD = 10 * MICROSECOND }; /* the kernel's timers go no faster */
    uint64_t period = SECOND / capture->frequency;
    /* Beside an event that counts something else, -c is meant for that one. */
    if (capture->options->period && capture->options->event_count <= 1 &&
        !capture->options->trigger)
        period = capture->options->period;
    if (period < SHORTEST_PERIOD)
        return error_create(ERROR_USAGE,
                            "for %s, -c counts nanoseconds and must be at least %d; -F sets a rate",
                            source->name, SHORTEST_PERIOD);
    source->attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    source->attr.sample_period = period;
    source->attr.exclude_idle = !capture->options->idle;
    source->timer = true;
    capture->settings.sources[source->index].weight = period;
    capture->settings.sources[source->index].timer = true;
    return source_use_program(capture, "on_counter");
}

struct error *source_use_hits(struct capture *capture, struct source *source, const char *program)
{
    uint64_t every = capture->options->period && !source->trigger ? capture->options->period : 1;
    TRY(source_add_event(capture, source, 0, source->name, UNIT_EVENTS,
                         EVENT_HAS_CPU | (every == 1 ? EVENT_EXACT : 0)));
    source_event(capture, source, 0)->period = every;
    source->tallies[0].metered = true;
    source->attr.sample_period = every;
    capture->settings.sources[source->index].weight = every;
    capture->settings.sources[source->index].every = every;
    return source_use_program(capture, program);
}

static struct error *open_for_program(struct capture *capture, struct source *source)
{
    struct perf_event_attr attr = source->attr;
    /* The program counts, so that only the target's occurrences count. */
    if (capture->settings.sources[source->index].every)
        attr.sample_period = 1;
    /* The program lets no sample into the ring; what comes there is word of throttling. */
    return open_events(capture, (struct perf_request){attr, ON_CPUS, &capture->task_rings}, source);
}

static struct error *open_for_ring(struct capture *capture, struct source *source)
{
    struct perf_event_attr attr = source->attr;
    attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
    if (attr.freq)
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    attr.exclude_kernel = !capture->sees_kernel;
    attr.exclude_callchain_kernel = !capture->sees_kernel || capture->options->user_only;
    attr.exclude_callchain_user = capture->options->kernel_only;
    if (!capture->options->kernel_only) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = perf_register_mask(THIS_MACHINE);
        attr.sample_stack_user = capture->sample_rings.stack_copy;
    }
    source->layout = perf_layout_from_attr(&attr, THIS_MACHINE);
    return open_events(capture, (struct perf_request){attr, ON_TARGET, &capture->sample_rings},
                       source);
}

struct error *source_open_counter(struct capture *capture, struct source *source)
{
    return capture->programs ? open_for_program(capture, source) : open_for_ring(capture, source);
}

struct error *source_use_tracefs(struct capture *capture, const struct source *source)
{
    return capture->tracefs ? NULL : tracefs_create(source->name, &capture->tracefs);
}

struct error *source_open_probe_in_ring(struct capture *capture, struct source *source, uint32_t id)
{
    if (!capture->sees_kernel)
        return error_create(ERROR_PERMISSION, "no permission to record %s; use sudo", source->name);
    uint64_t every = source->attr.sample_period;
    source->attr = perf_attr(PERF_TYPE_TRACEPOINT, id);
    source->attr.sample_period = every;
    return source_open_counter(capture, source);
}

struct error *source_open_kernel_probe(struct capture *capture, struct source *source, uint32_t id,
                                       const char *program)
{
    if (!capture->programs)
        return source_open_probe_in_ring(capture, source, id);
    /* The program runs for every task's hits, whichever task the event is of. */
    struct perf_event_attr attr = perf_attr(PERF_TYPE_TRACEPOINT, id);
    int fd = perf_open(&attr, 0, -1, 0);
    if (fd < 0)
        return perf_refusal(errno, source->name, false);
    TRY(keep_fd(&capture->probe_events, fd));
    struct error *error = programs_attach(capture->programs, program, fd, source->index);
    return error ? error_wrap(error, "cannot record %s", source->name) : NULL;
}

static struct error *is_tracing_frame(struct capture *capture, uint64_t address, bool *result)
{
    static const char *const prefixes[] = {"bpf_trace_run", "__bpf_trace_",  "__traceiter_",
                                           "perf_trace_",   "perf_syscall_", "trace_syscall_"};
    const uint64_t *known = map_find(&capture->tracing_frames, address);
    *result = known && *known;
    if (known)
        return NULL;
    const char *name;
    TRY(ingest_kernel_name(capture->ingest, address - 1, &name));
    for (size_t i = 0; name && i < ARRAY_SIZE(prefixes); i++)
        *result |= starts_with(name, prefixes[i]);
    TRY_ALLOC(map_set(&capture->tracing_frames, address, *result));
    return NULL;
}

struct error *drop_tracing_frames(struct capture *capture, struct sample_record *sample)
{
    enum { DEEPEST = 6 };
    size_t dropped = MIN(sample->kernel_depth, DEEPEST);
    for (bool tracing = false; dropped; dropped--) {
        TRY(is_tracing_frame(capture, sample->kernel_chain[dropped - 1], &tracing));
        if (tracing) {
            sample->kernel_chain += dropped;
            sample->kernel_depth -= dropped;
            break;
        }
    }
    return NULL;
}

void source_add_row(struct capture *capture, struct source *source, size_t which, struct sample row)
{
    struct tally *tally = &source->tallies[which];
    if (!row.weight || tally->event == NO_EVENT)
        return;
    if (++tally->rows > UNMERGED_ROWS)
        storm_add_row(&capture->storm, tally->event, &row);
    else
        profile_add_sample(capture->profile, tally->event, &row);
    tally->placed += row.weight;
    capture->last_stacks.items[source->index * METERS_PER_SOURCE + which] = row.stack;
    capture->last_threads.items[source->index * METERS_PER_SOURCE + which] = row.thread;
}

struct sample row_of(const struct record *record, uint64_t weight, uint32_t stack, uint32_t thread)
{
    return (struct sample){record->time, weight, stack, thread, record->cpu};
}

struct error *source_push_note(struct capture *capture, const struct source *source,
                               const struct record *about, uint64_t step, uint64_t detail)
{
    struct record note = {.type = RECORD_NOTE,
                          .time = about->time,
                          .pid = about->pid,
                          .tid = about->tid,
                          .cpu = about->cpu,
                          .note = {.role = (uint32_t)source->index + 1, .detail = {step, detail}}};
    return ingest_push(capture->ingest, &note);
}

uint32_t marker_stack(struct profile *profile, uint32_t parent, const char *name,
                      enum frame_kind kind)
{
    return profile_intern_stack(profile, parent, profile_intern_marker(profile, name, kind));
}

uint32_t unknown_stack(struct profile *profile)
{
    return marker_stack(profile, 0, TRUNCATED_NAME, FRAME_MARKER);
}

uint32_t lost_stack(struct profile *profile)
{
    return marker_stack(profile, 0, "[lost]", FRAME_MARKER);
}
