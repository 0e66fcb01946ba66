#include "capture/collector.h"

#include "base/cause.h"
#include "base/clock.h"
#include "capture/perf/perf_open.h"

struct error *collector_init(struct collector *collector, const struct event_type *type,
                             const char *name, size_t index, struct recording *recording,
                             struct program_plan *plan)
{
    *collector = (struct collector){.type = type,
                                    .name = name,
                                    .index = (uint8_t)index,
                                    .recording = recording,
                                    .plan = plan,
                                    .scale = 1};
    for (size_t which = 0; which < EVENTS_PER_COLLECTOR; which++)
        collector->accounts[which].event = NO_EVENT;
    return handles_init(&collector->handles, recording->profile);
}

void collector_deinit(struct collector *collector)
{
    if (collector->type->destroy && collector->state)
        collector->type->destroy(collector);
    handles_deinit(&collector->handles);
    collector_close_rows(collector);
}

struct error *collector_add_event(struct collector *collector, size_t which, const char *name,
                                  const char *unit, unsigned flags)
{
    struct account *account = &collector->accounts[which];
    TRY(profile_add_event(collector->recording->profile, name, unit, &account->event));
    collector_event(collector, which)->flags = flags | EVENT_TIMED | EVENT_CHECKS_ROOT;
    account->exact = flags & EVENT_EXACT;
    return handles_set(&collector->handles, &account->last, 0, 0);
}

struct error *collector_use_program(struct collector *collector, const char *name)
{
    TRY_ALLOC(vector_push(&collector->plan->names, name));
    return NULL;
}

struct collector_settings *collector_settings(struct collector *collector)
{
    return &collector->plan->settings.collectors[collector->index];
}

struct error *collector_use_timer(struct collector *collector)
{
    const struct recording *recording = collector->recording;
    const struct capture_options *options = recording->options;
    uint64_t period = SECOND / recording->frequency;
    /* Beside an event that counts something else, -c is meant for that one. */
    if (options->period && options->event_count <= 1 && !options->trigger)
        period = options->period;
    if (period < SHORTEST_TIMER_PERIOD)
        return error_because(
            CAUSE_SHORT_PERIOD,
            error_create(ERROR_USAGE,
                         "for %s, the period counts nanoseconds and must be at least %d",
                         collector->name, SHORTEST_TIMER_PERIOD));
    collector->attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    collector->attr.sample_period = period;
    /* An idle CPU still works for interrupts, and that is part of the whole system's time. */
    collector->attr.exclude_idle = !options->idle && recording->target.kind != TARGET_SYSTEM;
    collector->timer = collector->paced = true;
    TRY(collector_use_program(collector, "after_timer"));
    return collector_use_program(collector, "on_counter");
}

struct error *collector_use_hits(struct collector *collector, const char *program)
{
    uint64_t period = collector->recording->options->period;
    uint64_t every = period && !collector->trigger ? period : 1;
    TRY(collector_add_event(collector, 0, collector->name, UNIT_EVENTS,
                            EVENT_HAS_CPU | (every == 1 ? EVENT_EXACT : 0)));
    collector_event(collector, 0)->period = collector->attr.sample_period = every;
    collector->accounts[0].counted_in_kernel = true;
    collector_settings(collector)->weight = collector_settings(collector)->every = every;
    return collector_use_program(collector, program);
}

struct event *collector_event(const struct collector *collector, size_t which)
{
    size_t index = collector->accounts[which].event;
    return index == NO_EVENT ? NULL : &collector->recording->profile->events.items[index];
}

/* Adds ROW, or its weight to a like row of about the same time. */
static void merge_row(struct collector *collector, size_t which, const struct sample *row)
{
    struct event *event = collector_event(collector, which);
    uint64_t when = hash_pair(row->time / MERGED_STRETCH, pack_pair((uint32_t)which, row->cpu));
    when = hash_pair(when, pack_pair(row->waker, row->labels));
    uint64_t *open =
        map_insert(&collector->open_rows, hash_pair(when, pack_pair(row->stack, row->thread)));
    if (open && *open && *open <= event->count && event_waker(event, *open - 1) == row->waker &&
        event->stacks[*open - 1] == row->stack && event->threads[*open - 1] == row->thread &&
        event_labels(event, *open - 1) == row->labels && row->weight <= UINT64_MAX - event->total) {
        event->weights[*open - 1] += row->weight;
        event->total += row->weight;
        return;
    }
    profile_add_sample(collector->recording->profile, collector->accounts[which].event, row);
    if (open)
        *open = event->count;
}

void collector_add_row(struct collector *collector, size_t which, struct sample row)
{
    struct account *account = &collector->accounts[which];
    if (!row.weight || account->event == NO_EVENT)
        return;
    /* A timer's rows are counted as samples, so each stays a row of its own. */
    if (++account->rows > UNMERGED_ROWS && (collector->type->handle || !collector->paced))
        merge_row(collector, which, &row);
    else
        profile_add_sample(collector->recording->profile, account->event, &row);
    account->weight += row.weight;
    collector->handles.stacks.items[account->last] = row.stack;
    collector->handles.threads.items[account->last] = row.thread;
    collector->handles.labels.items[account->last] = row.labels;
}

void collector_close_rows(struct collector *collector)
{
    map_deinit(&collector->open_rows);
}
