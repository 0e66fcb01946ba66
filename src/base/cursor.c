#include "base/cursor.h"

#include <inttypes.h>

static uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
    return read_leb(cursor, false);
}

int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)read_leb(cursor, true);
}

const char *cursor_string(struct cursor *cursor)
{
    size_t left = cursor_left(cursor);
    size_t length = left ? strnlen((const char *)cursor->data + cursor->position, left) : 0;
    const uint8_t *text = cursor_bytes(cursor, length + 1);
    return text ? (const char *)text : "";
}

struct cursor cursor_slice(struct cursor *cursor, uint64_t count)
{
    uint64_t origin = cursor->origin + cursor->position;
    const uint8_t *bytes = cursor_bytes(cursor, count);
    return (struct cursor){
        .data = bytes,
        .size = bytes ? count : 0,
        .origin = origin,
        .big_endian = cursor->big_endian,
        .failed = !bytes,
    };
}

struct error *cursor_check(const struct cursor *cursor, const char *what)
{
    if (!cursor->failed)
        return NULL;
    return error_create(ERROR_INPUT, "%s is cut short at byte %" PRIu64, what,
                        cursor->origin + cursor->position);
}
