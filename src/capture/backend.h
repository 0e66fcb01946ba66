/*
 * A back end gets samples and records out of the kernel, and hands them to the dispatcher. There
 * are two: bpf/backend.c, and perf/backend.c for when eBPF is not allowed. Each keeps its state in
 * a struct that starts with a struct backend.
 */
#pragma once

#include "capture/dispatch.h"

/* What the kernel has counted of one event since the recording began. */
struct kernel_counts {
    uint64_t offered; /* all weight, sampled or not; 0 if that is not counted */
    uint64_t lost, lost_weight;
    uint64_t traps, thinned, throttled;
};

/* The same, of the recording as a whole. */
struct backend_totals {
    uint64_t cpu_time; /* that the target really used; 0 if unknown */
    uint64_t lost_task_records, lost_arguments, unfollowed_tasks, foreign_samples;
};

struct backend {
    const struct backend_type *type;
    int fd;               /* readable when `read` should be called soon */
    uint32_t stack_limit; /* how much of a stack it copies */
};

struct backend_type {
    const char *name;
    bool runs_programs; /* so it counts every hit in the kernel, and thins storms there */
    size_t size;        /* of its state, which `init` gets zeroed */

    /* After an error, `deinit` is still called, and the next back end may be tried. */
    struct error *(*init)(struct backend *backend, struct dispatch *dispatch,
                          struct program_plan *plan);
    void (*deinit)(struct backend *backend);
    /* Opens what every recording needs. The collectors then open theirs, with the next three. */
    struct error *(*open)(struct backend *backend);

    /* Gives COLLECTOR a MESSAGE_HIT for each sample of its `attr`. */
    struct error *(*open_counter)(struct backend *backend, struct collector *collector);
    /*
     * The same for the hits of the tracing event ID, which PROGRAM can take. FD is an open event of
     * a user probe, or -1 for a probe in the kernel.
     */
    struct error *(*open_probe)(struct backend *backend, struct collector *collector, uint32_t id,
                                int fd, const char *program);
    /* Gives COLLECTOR the messages about waits. */
    struct error *(*open_switches)(struct backend *backend, struct collector *collector);

    /* Starts the thread that empties the rings, and sets `fd`. */
    struct error *(*open_drain)(struct backend *backend);

    /* Starts sampling. The command is not running yet. */
    struct error *(*start)(struct backend *backend);
    void (*stop)(struct backend *backend);
    /* Dispatches what the kernel has written, and gives the time up to which that is all. */
    struct error *(*read)(struct backend *backend, uint64_t *time);
    /* Learns that the unwinder needs nothing of a thread's stack from TOP up. May be NULL. */
    void (*limit_stack)(struct backend *backend, uint32_t tid, uint64_t top);
    /* And that it needs nothing from inside these frames. May be NULL. */
    void (*skip_frames)(struct backend *backend, uint32_t tid, const struct large_frames *frames);
    /* Learns that a process runs a language runtime, which must be read at each sample. */
    void (*watch_runtime)(struct backend *backend, const struct runtime_notice *notice);

    /* The profile is about to be read. */
    struct error *(*update)(struct backend *backend, struct backend_totals *totals);
    struct kernel_counts (*count)(struct backend *backend, const struct collector *collector,
                                  size_t which);
};

/* A record is in its ring this long after its time, unless its writer was held up. */
#define LATENESS (10 * MILLISECOND)

extern const struct backend_type bpf_backend, perf_backend;
