/*
 * Puts the records of a perf.data file in order of time. perf empties its CPUs' rings in turn and
 * then marks a round; no later round holds a record older than the newest of the round before.
 * Records stay in the blocks that they were read into, so their stacks are never copied.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum { PERF_BLOCK_SIZE = 1 << 19 };

struct perf_block {
    size_t references;
    struct perf_block *next_spare;
    uint8_t bytes[PERF_BLOCK_SIZE];
};

/* Bytes that are being cut into records. Starts zeroed. */
struct perf_window {
    struct perf_block *block;
    size_t start, end; /* of what is not yet cut */
};

struct perf_queued {
    uint64_t time, order;
    struct perf_block *block;
    uint32_t start, size;
};

/* Starts zeroed, but for `deliver` and `context`. */
struct perf_queue {
    struct error *(*deliver)(void *context, const uint8_t *record, size_t size);
    void *context;
    uint64_t late; /* records that came too late, since older ones had to make room */

    VECTOR(struct perf_queued) records;
    uint64_t pushed, newest, newest_of_last_round, forced_until;
    struct perf_block *spares;
    size_t blocks_in_use;
};

/* Close its windows first. */
void perf_queue_deinit(struct perf_queue *queue);

/* Makes room after the window's end, which holds less than one record. May deliver records. */
must_check struct error *perf_window_make_room(struct perf_queue *queue,
                                               struct perf_window *window);
void perf_window_close(struct perf_queue *queue, struct perf_window *window);

/* Queues the SIZE bytes at the window's start. */
must_check struct error *perf_queue_push(struct perf_queue *queue, const struct perf_window *window,
                                         size_t size, uint64_t time);
must_check struct error *perf_queue_end_round(struct perf_queue *queue);
must_check struct error *perf_queue_drain(struct perf_queue *queue);
