/*
 * The thread that empties the kernel's rings into memory, so that nothing is lost while the
 * profile's thread is busy with a large binary. It does nothing but copy.
 */
#pragma once

#include "capture/perf/rings.h"

struct batch {
    struct buffer messages; /* from eBPF programs; each starts at a multiple of 8 */
    struct buffer times;    /* theirs, as 64-bit numbers, to be compared without fetching them */
    struct buffer records;  /* from perf_event rings */
};

/*
 * Waiting for memory is most of what a sample costs. The message that follows the SIZE bytes at
 * MESSAGE is taken to be as long; a prefetch past the end does no harm.
 */
static inline void prefetch_next_message(const void *message, size_t size)
{
    enum { CACHE_LINE = 64, MOST_PREFETCHED = 4096 };
    for (size_t ahead = 0; ahead < MIN(size, MOST_PREFETCHED); ahead += CACHE_LINE)
        __builtin_prefetch((const char *)message + size + ahead, 0, 0);
}

struct drain_options {
    int message_ring; /* an eBPF ring buffer, or -1 */
    struct ring_set *samples, *tasks;
    size_t limit;  /* with this many bytes waiting, the rings are left to fill */
    size_t usual;  /* bytes of messages in a batch */
    uint64_t tick; /* not 0: ask to be polled this often */
};

struct drain;

must_check struct error *drain_create(const struct drain_options *options, struct drain **result);
void drain_destroy(struct drain *drain);

/* Readable when there is something to take. */
int drain_fd(const struct drain *drain);
/* Makes drain_fd readable when FD becomes so. */
must_check struct error *drain_watch(struct drain *drain, int fd);
/* Replaces BATCH with all that was written before this call. */
must_check struct error *drain_take(struct drain *drain, struct batch *batch);
/* Gives an empty batch its memory now, so that touching it takes no time from the target later. */
void batch_prepare(struct batch *batch, size_t bytes);
void batch_deinit(struct batch *batch);
