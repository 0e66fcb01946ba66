/* One thing that was measured, and its samples, stored as columns. */
#pragma once

#include "base/number.h"

#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_BYTES "bytes"
#define UNIT_BLOCKS "blocks"   /* of memory */
#define UNIT_SAMPLES "samples" /* the weight is itself a number of samples, as in folded text */
#define UNIT_EVENTS "events"   /* hits of a probe, or counts of a hardware or software event */

enum { CPU_UNKNOWN = UINT16_MAX, EVENT_TEXT_SIZE = 256 };

struct sample {
    uint64_t time; /* for a sample that stands for a stretch of time, its end */
    uint64_t weight;
    uint32_t stack, thread;
    uint16_t cpu;
    uint32_t labels; /* a set, beside its thread's; see model/labels.h */
    uint32_t waker;  /* of a wait: the stack of the thread that ended it, or 0 */
};

typedef VECTOR(struct sample) sample_vector;

/* The values are stored in files. */
enum event_flags {
    EVENT_TIMED = 1,        /* samples have real times; otherwise all are 0 */
    EVENT_HAS_CPU = 2,      /* samples say which CPU they ran on */
    EVENT_AGGREGATED = 4,   /* a row sums many samples, each of about `period` */
    EVENT_EXACT = 8,        /* every occurrence is counted, so there is no sampling noise */
    EVENT_CHECKS_ROOT = 16, /* our unwinder made the stacks: cut ones stand on [truncated] */
    EVENT_GAUGE = 32,       /* the samples are a present state, replaced whole, and never expire */
    EVENT_PREFERRED = 64,   /* its file says to show this event rather than the first */
    EVENT_CURVE = 128, /* the samples are changes of an amount that is held; see model/curve.h */
};

struct event {
    char name[EVENT_TEXT_SIZE], unit[EVENT_TEXT_SIZE];
    unsigned flags;     /* enum event_flags */
    unsigned scale;     /* a weight is weight / 10^scale units */
    uint64_t period;    /* the nominal weight of one sample, unscaled, or 0 */
    uint32_t frequency; /* samples a second that were asked for, or 0 */

    /* Since the recording, or its rotated file, began. A window or an excerpt has no CPU time. */
    uint64_t lost;         /* samples that the kernel or wick dropped */
    uint64_t throttled;    /* times that the kernel held sampling back */
    uint64_t cpu_time;     /* the CPU time that the target really used, or 0 if unknown */
    uint64_t sampled_time; /* the CPU time that samples account for, to set beside it */

    size_t count, capacity;
    uint64_t *times, *weights;
    uint32_t *stacks, *threads;
    uint16_t *cpus;
    uint32_t *labels, *wakers; /* each is NULL until a sample has one */
    uint64_t total;            /* of `weights`; so for a curve, what is held at its end */
    bool unsorted;
    /* A writer has taken this many samples: sorting never mixes them with later ones. */
    size_t barrier;
    uint64_t expired;  /* how many samples were dropped from the front */
    uint64_t revision; /* counts the calls of event_clear */
};

static inline uint32_t event_labels(const struct event *event, size_t index)
{
    return event->labels ? event->labels[index] : 0;
}

static inline uint32_t event_waker(const struct event *event, size_t index)
{
    return event->wakers ? event->wakers[index] : 0;
}

static inline struct sample event_sample(const struct event *event, size_t index)
{
    return (struct sample){event->times[index],      event->weights[index],
                           event->stacks[index],     event->threads[index],
                           event->cpus[index],       event_labels(event, index),
                           event_waker(event, index)};
}

/* Under any of the names that tools have for it. */
static inline bool event_is_cpu_time(const struct event *event)
{
    return string_equal(event->unit, UNIT_NANOSECONDS) &&
           (string_equal(event->name, "cpu") || starts_with(event->name, "cpu-clock") ||
            starts_with(event->name, "task-clock"));
}

/* alloc, leaks or heap, in bytes or in blocks. */
bool is_memory_event(const char *name);

/* The index of the first sample at or after TIME. */
size_t event_search(const struct event *event, uint64_t time);

/* Drops every sample, before a gauge's present state is added anew. */
void event_clear(struct event *event);
/* For an event that turns out to have samples without a time. */
void event_forget_times(struct event *event);
/* Drops the first COUNT samples. */
void event_drop_front(struct event *event, size_t count);

/* The same event, counters included, with no samples and no memory of its own. */
struct event event_without_samples(const struct event *event);

/* For the profile that owns the event. They give false when memory runs out. */
must_check bool event_reserve(struct event *event, size_t count);
/* COLUMN is its `labels` or `wakers`. After event_reserve. */
must_check bool event_add_column(struct event *event, uint32_t **column);
must_check bool event_sort(struct event *event);
void event_deinit(struct event *event);

/* The caller sees to it that the total stays within 64 bits. */
must_check static inline bool event_append(struct event *event, const struct sample *sample)
{
    size_t at = event->count;
    if ((unlikely(at == event->capacity) && !event_reserve(event, at + 1)) ||
        (unlikely(sample->labels && !event->labels) && !event_add_column(event, &event->labels)) ||
        (unlikely(sample->waker && !event->wakers) && !event_add_column(event, &event->wakers)))
        return false;
    event->unsorted |= at && sample->time < event->times[at - 1];
    /* A range ends just after its last sample, and that time must fit too. */
    event->times[at] = MIN(sample->time, UINT64_MAX - 1);
    event->weights[at] = sample->weight;
    event->stacks[at] = sample->stack;
    event->threads[at] = sample->thread;
    event->cpus[at] = sample->cpu;
    if (event->labels)
        event->labels[at] = sample->labels;
    if (event->wakers)
        event->wakers[at] = sample->waker;
    event->total += sample->weight;
    event->count++;
    return true;
}

/* 0 unless it is a unit of time. */
uint64_t nanoseconds_in(const char *unit);
/* An amount in its true unit, for people: "1.23 s", "4.00 MiB", "1,234 samples", "12 cycles". */
struct short_text format_weight(double weight, const char *unit, unsigned scale);
