/*
 * A collector is what one -e becomes: an event type with its state. It asks the back end for what
 * it needs, gets the back end's messages in order of time, and adds rows to its events
 * in the profile. An event type is one file in event/, and one row in event/registry.c.
 */
#pragma once

#include "capture/bpf/plan.h"
#include "capture/recording.h"
#include "model/handles.h"

#include <linux/perf_event.h>

#define NO_EVENT SIZE_MAX

/* About what one hit costs the target, in nanoseconds. Traps are dearest in virtual machines. */
enum { COST_OF_A_KERNEL_PROBE = 1000, COST_OF_A_USER_PROBE = 4000 };

/* After so many rows of one event, those that are alike and this close in time become one. */
enum { UNMERGED_ROWS = 100000 };
#define MERGED_STRETCH (10 * MILLISECOND)

struct collector;
struct dispatch;

/* A message, with where it happened. The ids last until the profile is next compacted. */
struct occurrence {
    const struct message *message;
    uint64_t time;
    uint32_t pid, tid;
    uint16_t cpu;
    bool has_stack;
    uint32_t stack, thread;
};

/* All but `matches` and `add` may be NULL. */
struct event_type {
    bool (*matches)(const char *name);
    bool shared;    /* all the names that it matches are served by one collector */
    bool needs_bpf; /* it has eBPF programs of its own, and no other way */

    /* Checks NAME, adds its events to the profile, and adds what it would need to the eBPF plan. */
    struct error *(*add)(struct collector *collector, const char *name);
    /* The back end has been chosen, and the command has not run. */
    struct error *(*open)(struct collector *collector);

    /* Sees each mapping, name, fork and exit as soon as it is read. */
    struct error *(*observe)(struct collector *collector, const struct record *record);
    /*
     * Dispatches messages that come by a way of its own. The records of tasks have been observed up
     * to the time KNOWN, and none of those that were just read has been handled.
     */
    struct error *(*read)(struct collector *collector, struct dispatch *dispatch, uint64_t known);
    /* May change one of its samples before it is unwound. */
    struct error *(*adjust)(struct collector *collector, const struct message *message,
                            struct sample_record *sample);
    /* Takes what its eBPF programs send ahead of the messages that refer to it, as it is read. */
    struct error *(*describe)(struct collector *collector, uint64_t time, const void *bytes,
                              size_t size);
    /* Takes its messages in order. Without this, each hit is a row of its first event. */
    struct error *(*handle)(struct collector *collector, const struct occurrence *occurrence);
    /* The profile is about to be read. With PRESENT, nothing may be held back. */
    struct error *(*update)(struct collector *collector, bool present);
    void (*destroy)(struct collector *collector);
};

/* How much of one event's weight has become rows. */
struct account {
    size_t event;           /* in the profile, or NO_EVENT */
    bool counted_in_kernel; /* all its weight is, and the profile's total is made to match */
    bool exact;             /* unless it is thinned */
    uint64_t rows, weight, lost_weight, lost_rows;
    uint64_t withdrawn; /* counted weight that turned out not to belong */
    uint32_t last;      /* a handle of the last row's stack, thread and labels */
};

struct collector {
    const struct event_type *type;
    const char *name;
    uint8_t index;
    void *state; /* the type's own */

    struct recording *recording;
    struct program_plan *plan;
    struct backend *backend;
    /* Not NULL: it needs eBPF this time, though its type need not. These words follow its name. */
    const char *needs_bpf_for;

    struct perf_event_attr attr; /* of the timer or counter that it samples, if it has one */
    bool timer, trigger;
    bool paced;    /* by a timer or a hardware counter, rather than by each hit */
    uint32_t cost; /* of each hit, in nanoseconds; 0 for an event that can't slow the target much */
    double scale;  /* of its hits' weights: above 1 while its hardware counter is shared */

    struct account accounts[EVENTS_PER_COLLECTOR];
    struct handles handles;
    struct map open_rows; /* that more weight may be added to, until the poll ends */
    uint64_t sampled_time;
    uint64_t slow_ticks;    /* whose samples took a large part of the period */
    uint64_t measured_time; /* that the target ran, if its first event measures that itself */
    /* Of the stacks that came from a known site in a storm, how many were others. */
    uint64_t sites_checked, sites_wrong;
};

/* They never move. */
struct collectors {
    struct collector items[MOST_COLLECTORS];
    size_t count;
};

#define for_each_collector(collector, all)                                                         \
    for (__typeof__ (&(all)->items[0])(collector) = (all)->items;                                  \
         (collector) < (all)->items + (all)->count; (collector)++)

/* Call collector_deinit whatever the outcome. */
must_check struct error *collector_init(struct collector *collector, const struct event_type *type,
                                        const char *name, size_t index, struct recording *recording,
                                        struct program_plan *plan);
void collector_deinit(struct collector *collector);

/* For `add`. WHICH is below EVENTS_PER_COLLECTOR. */
must_check struct error *collector_add_event(struct collector *collector, size_t which,
                                             const char *name, const char *unit, unsigned flags);
must_check struct error *collector_use_program(struct collector *collector, const char *name);
/* Sets `attr` up as a timer at the recording's rate. */
must_check struct error *collector_use_timer(struct collector *collector);
/* Adds an event that samples every hit, or every Nth. */
must_check struct error *collector_use_hits(struct collector *collector, const char *program);
struct collector_settings *collector_settings(struct collector *collector);

/* NULL if it has no such event. */
struct event *collector_event(const struct collector *collector, size_t which);
/* Does nothing if its weight is 0, or there is no such event. Fails as profile_add_sample does. */
void collector_add_row(struct collector *collector, size_t which, struct sample row);
/* Call it before the profile is sorted or compacted. */
void collector_close_rows(struct collector *collector);

static inline struct sample row_of(const struct occurrence *occurrence, uint64_t weight)
{
    return (struct sample){occurrence->time, weight, occurrence->stack, occurrence->thread,
                           occurrence->cpu};
}
