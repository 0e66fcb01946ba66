/* Answers about a file's code are kept in maps of bounded size. Any can be worked out again. */
#pragma once

#include "base/hash.h"

static inline void memo_set(struct map *map, uint64_t key, uint64_t value)
{
    enum { MOST_ANSWERS = 1 << 16 };
    if (map->count >= MOST_ANSWERS || !map_set(map, key, value))
        map_deinit(map);
}
