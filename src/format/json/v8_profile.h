/*
 * What V8's profiles have in common, in a .cpuprofile or in a trace: a tree of numbered nodes, each
 * a function under its caller, and samples that name a node and a time.
 */
#pragma once

#include "format/json/json_reader.h"

struct v8_node {
    uint32_t id;
    uint32_t location; /* 0 for "(root)" */
    uint32_t hits;
    uint32_t stack, depth; /* `depth` counts from 1, and is 0 until the stack is known */
};

/* Zeroed but for its first members, it is empty. */
struct v8_tree {
    struct profile *profile;
    struct json_reader *json; /* remembers faults */
    bool may_lack_nodes;      /* a missing node is no fault; what it called stands on [truncated] */
    bool lacked_nodes;
    VECTOR(struct v8_node) nodes;
    struct map indexes, parents; /* by a node's id: its index in `nodes`; its parent's id */
    u32_vector path;
};

struct v8_tick {
    int64_t time;
    uint32_t stack, order;
};

typedef VECTOR(struct v8_tick) v8_tick_vector;

void v8_tree_deinit(struct v8_tree *tree);

/* AT is where a fault is reported, here and below. */
must_check struct error *v8_add_node(struct v8_tree *tree, struct span at, struct v8_node node);
/* The same from V8's object for a node, in the present layout or the old one. */
must_check struct error *v8_read_node(struct v8_tree *tree, struct span at, const json_t *object,
                                      uint32_t id);
/* Adds an array of nodes, which name their "parent" or their "children". */
must_check struct error *v8_read_nodes(struct v8_tree *tree, struct span nodes);
must_check struct error *v8_find_stack(struct v8_tree *tree, struct span at, uint64_t id,
                                       uint32_t *stack);

/* V8 writes some ticks slightly out of order. */
void v8_sort_ticks(v8_tick_vector *ticks);
