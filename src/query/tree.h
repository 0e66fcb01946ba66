/*
 * A call tree with weights: what a flame graph draws. It owns its names, and needs no profile. Node
 * 0 is the root, function 0 is its "all", and parents come before their children. A node's weight
 * may be zero, when it lies outside the range that was weighed.
 */
#pragma once

#include "model/profile.h"

struct function {
    const char *name, *module; /* the module's short name, or "" */
    const char *file;          /* or "" */
    uint32_t line;             /* the lowest that was seen, or 0 */
    uint8_t kind;              /* enum frame_kind */
    uint8_t flags;             /* FRAME_UNNAMED */
};

enum node_flags {
    NODE_INLINED = 1,
    NODE_SIGNIFICANT = 2, /* in a differential tree: the total changed by more than noise */
};

struct node {
    uint32_t parent, function;
    uint32_t first_child, next_sibling; /* in bytewise order of name; 0 for none */
    uint32_t depth;
    uint8_t flags; /* enum node_flags */
};

struct tree {
    VECTOR(struct node) nodes;
    VECTOR(struct function) functions;
    uint32_t max_depth;
    bool reversed; /* the root's children are the leaves of the stacks */

    /* Columns by node. */
    uint64_t *self, *total;
    uint64_t *waiting;              /* the part of `total` spent off the CPU, or NULL */
    uint64_t *old_self, *old_total; /* in a differential tree, else NULL; the others are "new" */

    char event[EVENT_TEXT_SIZE], unit[EVENT_TEXT_SIZE];
    unsigned scale;
    uint64_t samples;   /* how many rows were weighed */
    bool at_peak;       /* it has what a curve held at one moment */
    uint64_t peak_time; /* that moment, counted from the profile's first sample */

    struct arena names;
    struct id_index node_index, function_index;
    bool failed;
};

must_check struct error *tree_create(struct tree **result);
void tree_destroy(struct tree *tree);
DEFINE_DESTROY_POINTER(tree)

/* Functions are one if name and module are. These give 0 on failure, which tree_finish reports. */
uint32_t tree_intern_function(struct tree *tree, const struct function *function);
/* A node stays inlined only if it was so every time. */
uint32_t tree_intern_node(struct tree *tree, uint32_t parent, uint32_t function, bool inlined);
/* Quicker, for a node that is known to be new. */
uint32_t tree_add_node(struct tree *tree, uint32_t parent, uint32_t function, bool inlined);
/* Must come between the last tree_add_node and the first tree_intern_node. */
void tree_index_nodes(struct tree *tree, size_t expected_branches);

/* Ends the adding of nodes: links children, and makes zeroed `self` and `total` columns. */
must_check struct error *tree_finish(struct tree *tree);
/* Adds zeroed `old_self` and `old_total` columns to a finished tree. */
must_check struct error *tree_make_differential(struct tree *tree);
/* Copies what is not a table: the event, its unit and scale, and which way the stacks run. */
void tree_describe_as(struct tree *tree, const struct tree *model);
/* A further zeroed column, for one of the members above, or NULL. */
uint64_t *tree_new_column(const struct tree *tree);
/* Sets TOTAL to the sums of SELF over each subtree. The two may be one column. */
void tree_sum(const struct tree *tree, const uint64_t *self, uint64_t *total);

static inline const struct function *tree_function(const struct tree *tree, uint32_t node)
{
    return &tree->functions.items[tree->nodes.items[node].function];
}

/* The next node of a depth-first walk, or 0 at the end. Without DESCEND, skips the subtree. */
static inline uint32_t tree_next(const struct tree *tree, uint32_t node, bool descend)
{
    const struct node *nodes = tree->nodes.items;
    if (descend && nodes[node].first_child)
        return nodes[node].first_child;
    while (node && !nodes[node].next_sibling)
        node = nodes[node].parent;
    return nodes[node].next_sibling;
}

static inline struct short_text tree_format_weight(const struct tree *tree, uint64_t weight)
{
    return format_weight((double)weight, tree->unit, tree->scale);
}
