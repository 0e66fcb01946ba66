#include "tui/draw/layout.h"

#include "base/search/sorted.h"

#include <math.h>

struct family {
    const struct placed *children;
    size_t count;
};

void layout_reset(struct layout *layout, const struct tree *tree, enum measure measure,
                  bool by_weight)
{
    layout->tree = tree;
    layout->measure = measure;
    layout->by_weight = by_weight;
    layout->boxes.count = layout->placed.count = 0;
    map_deinit(&layout->families);
}

void layout_deinit(struct layout *layout)
{
    vector_deinit(&layout->boxes);
    vector_deinit(&layout->placed);
    map_deinit(&layout->families);
}

double node_weight(const struct tree *tree, uint32_t node, enum measure measure)
{
    double old = tree->old_total && measure != MEASURE_NEW ? (double)tree->old_total[node] : 0;
    return measure == MEASURE_OLD ? old : old + (double)tree->total[node];
}

bool node_is_within(const struct tree *tree, uint32_t node, uint32_t ancestor)
{
    while (node > ancestor)
        node = tree->nodes.items[node].parent;
    return node == ancestor;
}

uint32_t heaviest_child(const struct tree *tree, uint32_t node)
{
    uint32_t heaviest = 0;
    double most = 0;
    for (uint32_t child = tree->nodes.items[node].first_child; child;
         child = tree->nodes.items[child].next_sibling) {
        double weight = node_weight(tree, child, MEASURE_BOTH);
        heaviest = weight > most ? child : heaviest;
        most = MAX(weight, most);
    }
    return heaviest;
}

/* While they are sorted, `offset` holds the children's weights. */
static int compare_weights(const void *left, const void *right)
{
    const struct placed *a = left, *b = right;
    int order = COMPARE(b->offset, a->offset);
    return order ? order : COMPARE(a->node, b->node);
}

static struct error *place_children(struct layout *layout, uint32_t parent)
{
    const struct tree *tree = layout->tree;
    size_t first = layout->placed.count;
    for (uint32_t child = tree->nodes.items[parent].first_child; child;
         child = tree->nodes.items[child].next_sibling) {
        double weight = node_weight(tree, child, MEASURE_BOTH);
        if (weight > 0)
            TRY_ALLOC(vector_push(&layout->placed, (struct placed){child, weight}));
    }
    size_t count = layout->placed.count - first;
    if (layout->by_weight && count)
        sort_array(layout->placed.items + first, count, sizeof(struct placed), compare_weights);
    double offset = 0;
    for (size_t i = first; i < first + count; i++) {
        layout->placed.items[i].offset = offset;
        offset += node_weight(tree, layout->placed.items[i].node, layout->measure);
    }
    TRY_ALLOC(map_set(&layout->families, parent, pack_pair((uint32_t)first, (uint32_t)count)));
    return NULL;
}

/* The family is valid until the next call. */
static struct error *find_family(struct layout *layout, uint32_t parent, struct family *family)
{
    if (!map_find(&layout->families, parent))
        TRY(place_children(layout, parent));
    uint64_t packed = *map_find(&layout->families, parent);
    family->count = (uint32_t)packed;
    family->children = family->count ? layout->placed.items + (packed >> 32) : NULL;
    return NULL;
}

/* The last child that starts at or before OFFSET. */
static const struct placed *child_at(struct family family, double offset)
{
    size_t later = MAX(family.count, 1) - 1;
    return &family.children[count_leading(later, i, family.children[i + 1].offset <= offset)];
}

static size_t index_of(struct family family, uint32_t node)
{
    size_t index = 0;
    while (index < family.count && family.children[index].node != node)
        index++;
    return index;
}

/* Adds the boxes of PARENT's children. WANTED, if it is one of them, takes the cell it lies in. */
static struct error *add_children(struct layout *layout, struct box parent, double scale,
                                  uint32_t wanted)
{
    struct family family;
    TRY(find_family(layout, parent.node, &family));
    const struct placed *forced = NULL;
    int end = parent.x + parent.width, forced_x = -1;
    if (!family.children)
        return NULL;
    if (wanted && layout->tree->nodes.items[wanted].parent == parent.node &&
        node_weight(layout->tree, wanted, layout->measure) > 0) {
        forced = &family.children[index_of(family, wanted)];
        double start = parent.start + forced->offset * scale;
        double stop = start + node_weight(layout->tree, wanted, layout->measure) * scale;
        if (ceil(start - 0.5) >= MIN(ceil(stop - 0.5), end) || stop - start < 1)
            forced_x = (int)CLAMP(floor((start + stop) / 2), parent.x, end - 1);
    }
    for (int x = parent.x; x < end;) {
        const struct placed *child =
            forced && x == forced_x ? forced : child_at(family, (x + 0.5 - parent.start) / scale);
        double start = parent.start + child->offset * scale;
        double width = node_weight(layout->tree, child->node, layout->measure) * scale;
        int stop = (int)MIN(ceil(start + width - 0.5), forced_x > x ? forced_x : end);
        if (x == forced_x)
            stop = x + 1;
        if (stop > x)
            TRY_ALLOC(vector_push(&layout->boxes, (struct box){child->node, parent.depth + 1, x,
                                                               stop - x, width < 0.4, start}));
        x = stop > x ? stop : forced_x > x ? forced_x : end;
    }
    return NULL;
}

/* PATH gets NODE's ancestors by depth, and NODE. */
static struct error *find_path(const struct tree *tree, uint32_t node, u32_vector *path)
{
    TRY_ALLOC(vector_resize(path, (size_t)tree->nodes.items[node].depth + 1));
    for (size_t depth = path->count; depth--; node = tree->nodes.items[node].parent)
        path->items[depth] = node;
    return NULL;
}

struct error *layout_boxes(struct layout *layout, const struct viewport *viewport)
{
    cleanup_vector u32_vector path = {0};
    layout->boxes.count = 0;
    double weight = node_weight(layout->tree, viewport->zoomed, layout->measure);
    if (weight <= 0 || viewport->width <= 0)
        return NULL;
    double scale = viewport->width / viewport->weight;
    int width = (int)MAX(round(weight * scale), 1);
    TRY(find_path(layout->tree, viewport->zoomed, &path));
    for (uint32_t depth = 0; depth < path.count; depth++)
        TRY_ALLOC(vector_push(&layout->boxes, (struct box){path.items[depth], depth, 0, width}));
    TRY(find_path(layout->tree, viewport->selected, &path));
    for (size_t i = layout->boxes.count - 1; i < layout->boxes.count; i++) {
        struct box parent = layout->boxes.items[i];
        if (parent.depth >= viewport->last_depth)
            break;
        TRY(add_children(layout, parent, scale,
                         parent.depth + 1 < path.count ? path.items[parent.depth + 1] : 0));
    }
    return NULL;
}

uint32_t layout_sibling(struct layout *layout, uint32_t node, int step)
{
    struct family family = {0};
    error_destroy(find_family(layout, layout->tree->nodes.items[node].parent, &family));
    size_t index = index_of(family, node), next = index + (size_t)step;
    return index < family.count && next < family.count ? family.children[next].node : node;
}
