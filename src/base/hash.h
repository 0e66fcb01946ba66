/* Hash functions and two open-addressed tables. Zeroed tables are empty. */
#pragma once

#include "base/util.h"

uint64_t hash_bytes(const void *bytes, size_t length);

static inline uint64_t hash_integer(uint64_t value)
{
    __extension__ unsigned __int128 product =
        (unsigned __int128)(value ^ 0x2545f4914f6cdd1dULL) * 0x9e3779b97f4a7c15ULL;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return hash_integer(hash_integer(first) + second);
}

static inline uint64_t pack_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/*
 * An index over rows that the caller stores, by their non-zero ids. It finds the rows whose hash
 * may match, and the caller compares them:
 *
 *     id_index_for_each(id, &index, hash)
 *         if (equal(rows[id], wanted))
 *             return id;
 */
struct id_index {
    struct id_slot {
        uint32_t tag, id;
    } * slots;
    size_t mask, count;
};

/* The next candidate at or after *POSITION, or 0. */
static inline uint32_t id_index_next(const struct id_index *index, uint64_t hash,
                                     uint32_t *position)
{
    if (unlikely(!index->slots))
        return 0;
    for (;;) {
        struct id_slot slot = index->slots[(*position)++ & index->mask];
        if (!slot.id || slot.tag == (uint32_t)hash)
            return slot.id;
    }
}

#define id_index_for_each(id, index, hash)                                                         \
    for (uint32_t id, id##_position = (uint32_t)(hash);                                            \
         ((id) = id_index_next(index, hash, &id##_position));)

/* Makes room for COUNT ids in all, which saves growing step by step. */
must_check bool id_index_reserve(struct id_index *index, size_t count);
must_check bool id_index_add(struct id_index *index, uint64_t hash, uint32_t id);
void id_index_deinit(struct id_index *index);

/* A map from any 64-bit key to a 64-bit value. */
struct map {
    struct map_slot {
        uint64_t key, value;
    } * slots;
    uint8_t *used;
    size_t mask, count;
};

/* Value addresses are valid until the next change. */
uint64_t *map_find(const struct map *map, uint64_t key);
/* Finds KEY, or adds it with the value 0. NULL when memory runs out. */
must_check uint64_t *map_insert(struct map *map, uint64_t key);
must_check bool map_set(struct map *map, uint64_t key, uint64_t value);
bool map_remove(struct map *map, uint64_t key);
/* The entry at or after *POSITION, which starts at 0, or NULL. Change no key meanwhile. */
struct map_slot *map_next(const struct map *map, size_t *position);
void map_deinit(struct map *map);

/* For maps whose values are pointers. */
static inline void *map_value_pointer(uint64_t value)
{
    void *pointer;
    memcpy(&pointer, &value, sizeof(pointer));
    return pointer;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    const uint64_t *value = map_find(map, key);
    return value ? map_value_pointer(*value) : NULL;
}

must_check static inline bool map_set_pointer(struct map *map, uint64_t key, void *pointer)
{
    return map_set(map, key, (uintptr_t)pointer);
}
