/*
 * The sampled blocks of one process, by address. A fork copies nothing: the table so far becomes a
 * frozen layer that both processes share, and each notes its own changes in a new layer on top.
 */
#pragma once

#include "capture/memory/origins.h"

struct block {
    uint64_t amounts[MEASURE_COUNT]; /* of all the blocks that it stands for */
    uint64_t time;                   /* of its allocation */
    uint32_t origin;
    uint32_t series : 31;
    bool counts_alone : 1; /* in the curves, and not yet for the blocks that it stands for */
};

/* Where the blocks of all tables are kept. A zeroed one is empty; set `origins`. */
struct block_pool {
    struct origins *origins;
    VECTOR(struct block) blocks; /* the first is not used, and a free one's `origin` is the next */
    uint32_t first_free;
    size_t count;
};

/* NULL is an empty table. */
struct block_table;

void block_pool_deinit(struct block_pool *pool);
void block_table_destroy(struct block_pool *pool, struct block_table *table);

/* NULL if there is none. It lasts until the next change of any table. */
const struct block *block_table_find(const struct block_pool *pool, const struct block_table *table,
                                     uint64_t address);
/* Copies BLOCK, and takes a reference to its origin. A NULL BLOCK removes the address. */
must_check struct error *block_table_set(struct block_pool *pool, struct block_table **table,
                                         uint64_t address, const struct block *block);
/* Gives *CHILD the blocks of *PARENT. */
must_check struct error *block_table_fork(struct block_pool *pool, struct block_table **parent,
                                          struct block_table **child);

/* VISIT must change no table. */
typedef struct error *block_visitor(void *context, uint64_t address, const struct block *block);
must_check struct error *block_table_visit(const struct block_pool *pool,
                                           const struct block_table *table, block_visitor *visit,
                                           void *context);
