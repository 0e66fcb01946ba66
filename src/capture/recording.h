/*
 * The inside of a capture. An event type is one file that defines a struct event_type, and one row
 * of the table in event_types.c.
 */
#pragma once

#include "capture/bpf/kernel_namer.h"
#include "capture/bpf/programs.h"
#include "capture/drain.h"
#include "capture/perf/perf_open.h"
#include "capture/probe/tracefs.h"
#include "capture/storm.h"
#include "ingest/ingest.h"
#include "ingest/perf_record.h"

#define NO_EVENT SIZE_MAX

/* About what one hit costs the target, in nanoseconds. Traps are dearest in virtual machines. */
enum { COST_OF_A_KERNEL_PROBE = 1000, COST_OF_A_USER_PROBE = 4000 };

struct source;

/* All but `matches` and `add` may be NULL. */
struct event_type {
    bool (*matches)(const char *name);
    bool shared;    /* all the names that it matches are served by one source */
    bool needs_bpf; /* the perf_event back end can't record it */

    /* Checks NAME, adds its events to the profile, and says what eBPF programs it would need. */
    struct error *(*add)(struct capture *capture, struct source *source, const char *name);
    /* The back end is ready, and the command has not run. */
    struct error *(*open)(struct capture *capture, struct source *source);
    /* Recording has begun. */
    struct error *(*start)(struct capture *capture, struct source *source);

    /* Sees each perf record that is no sample, as soon as it is read and in no order. */
    struct error *(*observe)(struct capture *capture, struct source *source,
                             const struct perf_record *record);
    /* May change one of its own samples before it is unwound. */
    struct error *(*adjust)(struct capture *capture, struct source *source,
                            struct sample_record *sample);
    /* Its own samples and notes, in order. Without this, a sample is a row of its first event. */
    struct error *(*handle)(struct capture *capture, struct source *source,
                            const struct record *record, uint32_t stack, uint32_t thread);
    /* Ends each poll: all up to TIME has been handled. */
    struct error *(*advance)(struct capture *capture, struct source *source, uint64_t time);
    /* The profile is about to be read. */
    struct error *(*update)(struct capture *capture, struct source *source);
    void (*destroy)(struct capture *capture, struct source *source);
};

/* The accounts of one of a source's events. */
struct tally {
    size_t event; /* in the profile, or NO_EVENT */
    bool metered; /* the kernel counts all its weight, and the profile's total is made to match */
    uint64_t placed, placed_as_lost, rows;
    uint64_t withdrawn; /* metered weight that turned out not to count */
};

/* What one -e became. */
struct source {
    const struct event_type *type;
    const char *name;
    size_t index;
    struct tally tallies[METERS_PER_SOURCE];
    void *state; /* the type's own */

    /* For source_open_counter. */
    struct perf_event_attr attr;
    bool timer;
    struct perf_layout layout;

    bool trigger;
    uint64_t lost, throttled, sampled_time;
    struct site_checks site_checks;
    uint32_t cost; /* of each hit, in nanoseconds; 0 for an event that can't slow the target much */
    bool slows_target, warned_of_cost;
};

/* A perf event of one whole CPU, with what it takes to open it again. */
struct cpu_event {
    struct perf_request request;
    struct source *source;
    uint32_t cpu;
    int fd; /* the newest */
};

struct capture {
    const struct capture_options *options;
    struct profile *profile;
    struct target target;
    struct ingest *ingest;
    struct symbol_options symbols;
    struct kernel_namer kernel_namer;
    struct source sources[MOST_SOURCES];
    size_t source_count;
    uint32_t frequency;

    /* The eBPF back end, or NULL for perf_event. */
    struct programs *programs;
    struct settings settings;
    program_names program_names;

    struct ring_set task_rings, sample_rings;
    struct perf_layout task_layout;
    struct map source_by_id;
    /* Events that wick starts, events that the command's exec starts, and counters of CPU time. */
    fd_vector events, exec_events, clocks;
    fd_vector probe_events; /* never enabled: that they are open arms their probes */
    VECTOR(struct cpu_event) cpu_events;
    struct map cpu_incarnations; /* by CPU; see hotplug.c */
    struct map slow_until;       /* by CPU; see slow_timers.c */
    struct tracefs *tracefs;
    struct map tracing_frames; /* by kernel address: whether it is in the machinery of tracing */
    bool sees_kernel;
    uint64_t poll_interval; /* not 0: a source needs polls this often */

    struct drain *drain;
    struct batch batch;
    struct perf_record *decoded;
    struct buffer fetched_stack;
    struct map known_processes; /* of a cgroup, which a running process may join */
    struct map own_threads;     /* for TARGET_SELF */
    /* For each tally, where its last row lies. */
    u32_vector last_stacks, last_threads;
    struct storm storm;

    uint64_t clock_offset, time, trigger_time;
    uint64_t cpu_time_before, cpu_time;
    uint64_t lost_task_records, foreign_samples;
    bool started, finished, cpus_changed;
    bool heard_of_tasks, detached; /* see detachment.c */
    bool wants_present;            /* in an update: nothing may be held back */
};

#define for_each_source(source, capture)                                                           \
    for (struct source * (source) = (capture)->sources;                                            \
         (source) < (capture)->sources + (capture)->source_count; (source)++)

/* event_types.c */
must_check struct error *add_sources(struct capture *capture);
extern const struct event_type counter_events, wait_events, alloc_events, io_events,
    tracepoint_events, kprobe_events, uprobe_events;

/* source.c: what event types are made of. */
must_check struct error *source_add_event(struct capture *capture, struct source *source,
                                          size_t which, const char *name, const char *unit,
                                          unsigned flags);
struct event *source_event(struct capture *capture, const struct source *source, size_t which);
must_check struct error *source_use_program(struct capture *capture, const char *name);
/* Sets `attr` up as a timer at the recording's rate. */
must_check struct error *source_use_timer(struct capture *capture, struct source *source);
/* Sets a probe up to sample every hit, or every Nth. */
must_check struct error *source_use_hits(struct capture *capture, struct source *source,
                                         const char *program);
/* Opens `attr` for sampling, as the back end does that. */
must_check struct error *source_open_counter(struct capture *capture, struct source *source);
/* Sets `capture->tracefs`. */
must_check struct error *source_use_tracefs(struct capture *capture, const struct source *source);
/* Samples the tracing event ID: one in the kernel on either back end; any without eBPF. */
must_check struct error *source_open_kernel_probe(struct capture *capture, struct source *source,
                                                  uint32_t id, const char *program);
must_check struct error *source_open_probe_in_ring(struct capture *capture, struct source *source,
                                                   uint32_t id);
/* Takes the frames of the tracepoint's own machinery off a kernel stack. */
must_check struct error *drop_tracing_frames(struct capture *capture, struct sample_record *sample);
/* Does nothing if its weight is 0, or the source has no such event. */
void source_add_row(struct capture *capture, struct source *source, size_t which,
                    struct sample row);
/* A row with RECORD's time and CPU. */
struct sample row_of(const struct record *record, uint64_t weight, uint32_t stack, uint32_t thread);
/* Queues a note for the source's `handle`, with the time and the task of ABOUT. */
must_check struct error *source_push_note(struct capture *capture, const struct source *source,
                                          const struct record *about, uint64_t step,
                                          uint64_t detail);
uint32_t marker_stack(struct profile *profile, uint32_t parent, const char *name,
                      enum frame_kind kind);
/* For weight whose stack could not be had, and for weight whose sample was lost. */
uint32_t unknown_stack(struct profile *profile);
uint32_t lost_stack(struct profile *profile);

/* backend.c */
must_check struct error *open_backend(struct capture *capture);

/*
 * opening.c. The records of the events count as SOURCE's, unless that is NULL, and with ON_CPUS its
 * program runs for them. Without `fds`, they start and stop with the recording.
 */
must_check struct error *open_events(struct capture *capture, struct perf_request request,
                                     struct source *source);
must_check struct error *open_cpu_event(struct capture *capture, struct cpu_event *event);

/* hotplug.c */
must_check struct error *watch_cpus(struct capture *capture);
must_check struct error *update_cpus(struct capture *capture);

/* slow_timers.c */
must_check struct error *slow_timer_if_unused(struct capture *capture, struct cpu_event *event);
void hasten_timers(struct capture *capture, uint32_t cpu);
/* How many samples this one stands for. */
uint64_t periods_of_sample(struct capture *capture, const struct source *source,
                           const struct record *sample);

/* detachment.c: reports programs that the kernel refuses to record. */
void detachment_observe(struct capture *capture, const struct record *record);
void detachment_update(struct capture *capture);

/* dispatch.c: hands what the rings hold to ingest. What is no later than DUE may be handled. */
must_check struct error *dispatch_batch(struct capture *capture, uint64_t due);
/* Fills SAMPLE's stack from the memory of a task that is asleep, until the next call. */
void fetch_stack(struct capture *capture, uint32_t tid, uint64_t address, size_t size,
                 struct sample_record *sample);

/* cpu_time.c */
must_check struct error *open_clocks(struct capture *capture);
void start_cpu_time(struct capture *capture);
/* Sets `capture->cpu_time`. */
void measure_cpu_time(struct capture *capture);
void compare_with_cpu_time(struct capture *capture, const struct source *source,
                           struct event *event);

/* accounts.c: counters, and the problems that they show. */
void update_accounts(struct capture *capture);
/* Sets a problem whose key is made of KEY and the source's name. */
void set_problem(struct capture *capture, const struct source *source, const char *key,
                 const char *fix, const char *format, ...) printf_like(5, 6);
