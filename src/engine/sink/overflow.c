#include "engine/sink/overflow.h"

#include "base/buffer.h"

/* Folded text counts rows, so each dropped one is replaced. Past so many, only the weight is. */
enum { MOST_LOST_ROWS = 1 << 21 };

static uint32_t stack_of_lost(struct profile *profile)
{
    return profile_intern_stack(profile, 0,
                                profile_intern_marker(profile, LOST_NAME, FRAME_MARKER));
}

struct error *overflow_drop(overflow_by_event *overflow, struct profile *profile)
{
    TRY_ALLOC(vector_resize(overflow, profile->events.count));
    uint32_t lost = stack_of_lost(profile);
    for (size_t i = 0; i < overflow->count; i++) {
        struct event *event = &profile->events.items[i];
        struct overflow_counters *counters = &overflow->items[i];
        /* A gauge is replaced whole. A curve grows slowly, and each of its rows is needed. */
        while (!(event->flags & (EVENT_GAUGE | EVENT_CURVE)) && event->count > event->barrier) {
            struct sample last = event_sample(event, --event->count);
            event->total -= last.weight;
            counters->first_time =
                counters->rows++ ? MIN(counters->first_time, last.time) : last.time;
            counters->last_time = MAX(counters->last_time, last.time);
            counters->weight += last.weight;
            counters->samples += last.stack != lost;
        }
    }
    return profile_check(profile);
}

void overflow_place(overflow_by_event *overflow, struct profile *profile)
{
    for (size_t i = 0; i < overflow->count; i++) {
        struct overflow_counters *counters = &overflow->items[i];
        if (!counters->rows)
            continue;
        uint64_t rows = MIN(counters->rows, MOST_LOST_ROWS);
        uint64_t step = (counters->last_time - counters->first_time) / rows;
        struct sample row = {.stack = stack_of_lost(profile), .cpu = CPU_UNKNOWN};
        for (uint64_t left = rows; left; left--) {
            row.time = counters->last_time - step * (left - 1);
            row.weight = counters->weight / left;
            counters->weight -= row.weight;
            profile_add_sample(profile, i, &row);
        }
        counters->rows = 0;
        profile_sort(profile);
    }
}

void overflow_report(const overflow_by_event *overflow, struct profile *profile, bool whole)
{
    uint64_t total = 0;
    for (size_t i = 0; i < overflow->count; i++) {
        const struct overflow_counters *counters = &overflow->items[i];
        uint64_t lost = counters->samples + (whole ? counters->earlier_samples : 0);
        profile->events.items[i].lost += lost;
        total += lost;
    }
    cleanup_buffer struct buffer what = {0};
    if (total)
        buffer_printf(&what, "%s samples were lost, because an output fell too far behind",
                      format_count(total).text);
    if (overflow->count)
        profile_set_problem(profile, "slow output", total ? buffer_string(&what) : NULL,
                            "write to a faster disk, or keep reading the pipe");
}

void overflow_begin_interval(overflow_by_event *overflow)
{
    vector_for_each (counters, overflow) {
        counters->earlier_samples += counters->samples;
        counters->samples = 0;
    }
}
