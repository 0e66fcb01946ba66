/*
 * Where a tree's frames fall on a row of cells. A cell shows the frame that covers its middle,
 * found by binary search, so the cost follows the screen. Children are placed when first seen.
 */
#pragma once

#include "query/tree.h"

/* What width stands for. With both sides of a diff, neither vanished nor new code is lost. */
enum measure { MEASURE_BOTH, MEASURE_OLD, MEASURE_NEW };

struct placed {
    uint32_t node;
    double offset; /* the weight of the siblings before it */
};

struct box {
    uint32_t node, depth;
    int x, width;
    bool thin;    /* much narrower than its cell */
    double start; /* exactly, in cells */
};

struct layout {
    const struct tree *tree;
    enum measure measure;
    bool by_weight;
    VECTOR(struct box) boxes; /* by depth, then from the left */

    struct map families; /* by parent: where its children are in `placed`, and how many */
    VECTOR(struct placed) placed;
};

struct viewport {
    uint32_t zoomed, selected; /* the selected frame gets a box however thin it is */
    int width;
    double weight; /* that fills the width */
    uint32_t last_depth;
};

/* Forgets what was placed: after any change of the tree's weights. */
void layout_reset(struct layout *layout, const struct tree *tree, enum measure measure,
                  bool by_weight);
void layout_deinit(struct layout *layout);

double node_weight(const struct tree *tree, uint32_t node, enum measure measure);
/* Whether NODE is ANCESTOR or lies under it. */
bool node_is_within(const struct tree *tree, uint32_t node, uint32_t ancestor);
/* The child with most weight, or 0. */
uint32_t heaviest_child(const struct tree *tree, uint32_t node);

/* Fills `boxes`, from the root on. */
must_check struct error *layout_boxes(struct layout *layout, const struct viewport *viewport);
/* The sibling STEP places to the right that has weight, or NODE if there is none. */
uint32_t layout_sibling(struct layout *layout, uint32_t node, int step);
