/*
 * A feeder sees the target's calls of its allocator, and tells the accountant (alloc.c) of a sample
 * of them, through the dispatcher: MESSAGE_ALLOCATION with a stack, and MESSAGE_FREED. The
 * accountant learns of forks, execs and exits from the back end's task records.
 */
#pragma once

#include "capture/collector.h"

struct alloc_needs {
    bool frees;           /* an event follows blocks until they are freed */
    bool inherited_frees; /* even those that a forked child has from its parent */
    uint64_t interval;    /* that the user asked for, or 0 */
};

struct alloc_feeder {
    size_t size;               /* of its state, which it gets zeroed */
    uint64_t default_interval; /* the mean number of bytes between two samples */

    /* For each event that is asked for, before the back end is chosen. NEEDS may grow. */
    struct error *(*plan)(void *state, struct collector *collector,
                          const struct alloc_needs *needs);
    /* The back end has been chosen, and the command has not run. */
    struct error *(*open)(void *state, struct collector *collector);
    /* After `open`, and whenever the number of blocks that are held calls for another. */
    void (*set_interval)(void *state, uint64_t interval);
    /* Learns what a process holds, at each of its samples. May be NULL. */
    void (*note_held)(void *state, uint64_t bytes);
    /* These two are as an event type's. They may be NULL. */
    struct error *(*observe)(void *state, const struct record *record);
    struct error *(*read)(void *state, struct dispatch *dispatch, uint64_t known);
    /* A process has ended without freeing this sampled block. May be NULL. */
    void (*forget_block)(void *state, uint32_t pid, uint64_t address);
    /* The profile is about to be read, so its problems should be set. */
    struct error *(*update)(void *state);
    void (*deinit)(void *state);
};

extern const struct alloc_feeder probe_feeder, preload_feeder;

/*
 * Readies a STATE of preload_feeder for `plan`, or says why the command can't have the library.
 * *SUITS is false if it can, but the probes would see more.
 */
must_check struct error *preload_examine(void *state, struct collector *collector, bool *suits);
