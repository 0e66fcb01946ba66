/* Where a tree's frames stand and what colour they have: what the SVG and the page share. */
#pragma once

#include "render/color/color.h"

struct painter {
    /* DRAWN is false for a frame that shows only after zooming. */
    struct rgb (*paint)(void *context, uint32_t node, bool drawn);
    void *context;
};

struct drawing {
    const struct tree *tree;
    /* By node. A parent is at least as wide as its children and their gaps together. */
    const uint64_t *widths;
    /* By node: the room between it and its elder sibling or its parent's edge; or NULL. */
    const uint64_t *gaps;
    bool self_first;        /* without `gaps`: a frame's own weight lies left of its children */
    uint64_t least_drawn;   /* narrower frames show only after zooming */
    uint64_t least_kept;    /* narrower frames are left out altogether; at least 1 */
    struct painter painter; /* zeroed: node_color */
    bool hide_annotations;  /* names lose a final _[k], _[j], _[i] or _[w] */

    uint64_t *own_widths;
    struct shade {
        struct rgb color;
        uint8_t family_plus_one;
    } * shades; /* by function: the colour that it last had */
};

/*
 * Frames are as wide as their totals. In a differential tree with SHOW_VANISHED, each stack counts
 * with the larger of its two weights. Call drawing_deinit in any case.
 */
must_check struct error *drawing_init(struct drawing *drawing, const struct tree *tree,
                                      bool show_vanished);
void drawing_deinit(struct drawing *drawing);

/* Whether the frame is drawn before any zooming. */
static inline bool drawing_shows(const struct drawing *drawing, uint32_t node)
{
    return node == 0 || drawing->widths[node] >= drawing->least_drawn;
}

static inline uint64_t drawing_gap(const struct drawing *drawing, uint32_t node)
{
    const struct tree *tree = drawing->tree;
    uint32_t parent = tree->nodes.items[node].parent;
    if (drawing->gaps)
        return drawing->gaps[node];
    return drawing->self_first && node && tree->nodes.items[parent].first_child == node
               ? tree->self[parent]
               : 0;
}

struct rgb drawing_color(const struct drawing *drawing, uint32_t node);
/* A function's name as it is shown. It may lie in SCRATCH. */
const char *drawing_name(const struct drawing *drawing, uint32_t function, struct buffer *scratch);

/* A bit for each colour family that the legend must explain. */
unsigned drawing_families(const struct drawing *drawing);
