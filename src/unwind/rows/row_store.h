/* Keeps each distinct row once, for as long as the store lasts. A zeroed store is empty. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/vector.h"
#include "unwind/architecture.h"

struct row_store {
    struct arena arena;
    VECTOR(const struct unwind_row *) rows; /* ids count from 1 */
    struct id_index index;
    struct map expressions; /* from a hash to a copy */
};

/* A row with the DWARF expressions that its rules refer to. Its `expressions` is not set. */
struct derived_row {
    struct unwind_row row;
    size_t expression_size;
    uint8_t expressions[128];
};

/* These mark a row as plain if it is. NULL if memory ran out, or the store is full. */
const struct unwind_row *row_store_add(struct row_store *store,
                                       const struct architecture *architecture,
                                       const struct unwind_row *row);
const struct unwind_row *row_store_add_derived(struct row_store *store,
                                               const struct architecture *architecture,
                                               struct derived_row *derived);
void row_store_deinit(struct row_store *store);
