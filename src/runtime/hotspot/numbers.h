/* HotSpot's numbers of one to five bytes, as in its tables of lines and of inlined calls. */
#pragma once

#include "base/cursor.h"

/* Each byte counts 64 times the one before, and one below 192 is the last. From JDK 20 none is 0.
 */
static inline uint32_t cursor_hotspot_number(struct cursor *cursor, unsigned release)
{
    uint32_t sum = 0, least = release >= 20;
    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = cursor_u8(cursor);
        sum += (byte - least) << 6 * i;
        if (byte < 192)
            break;
    }
    return sum;
}

/* The lowest bit is the sign. The result wraps, so that it can be added. */
static inline uint32_t cursor_hotspot_difference(struct cursor *cursor, unsigned release)
{
    uint32_t number = cursor_hotspot_number(cursor, release);
    return number >> 1 ^ -(number & 1);
}
