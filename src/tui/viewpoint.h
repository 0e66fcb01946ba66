/* Where the user is in a flame graph, and how that moves. Nothing here draws. */
#pragma once

#include "tui/path.h"
#include "tui/scene.h"

/* A zeroed viewpoint is the root. The paths last; the nodes are found anew after each change. */
struct viewpoint {
    struct path selection, zoom;
    struct path trail; /* the deepest frame of late, to go back up the same way */
    u32_vector stops;  /* the depths of earlier zooms */
    uint32_t selected, zoomed;
    int scroll;  /* the depth of the row at the base */
    bool reveal; /* scroll to the selection */
    bool moved;  /* by the user */
    uint64_t revision, shape;
    bool reversed;
};

static inline int depth_of(const struct tree *tree, uint32_t node)
{
    return (int)tree->nodes.items[node].depth;
}

void viewpoint_deinit(struct viewpoint *viewpoint);

/* Finds the nodes in TREE, which answers QUERY, unless that was done for this REVISION of it. */
void viewpoint_find(struct viewpoint *viewpoint, const struct tree *tree, const struct query *query,
                    uint64_t revision);
/* Settles `scroll` for a pane of HEIGHT rows, and the selection if the user has made none. */
void viewpoint_scroll(struct viewpoint *viewpoint, const struct tree *tree, int height);

/* A frame outside the zoom takes the zoom back as far as it must. */
void viewpoint_select(struct viewpoint *viewpoint, const struct tree *tree, uint32_t node);
/* To the selected frame. */
void viewpoint_zoom_in(struct viewpoint *viewpoint, const struct tree *tree, int height);
/* To the zoom before. Gives whether there was one. */
bool viewpoint_zoom_out(struct viewpoint *viewpoint, const struct tree *tree);

/* The frame ROWS further from the root than the selected one, or nearer to it. */
uint32_t viewpoint_climb(const struct viewpoint *viewpoint, const struct tree *tree, int rows);
/* Follows the weight from NODE, up to the frame that keeps more than it passes to any callee. */
uint32_t hottest_leaf(const struct tree *tree, uint32_t node);
