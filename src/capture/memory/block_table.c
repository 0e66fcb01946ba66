#include "capture/memory/block_table.h"

/* The value of an address that was freed, while a layer below still has it. */
enum { FREED = 0 };

struct block_table {
    struct map blocks; /* indexes in the pool, by address */
    struct block_table *below;
    size_t users; /* its process, or the layers that lie on it */
};

void block_pool_deinit(struct block_pool *pool)
{
    vector_deinit(&pool->blocks);
}

static struct error *store_block(struct block_pool *pool, const struct block *block,
                                 uint32_t *index)
{
    *index = pool->first_free ?: (uint32_t)MAX(pool->blocks.count, 1);
    if (pool->first_free)
        pool->first_free = pool->blocks.items[*index].origin;
    else
        TRY_ALLOC(vector_resize(&pool->blocks, *index + 1U));
    pool->blocks.items[*index] = *block;
    pool->count++;
    origins_retain(pool->origins, block->origin);
    return NULL;
}

/* Accepts FREED. */
static void discard_block(struct block_pool *pool, uint64_t index)
{
    if (index == FREED)
        return;
    origins_release(pool->origins, pool->blocks.items[index].origin);
    pool->blocks.items[index].origin = pool->first_free;
    pool->first_free = (uint32_t)index;
    pool->count--;
}

void block_table_destroy(struct block_pool *pool, struct block_table *table)
{
    while (table && !--table->users) {
        cleanup_free struct block_table *layer = table;
        size_t position = 0;
        for (const struct map_slot *slot; (slot = map_next(&layer->blocks, &position));)
            discard_block(pool, slot->value);
        map_deinit(&layer->blocks);
        table = layer->below;
    }
}

static uint64_t find_index(const struct block_table *table, uint64_t address)
{
    for (; table; table = table->below) {
        const uint64_t *index = map_find(&table->blocks, address);
        if (index)
            return *index;
    }
    return FREED;
}

const struct block *block_table_find(const struct block_pool *pool, const struct block_table *table,
                                     uint64_t address)
{
    uint64_t index = find_index(table, address);
    return index == FREED ? NULL : &pool->blocks.items[index];
}

static struct error *set_index(struct block_pool *pool, struct block_table *layer, uint64_t address,
                               uint64_t index)
{
    uint64_t *slot = map_insert(&layer->blocks, address);
    TRY_ALLOC(slot);
    discard_block(pool, *slot);
    *slot = index;
    if (index == FREED && find_index(layer->below, address) == FREED)
        map_remove(&layer->blocks, address);
    return NULL;
}

/* Makes one layer of LAYER and those below it that nobody else uses. */
static struct error *join_unshared(struct block_pool *pool, struct block_table *layer)
{
    while (layer->below && layer->below->users == 1) {
        struct block_table *below = layer->below;
        size_t position = 0;
        for (struct map_slot *slot; (slot = map_next(&layer->blocks, &position));) {
            TRY(set_index(pool, below, slot->key, slot->value));
            slot->value = FREED;
        }
        map_deinit(&layer->blocks);
        layer->blocks = below->blocks;
        layer->below = below->below;
        free(below);
    }
    return NULL;
}

/* Takes over one use of BELOW. */
static struct error *add_layer(struct block_table *below, struct block_table **result)
{
    struct block_table *layer = calloc(1, sizeof(*layer));
    TRY_ALLOC(layer);
    *layer = (struct block_table){.below = below, .users = 1};
    *result = layer;
    return NULL;
}

struct error *block_table_set(struct block_pool *pool, struct block_table **table, uint64_t address,
                              const struct block *block)
{
    if (!*table)
        TRY(add_layer(NULL, table));
    TRY(join_unshared(pool, *table));
    uint32_t index = FREED;
    if (block)
        TRY(store_block(pool, block, &index));
    return set_index(pool, *table, address, index);
}

struct error *block_table_fork(struct block_pool *pool, struct block_table **parent,
                               struct block_table **child)
{
    if (!*parent)
        return NULL;
    for (struct block_table *layer = *parent; layer; layer = layer->below)
        TRY(join_unshared(pool, layer));
    if ((*parent)->blocks.count)
        TRY(add_layer(*parent, parent));
    struct block_table *shared = (*parent)->below;
    TRY(add_layer(shared, child));
    if (shared)
        shared->users++;
    return NULL;
}

struct error *block_table_visit(const struct block_pool *pool, const struct block_table *table,
                                block_visitor *visit, void *context)
{
    for (const struct block_table *layer = table; layer; layer = layer->below) {
        size_t position = 0;
        for (const struct map_slot *slot; (slot = map_next(&layer->blocks, &position));)
            if (slot->value != FREED &&
                (layer == table || find_index(table, slot->key) == slot->value))
                TRY(visit(context, slot->key, &pool->blocks.items[slot->value]));
    }
    return NULL;
}
