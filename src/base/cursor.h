/*
 * The bounds-checked reader behind every binary parser. A read past the end gives zero, and is
 * remembered with its position: parse a record, then look at `failed` or call cursor_check.
 */
#pragma once

#include "base/error.h"

struct cursor {
    const uint8_t *data;
    size_t size, position;
    uint64_t origin; /* where `data` lies in its file, for messages */
    bool big_endian, failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){.data = data, .size = size};
}

/* Zero once a read has failed, so that a loop on it ends. */
static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->position;
}

/* Steps over COUNT bytes and gives their address, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t count)
{
    if (unlikely(cursor->failed || count > cursor->size - cursor->position)) {
        cursor->failed = true;
        return NULL;
    }
    static const uint8_t nothing[sizeof(uint64_t)]; /* reading no bytes of no data succeeds */
    const uint8_t *bytes = cursor->data ? cursor->data + cursor->position : nothing;
    cursor->position += count;
    return bytes;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t count)
{
    cursor_bytes(cursor, count);
}

static inline void cursor_seek(struct cursor *cursor, uint64_t position)
{
    if (position > cursor->size)
        cursor->failed = true;
    else if (!cursor->failed)
        cursor->position = position;
}

/* An unsigned integer of 1 to 8 bytes. wick itself runs on little-endian machines only. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;
    if (unlikely(!bytes || size == 0 || size > sizeof(value)))
        return 0;
    memcpy(&value, bytes, size);
    return cursor->big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_unsigned(cursor, 8);
}

uint64_t cursor_uleb(struct cursor *cursor); /* also protobuf's varint */
int64_t cursor_sleb(struct cursor *cursor);

/* A NUL-terminated string in place, or "" if it has no end. */
const char *cursor_string(struct cursor *cursor);

/* The next COUNT bytes as a cursor of their own, which has failed if they are not there. */
struct cursor cursor_slice(struct cursor *cursor, uint64_t count);

/* NULL, or "WHAT is cut short at byte N". */
must_check struct error *cursor_check(const struct cursor *cursor, const char *what);
