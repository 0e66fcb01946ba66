/* Arrays that are sorted by address: each item starts with one, as a uint64_t. */
#pragma once

#include "base/util.h"

static inline int compare_addresses(const void *first, const void *second)
{
    return COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

/* How many of the COUNT items, of SIZE bytes each, lie at or below ADDRESS. */
static inline size_t count_at_or_below(const void *items, size_t count, size_t size,
                                       uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * size) <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
