/* Copies of records, given back in order of time. A zeroed queue is empty. */
#pragma once

#include "base/vector.h"
#include "ingest/record.h"

struct mapped_file;

struct queued_record {
    struct record record;     /* points into this same allocation */
    struct mapped_file *file; /* for the queue's user */
};

struct queue_entry {
    uint64_t time, sequence;
    struct queued_record *item;
};

struct record_queue {
    /* A binary heap, earliest first. */
    VECTOR(struct queue_entry) heap;
    uint64_t pushed;
};

/* NULL when memory runs out. */
must_check struct queued_record *record_queue_push(struct record_queue *queue,
                                                   const struct record *record);
/* The earliest record, to free, if it is not later than TIME; else NULL. */
struct queued_record *record_queue_pop(struct record_queue *queue, uint64_t time);
/* The queue must be empty. */
void record_queue_deinit(struct record_queue *queue);
