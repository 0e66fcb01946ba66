/* perf_event ring buffers, one for each CPU, which many events may write to. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

#include <linux/perf_event.h>

/* A record holds 64 KB in all, and its call chains and registers need room too. */
enum { LARGEST_STACK_COPY = 60 << 10 };

struct perf_ring {
    uint32_t cpu;
    int fd;
    void *memory;
};

struct ring_set {
    VECTOR(struct perf_ring) rings;
    size_t size;          /* of each ring's data */
    uint32_t stack_copy;  /* what the samples in them were asked to copy, or 0 */
    uint64_t last_fields; /* the sample types, of one word each, that follow the stack */
};

/*
 * The largest rings that the limit on locked memory allows and that RATE samples a second on each
 * CPU can use, and the largest stack copy that those serve. SAMPLES may be NULL.
 */
must_check struct error *open_largest_rings(const u32_vector *cpus, uint64_t rate,
                                            struct ring_set *tasks, struct ring_set *samples);
void ring_set_deinit(struct ring_set *set);

/* The descriptor to redirect an event of this CPU to, or -1. */
int ring_set_fd(const struct ring_set *set, uint32_t cpu);
/* Moves whole records to the end of OUT, without the unused part of their stack copies. */
void ring_set_drain(struct ring_set *set, struct buffer *out);

/* Follows the records of a ring that had no room for the largest one, and so may have lost some. */
enum { RING_WAS_FULL = 1 << 30 };
struct full_ring {
    struct perf_event_header header;
    uint64_t time;              /* at which it was emptied, by clock_now */
    uint64_t for_small_records; /* it had no room even for those */
};

/* The record at *OFFSET of what was drained, or NULL. All are whole and aligned. */
static inline const struct perf_event_header *next_ring_record(const struct buffer *records,
                                                               size_t *offset)
{
    if (*offset >= records->length)
        return NULL;
    const struct perf_event_header *header = (const void *)(records->data + *offset);
    *offset += header->size;
    return header;
}
