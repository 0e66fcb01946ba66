/* perf_event ring buffers, one for each CPU, which many events may write to. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

struct perf_ring {
    uint32_t cpu;
    int fd;
    void *memory;
};

struct ring_set {
    VECTOR(struct perf_ring) rings;
    size_t size;         /* of each ring's data */
    uint32_t stack_copy; /* what the samples in them were asked to copy, or 0 */
};

/*
 * SIZE is a power of two. A reader is woken whenever WAKE_BYTES have been written. If the limit on
 * locked memory does not allow it, the error's number is EPERM and its code ERROR_SYSTEM.
 */
must_check struct error *ring_set_init(struct ring_set *set, const u32_vector *cpus, size_t size,
                                       size_t wake_bytes);
void ring_set_deinit(struct ring_set *set);

/* The descriptor to redirect an event of this CPU to, or -1. */
int ring_set_fd(const struct ring_set *set, uint32_t cpu);
/* Moves whole records to the end of OUT, without the unused part of their stack copies. */
void ring_set_drain(struct ring_set *set, struct buffer *out);
