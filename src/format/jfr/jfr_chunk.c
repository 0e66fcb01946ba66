#include "format/jfr/jfr_chunk.h"

#include "base/clock.h"

#include <inttypes.h>

enum { METADATA_EVENT, CHECKPOINT_EVENT };
enum { CHECKPOINT_IS_FLUSH = 1 };

struct jfr_header jfr_read_header(struct cursor bytes)
{
    struct jfr_header header;
    bytes.big_endian = true;
    cursor_skip(&bytes, sizeof(JFR_MAGIC));
    header.major = cursor_u16(&bytes);
    header.minor = cursor_u16(&bytes);
    header.size = cursor_u64(&bytes);
    cursor_u64(&bytes); /* the last checkpoint */
    header.metadata = cursor_u64(&bytes);
    header.start_time = cursor_u64(&bytes);
    header.duration = cursor_u64(&bytes);
    header.start_ticks = cursor_u64(&bytes);
    header.ticks_per_second = cursor_u64(&bytes);
    header.finished = cursor_u8(&bytes) == 0 && header.metadata;
    return header;
}

struct error *jfr_check(const struct cursor *cursor, const char *what)
{
    if (!cursor->failed)
        return NULL;
    return error_create(ERROR_INPUT, "the flight recording is damaged in %s, at byte %" PRIu64,
                        what, cursor->origin + cursor->position);
}

bool jfr_next_event(struct cursor *events, uint64_t *type_id, struct cursor *body)
{
    if (!cursor_left(events))
        return false;
    *body = *events;
    uint64_t size = jfr_varint(body);
    *type_id = jfr_varint(body);
    if (body->failed || size > cursor_left(events) || events->position + size < body->position) {
        events->failed = true;
        return false;
    }
    body->size = events->position += size;
    return true;
}

/* Gives its flags, and leaves the cursor at the count of its pools. */
static uint8_t read_checkpoint_start(struct cursor *body)
{
    /* Its time, its duration, and the way back to the one before. */
    for (int i = 0; i < 3; i++)
        jfr_varint(body);
    return cursor_u8(body);
}

/* Since JDK 14 the JVM writes, once a second, all that the events so far refer to. */
static void shorten_to_last_flush(struct jfr_chunk *chunk)
{
    struct cursor events = jfr_cursor_at(chunk, JFR_HEADER_BYTES), body;
    uint64_t type_id, metadata = 0;
    chunk->bytes.size = JFR_HEADER_BYTES;
    for (size_t start = events.position; jfr_next_event(&events, &type_id, &body);
         start = events.position) {
        if (type_id == METADATA_EVENT)
            metadata = start;
        if (type_id == CHECKPOINT_EVENT && metadata &&
            read_checkpoint_start(&body) & CHECKPOINT_IS_FLUSH) {
            chunk->bytes.size = events.position;
            chunk->header.metadata = metadata;
        }
    }
    chunk->header.duration = 0;
}

static struct error *index_pool(struct jfr_chunk *chunk, struct cursor *body)
{
    const struct jfr_type *type = jfr_find_type(&chunk->types, jfr_varint(body));
    body->failed |= !type;
    for (uint64_t left = jfr_varint(body); type && left && !body->failed; left--) {
        struct map *pool = &chunk->pools.items[type - chunk->types.types.items];
        size_t known = pool->count;
        uint64_t *index = map_insert(pool, jfr_varint(body));
        TRY_ALLOC(index);
        /* The first of several with one key counts, as in the JDK's reader. */
        if (pool->count > known) {
            *index = chunk->constants.count;
            TRY_ALLOC(
                vector_push(&chunk->constants, (struct jfr_constant){body->position & INT32_MAX}));
        }
        struct jfr_record record;
        jfr_read_record(&chunk->types, type, body, &record);
    }
    return NULL;
}

static struct error *read_metadata(struct jfr_chunk *chunk)
{
    struct cursor events = jfr_cursor_at(chunk, chunk->header.metadata), body = events;
    uint64_t type_id;
    if (!jfr_next_event(&events, &type_id, &body) || type_id != METADATA_EVENT)
        body.failed = true;
    TRY(jfr_types_read(&chunk->types, &body));
    return jfr_check(&body, "its metadata");
}

struct error *jfr_chunk_index(struct jfr_chunk *chunk)
{
    struct cursor header = chunk->bytes;
    header.failed = header.size < JFR_HEADER_BYTES || !chunk->header.ticks_per_second;
    TRY(jfr_check(&header, "a chunk's header"));
    if (chunk->bytes.size < chunk->header.size || !chunk->header.metadata) {
        shorten_to_last_flush(chunk);
        if (chunk->bytes.size == JFR_HEADER_BYTES)
            return NULL;
    }
    TRY(read_metadata(chunk));
    TRY_ALLOC(vector_resize(&chunk->pools, chunk->types.types.count));
    struct cursor events = jfr_cursor_at(chunk, JFR_HEADER_BYTES), body;
    for (uint64_t type_id; jfr_next_event(&events, &type_id, &body);) {
        if (type_id != CHECKPOINT_EVENT)
            continue;
        read_checkpoint_start(&body);
        for (uint64_t left = jfr_varint(&body); left && !body.failed; left--)
            TRY(index_pool(chunk, &body));
        body.failed |= cursor_left(&body) != 0;
        TRY(jfr_check(&body, "its constants"));
    }
    return jfr_check(&events, "an event's size");
}

void jfr_chunk_deinit(struct jfr_chunk *chunk)
{
    jfr_types_deinit(&chunk->types);
    vector_for_each (pool, &chunk->pools)
        map_deinit(pool);
    vector_deinit(&chunk->pools);
    vector_deinit(&chunk->constants);
}

struct jfr_constant *jfr_find_constant(const struct jfr_chunk *chunk, uint32_t index, uint64_t key)
{
    const uint64_t *found = map_find(&chunk->pools.items[index], key);
    return found ? &chunk->constants.items[*found] : NULL;
}

/* In doubles, and rounded down, so that each duration is the one that `jfr print` shows. */
int64_t jfr_nanoseconds(const struct jfr_chunk *chunk, uint64_t ticks)
{
    const double bound = 0x1p62;
    double time = (double)(int64_t)ticks / ((double)chunk->header.ticks_per_second / SECOND);
    return (int64_t)CLAMP(time, -bound, bound);
}
