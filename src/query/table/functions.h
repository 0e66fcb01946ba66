/* A tree's weights by function. A recursive function counts once per stack. */
#pragma once

#include "query/tree.h"

struct function_row {
    uint32_t function; /* in the tree */
    uint64_t self, total;
    uint64_t old_self, old_total; /* of a differential tree */
};

typedef VECTOR(struct function_row) function_rows;

/* The functions that have weight, without root and group frames, by falling self, then total. */
must_check struct error *tree_function_rows(const struct tree *tree, function_rows *rows);

/*
 * The same in two steps, for a tree that is weighed again and again. The first is slow, and holds
 * for any weights: by node, twice its function, plus 1 if no frame under it has that function.
 */
must_check struct error *tree_find_callings(const struct tree *tree, u32_vector *callings);
must_check struct error *function_rows_of_callings(const struct tree *tree,
                                                   const u32_vector *callings, function_rows *rows);
