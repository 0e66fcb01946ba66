/*
 * A flight recording is a row of chunks, each complete in itself: a header, then events. One event
 * is the metadata. Others, called checkpoints, hold constants such as threads, stacks and methods,
 * to which the rest refer by key, often before they are written.
 */
#pragma once

#include "format/jfr/jfr_types.h"

#define JFR_MAGIC "FLR" /* with its NUL */

enum { JFR_HEADER_BYTES = 68 };

struct jfr_header {
    uint16_t major, minor;
    uint64_t size, metadata;       /* the metadata event's position */
    uint64_t start_time, duration; /* in nanoseconds; the first since 1970 */
    uint64_t start_ticks, ticks_per_second;
    bool finished;
};

struct jfr_constant {
    uint32_t position : 31;
    uint32_t truncated : 1; /* for the reader: a stack that lacks its root */
    uint32_t meaning;       /* for the reader: one more than what it made of this, or 0 */
};

/* Zeroed but for its first two members, it is ready for jfr_chunk_index. */
struct jfr_chunk {
    struct jfr_header header;
    struct cursor bytes; /* from the header on; fewer than it says if the file is cut */
    struct jfr_types types;
    VECTOR(struct map) pools; /* by a type's index, then by key: an index in `constants` */
    VECTOR(struct jfr_constant) constants;
};

struct jfr_header jfr_read_header(struct cursor bytes);

/*
 * Reads the metadata and finds the constants. A chunk that is cut is shortened to where the JVM
 * last flushed it, if it did; else it has no events.
 */
must_check struct error *jfr_chunk_index(struct jfr_chunk *chunk);
void jfr_chunk_deinit(struct jfr_chunk *chunk);

/* The error for a cursor over the chunk that has failed, else NULL. WHAT is what it read. */
must_check struct error *jfr_check(const struct cursor *cursor, const char *what);

static inline struct cursor jfr_cursor_at(const struct jfr_chunk *chunk, uint64_t position)
{
    struct cursor cursor = chunk->bytes;
    cursor_seek(&cursor, position);
    return cursor;
}

/* Steps over an event, and gives the id of its type and its fields. False at the end, or at damage.
 */
bool jfr_next_event(struct cursor *events, uint64_t *type_id, struct cursor *body);

/* The constant of the INDEXth type that has this key, or NULL. */
struct jfr_constant *jfr_find_constant(const struct jfr_chunk *chunk, uint32_t index, uint64_t key);

/* A count of ticks, which may be negative, in nanoseconds. */
int64_t jfr_nanoseconds(const struct jfr_chunk *chunk, uint64_t ticks);
