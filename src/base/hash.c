#include "base/hash.h"

#include "base/vector.h"

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

uint64_t hash_bytes(const void *bytes, size_t length)
{
    return XXH3_64bits(bytes, length);
}

static void place_id(struct id_slot *slots, size_t mask, struct id_slot slot)
{
    size_t position = slot.tag & mask;
    while (slots[position].id)
        position = (position + 1) & mask;
    slots[position] = slot;
}

bool id_index_reserve(struct id_index *index, size_t count)
{
    size_t mask = MAX(index->mask, 63);
    while (count * 8 >= mask * 5)
        mask = mask * 2 + 1;
    if (mask == index->mask)
        return true;
    struct id_slot *slots = array_create_dense(mask + 1, sizeof(*slots));
    if (!slots)
        return false;
    for (size_t i = 0; index->slots && i <= index->mask; i++)
        if (index->slots[i].id)
            place_id(slots, mask, index->slots[i]);
    free(index->slots);
    index->slots = slots;
    index->mask = mask;
    return true;
}

bool id_index_add(struct id_index *index, uint64_t hash, uint32_t id)
{
    if (unlikely(index->count * 8 >= index->mask * 5) && !id_index_reserve(index, index->count))
        return false;
    place_id(index->slots, index->mask, (struct id_slot){(uint32_t)hash, id});
    index->count++;
    return true;
}

void id_index_deinit(struct id_index *index)
{
    free(index->slots);
    *index = (struct id_index){0};
}

/* KEY's slot, or the free one where it belongs. */
static size_t map_position(const struct map *map, uint64_t key)
{
    size_t position = hash_integer(key) & map->mask;
    while (map->used[position] && map->slots[position].key != key)
        position = (position + 1) & map->mask;
    return position;
}

uint64_t *map_find(const struct map *map, uint64_t key)
{
    if (!map->slots)
        return NULL;
    size_t position = map_position(map, key);
    return map->used[position] ? &map->slots[position].value : NULL;
}

static bool map_grow(struct map *map)
{
    size_t size = map->slots ? (map->mask + 1) * 2 : 16;
    struct map grown = {.mask = size - 1, .count = map->count};
    grown.slots = calloc(size, sizeof(*grown.slots) + sizeof(*grown.used));
    if (!grown.slots)
        return false;
    grown.used = (uint8_t *)(grown.slots + size);
    size_t next = 0;
    for (const struct map_slot *slot; (slot = map_next(map, &next));) {
        size_t position = map_position(&grown, slot->key);
        grown.slots[position] = *slot;
        grown.used[position] = true;
    }
    free(map->slots);
    *map = grown;
    return true;
}

uint64_t *map_insert(struct map *map, uint64_t key)
{
    if ((!map->slots || map->count * 8 >= map->mask * 5) && !map_grow(map))
        return NULL;
    size_t position = map_position(map, key);
    if (!map->used[position]) {
        map->slots[position] = (struct map_slot){key, 0};
        map->used[position] = true;
        map->count++;
    }
    return &map->slots[position].value;
}

bool map_set(struct map *map, uint64_t key, uint64_t value)
{
    uint64_t *place = map_insert(map, key);
    if (place)
        *place = value;
    return place != NULL;
}

bool map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return false;
    size_t hole = map_position(map, key);
    /* Later entries of the run move up, so that no search stops short at the hole. */
    for (size_t next = (hole + 1) & map->mask; map->used[next]; next = (next + 1) & map->mask) {
        size_t home = hash_integer(map->slots[next].key) & map->mask;
        if (((next - home) & map->mask) >= ((next - hole) & map->mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->used[hole] = false;
    map->count--;
    return true;
}

struct map_slot *map_next(const struct map *map, size_t *position)
{
    while (map->slots && *position <= map->mask) {
        size_t at = (*position)++;
        if (map->used[at])
            return &map->slots[at];
    }
    return NULL;
}

void map_deinit(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
