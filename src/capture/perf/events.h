/*
 * The perf events of one recording. A request is opened on each of the target's threads, or on each
 * CPU, and is remembered: so it can be opened again on a thread that turns up later, or on a CPU
 * that comes back.
 *
 * A program that loops at the rate of a timer would be found in the same place at every tick. So a
 * timer is two events, one a little faster than was asked for and one a little slower, and they
 * take turns. Each resumes where it was stopped, at a phase that has nothing to do with the
 * program's.
 */
#pragma once

#include "capture/collector.h"
#include "capture/perf/perf_open.h"
#include "capture/perf/rings.h"

enum perf_scope {
    ON_TARGET,    /* its tasks and those that they start, on the chosen CPUs */
    ON_PROCESSES, /* every thread of the target's processes, on every CPU */
    ON_CPUS,      /* every task on the chosen CPUs, for a program that filters */
    ON_ALL_CPUS,  /* every task on every CPU, likewise */
};

struct perf_request {
    struct perf_event_attr attr;
    enum perf_scope scope;
    const struct ring_set *rings; /* to write to; or NULL for a clock, which only counts */
    struct collector *collector;  /* whose records they are; NULL for those about tasks */
    uint64_t periods[2]; /* set by perf_events_open; the second is 0 unless it is a timer */
};

/* A request's event on one CPU, of one thread or of all. */
struct opened_event {
    int fds[2]; /* the second is a timer's other event, or -1 */
    uint32_t request, cpu;
    bool on_task;
    bool retired; /* its CPU has been away; it is kept for its counts */
};

/* Set `recording`, and `prepare` if need be; the rest starts as zero. */
struct perf_events {
    struct recording *recording;
    /* Called for each descriptor of a collector's, with which of a timer's two it is. */
    struct error *(*prepare)(void *context, const struct perf_request *request, int fd,
                             size_t which);
    void *context;

    VECTOR(struct perf_request) requests;
    VECTOR(struct opened_event) opened;
    struct map by_id; /* twice the index in `opened`, plus which descriptor */
    struct map
        attached;   /* the threads that were given events, and the processes that inherited them */
    size_t refused; /* threads below the target that wick may not record */
    bool running;
    size_t turn; /* which of each timer's events runs */
    uint64_t next_turn;
    unsigned repairs_left;
    uint64_t repair_time; /* that they have taken in this turn */
    /* Set once a thread may have both inherited events and been given its own. */
    bool may_repeat;
    uint64_t next_choice;
    /* For each thread and kind of record, the one event that counts: 1 + its index in `opened`. */
    struct map choices;
};

void perf_events_deinit(struct perf_events *events);

must_check struct error *perf_events_open(struct perf_events *events, struct perf_request request);
/* Those of a command start when it does, but for the records about tasks. */
void perf_events_enable(struct perf_events *events, bool enable);
/* Lets the other timers run, if it is time. Gives when to call it again, by clock_now. */
uint64_t perf_events_take_turns(struct perf_events *events);
/*
 * Call once tasks have started. One that started while its parent's events were switched on or off
 * may have their old state. The kernel swaps the events of related tasks, so the parent may get
 * those in turn, and pass them on to all that follow. This makes the last change again.
 */
void perf_events_repair(struct perf_events *events);

/* Opens all but the clocks on those of the target's threads that have no events of their own. */
must_check struct error *perf_events_attach_new(struct perf_events *events, size_t *count);
/* Opens them all on threads whose events the kernel has taken away. */
must_check struct error *perf_events_attach_again(struct perf_events *events,
                                                  const u32_vector *tids);
/* Opens a CPU's own events anew. *ANY says whether it had some. */
must_check struct error *perf_events_reopen(struct perf_events *events, uint32_t cpu, bool *any);

/* The request that the event with this ID is of, or NULL; and the event's period. */
const struct perf_request *perf_events_find(const struct perf_events *events, uint64_t id,
                                            uint64_t *period);
/* Whether another event gives the same records of KIND about the thread TID, and counts instead. */
bool perf_events_is_repeat(struct perf_events *events, uint64_t id, uint32_t tid, uint32_t kind);

/* Summed over the events that write COLLECTOR's records, with their children. */
struct perf_reading perf_events_read(const struct perf_events *events,
                                     const struct collector *collector);
uint64_t perf_events_read_clocks(const struct perf_events *events);
