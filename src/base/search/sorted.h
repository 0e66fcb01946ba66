/* Binary search, and arrays that are sorted by address. */
#pragma once

#include "base/util.h"

/* For how many INDEXes below COUNT the expression HOLDS is true. Those must come first. */
#define count_leading(count, index, holds)                                                         \
    __extension__({                                                                                \
        size_t low_ = 0, high_ = (count);                                                          \
        while (low_ < high_) {                                                                     \
            size_t index = low_ + (high_ - low_) / 2;                                              \
            if (holds)                                                                             \
                low_ = (index) + 1;                                                                \
            else                                                                                   \
                high_ = (index);                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

/* For these two, each item starts with its address, as a uint64_t. */
static inline int compare_addresses(const void *first, const void *second)
{
    return COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

/* How many of the COUNT items, of SIZE bytes each, lie at or below ADDRESS. */
static inline size_t count_at_or_below(const void *items, size_t count, size_t size,
                                       uint64_t address)
{
    return count_leading(count, i, *(const uint64_t *)((const char *)items + i * size) <= address);
}
