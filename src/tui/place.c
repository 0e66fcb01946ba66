#include "tui/place.h"

#include "tui/draw/layout.h"

/* A frame with this share of all is part of the trunk. */
#define TRUNK_SHARE 0.9

void place_deinit(struct place *place)
{
    path_deinit(&place->selection);
    path_deinit(&place->zoom);
    path_deinit(&place->trail);
    vector_deinit(&place->stops);
}

void place_find(struct place *place, const struct tree *tree, const struct query *query,
                uint64_t revision)
{
    if (place->revision == revision)
        return;
    if (place->reversed != query->options.reverse) {
        path_set(&place->zoom, tree, 0);
        path_set(&place->selection, tree, 0);
        place->moved = false;
    }
    bool reshaped = place->shape != query->shape;
    place->zoomed = path_find(&place->zoom, tree, reshaped);
    place->selected = path_find(&place->selection, tree, reshaped);
    if (!node_is_within(tree, place->selected, place->zoomed))
        place->selected = place->zoomed;
    if (reshaped) {
        path_set(&place->zoom, tree, place->zoomed);
        path_set(&place->selection, tree, place->selected);
        place->reveal = true;
    }
    place->revision = revision;
    place->shape = query->shape;
    place->reversed = query->options.reverse;
}

/* Where start-up code would fill the pane, the first sight is of where the graph branches. */
static void skip_trunk(struct place *place, const struct tree *tree, int height)
{
    double least = TRUNK_SHARE * node_weight(tree, 0, MEASURE_BOTH);
    uint32_t top = 0;
    for (uint32_t child;
         (child = heaviest_child(tree, top)) && node_weight(tree, child, MEASURE_BOTH) >= least;)
        top = child;
    bool skips = (int)tree->max_depth >= height && depth_of(tree, top) > height / 2;
    place->selected = skips ? top : 0;
    place->scroll = depth_of(tree, place->selected) - height / 4;
    path_set(&place->selection, tree, place->selected);
}

void place_scroll(struct place *place, const struct tree *tree, int height)
{
    if (!place->moved)
        skip_trunk(place, tree, height);
    int depth = depth_of(tree, place->selected), margin = height > 6 ? 2 : 0;
    if (place->reveal)
        place->scroll = CLAMP(place->scroll, depth + margin + 1 - height, depth - margin);
    place->scroll = MAX(place->scroll, 0);
}

static void zoom_to(struct place *place, const struct tree *tree, uint32_t node)
{
    while (place->stops.count && (int)*vector_last(&place->stops) >= depth_of(tree, node))
        place->stops.count--;
    place->zoomed = node;
    path_set(&place->zoom, tree, node);
}

void place_select(struct place *place, const struct tree *tree, uint32_t node)
{
    uint32_t zoomed = place->zoomed;
    while (!node_is_within(tree, node, zoomed))
        zoomed = tree->nodes.items[zoomed].parent;
    if (zoomed != place->zoomed)
        zoom_to(place, tree, zoomed);
    place->selected = node;
    place->reveal = true;
    path_set(&place->selection, tree, node);
    if (!node_is_within(tree, path_find(&place->trail, tree, false), node))
        path_set(&place->trail, tree, node);
}

void place_zoom_in(struct place *place, const struct tree *tree, int height)
{
    int depth = depth_of(tree, place->selected), before = depth_of(tree, place->zoomed);
    if (depth > before && !vector_push(&place->stops, (uint32_t)before))
        place->stops.count = 0;
    zoom_to(place, tree, place->selected);
    place->scroll = depth - height / 4;
}

bool place_zoom_out(struct place *place, const struct tree *tree)
{
    uint32_t node = place->zoomed;
    zoom_to(place, tree, node);
    if (!node)
        return false;
    int depth = place->stops.count ? (int)*vector_last(&place->stops) : 0;
    while (depth_of(tree, node) > depth)
        node = tree->nodes.items[node].parent;
    zoom_to(place, tree, node);
    place->scroll = 0;
    place->reveal = true;
    return true;
}

uint32_t place_climb(const struct place *place, const struct tree *tree, int rows)
{
    uint32_t node = place->selected, trail = path_find(&place->trail, tree, false);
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
