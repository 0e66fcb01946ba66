#include "tui/viewpoint.h"

#include "tui/draw/layout.h"

/* A frame with this share of all is part of the trunk. */
#define TRUNK_SHARE 0.9

void viewpoint_deinit(struct viewpoint *viewpoint)
{
    path_deinit(&viewpoint->selection);
    path_deinit(&viewpoint->zoom);
    path_deinit(&viewpoint->trail);
    vector_deinit(&viewpoint->stops);
}

void viewpoint_find(struct viewpoint *viewpoint, const struct tree *tree, const struct query *query,
                    uint64_t revision)
{
    if (viewpoint->revision == revision)
        return;
    if (viewpoint->reversed != query->options.reverse) {
        path_set(&viewpoint->zoom, tree, 0);
        path_set(&viewpoint->selection, tree, 0);
        viewpoint->moved = false;
    }
    bool reshaped = viewpoint->shape != query->shape;
    viewpoint->zoomed = path_find(&viewpoint->zoom, tree, reshaped);
    viewpoint->selected = path_find(&viewpoint->selection, tree, reshaped);
    if (!node_is_within(tree, viewpoint->selected, viewpoint->zoomed))
        viewpoint->selected = viewpoint->zoomed;
    if (reshaped) {
        path_set(&viewpoint->zoom, tree, viewpoint->zoomed);
        path_set(&viewpoint->selection, tree, viewpoint->selected);
        viewpoint->reveal = true;
    }
    viewpoint->revision = revision;
    viewpoint->shape = query->shape;
    viewpoint->reversed = query->options.reverse;
}

/* Where start-up code would fill the pane, the first sight is of where the graph branches. */
static void skip_trunk(struct viewpoint *viewpoint, const struct tree *tree, int height)
{
    double least = TRUNK_SHARE * node_weight(tree, 0, MEASURE_BOTH);
    uint32_t top = 0;
    for (uint32_t child;
         (child = heaviest_child(tree, top)) && node_weight(tree, child, MEASURE_BOTH) >= least;)
        top = child;
    bool skips = (int)tree->max_depth >= height && depth_of(tree, top) > height / 2;
    viewpoint->selected = skips ? top : 0;
    viewpoint->scroll = depth_of(tree, viewpoint->selected) - height / 4;
    path_set(&viewpoint->selection, tree, viewpoint->selected);
}

void viewpoint_scroll(struct viewpoint *viewpoint, const struct tree *tree, int height)
{
    if (!viewpoint->moved)
        skip_trunk(viewpoint, tree, height);
    int depth = depth_of(tree, viewpoint->selected), margin = height > 6 ? 2 : 0;
    if (viewpoint->reveal)
        viewpoint->scroll = CLAMP(viewpoint->scroll, depth + margin + 1 - height, depth - margin);
    viewpoint->scroll = MAX(viewpoint->scroll, 0);
}

static void zoom_to(struct viewpoint *viewpoint, const struct tree *tree, uint32_t node)
{
    while (viewpoint->stops.count && (int)*vector_last(&viewpoint->stops) >= depth_of(tree, node))
        viewpoint->stops.count--;
    viewpoint->zoomed = node;
    path_set(&viewpoint->zoom, tree, node);
}

void viewpoint_select(struct viewpoint *viewpoint, const struct tree *tree, uint32_t node)
{
    uint32_t zoomed = viewpoint->zoomed;
    while (!node_is_within(tree, node, zoomed))
        zoomed = tree->nodes.items[zoomed].parent;
    if (zoomed != viewpoint->zoomed)
        zoom_to(viewpoint, tree, zoomed);
    viewpoint->selected = node;
    viewpoint->reveal = true;
    path_set(&viewpoint->selection, tree, node);
    if (!node_is_within(tree, path_find(&viewpoint->trail, tree, false), node))
        path_set(&viewpoint->trail, tree, node);
}

void viewpoint_zoom_in(struct viewpoint *viewpoint, const struct tree *tree, int height)
{
    int depth = depth_of(tree, viewpoint->selected), before = depth_of(tree, viewpoint->zoomed);
    if (depth > before && !vector_push(&viewpoint->stops, (uint32_t)before))
        viewpoint->stops.count = 0;
    zoom_to(viewpoint, tree, viewpoint->selected);
    viewpoint->scroll = depth - height / 4;
}

bool viewpoint_zoom_out(struct viewpoint *viewpoint, const struct tree *tree)
{
    uint32_t node = viewpoint->zoomed;
    zoom_to(viewpoint, tree, node);
    if (!node)
        return false;
    int depth = viewpoint->stops.count ? (int)*vector_last(&viewpoint->stops) : 0;
    while (depth_of(tree, node) > depth)
        node = tree->nodes.items[node].parent;
    zoom_to(viewpoint, tree, node);
    viewpoint->scroll = 0;
    viewpoint->reveal = true;
    return true;
}

uint32_t viewpoint_climb(const struct viewpoint *viewpoint, const struct tree *tree, int rows)
{
    uint32_t node = viewpoint->selected, trail = path_find(&viewpoint->trail, tree, false);
    int depth = MAX(depth_of(tree, node) + rows, 0);
    if (node_is_within(tree, trail, node))
        node = trail;
    while (depth_of(tree, node) > depth)
        node = tree->nodes.items[node].parent;
    for (uint32_t child; depth_of(tree, node) < depth && (child = heaviest_child(tree, node));)
        node = child;
    return node;
}

uint32_t hottest_leaf(const struct tree *tree, uint32_t node)
{
    for (uint32_t child; (child = heaviest_child(tree, node)); node = child)
        if ((double)tree->self[node] + (double)(tree->old_self ? tree->old_self[node] : 0) >
            node_weight(tree, child, MEASURE_BOTH))
            break;
    return node;
}
