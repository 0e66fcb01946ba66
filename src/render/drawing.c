#include "render/drawing.h"

static struct error *make_union_widths(struct drawing *drawing)
{
    const struct tree *tree = drawing->tree;
    uint64_t *widths = drawing->own_widths = tree_new_column(tree);
    TRY_ALLOC(widths);
    /* Each side fits in 64 bits, but the two together may not. */
    bool huge = tree->total[0] > UINT64_MAX - tree->old_total[0];
    for (size_t node = 0; node < tree->nodes.count; node++)
        widths[node] = MAX(tree->self[node], tree->old_self[node]) >> huge;
    tree_sum(tree, widths, widths);
    drawing->widths = widths;
    return NULL;
}

struct error *drawing_init(struct drawing *drawing, const struct tree *tree, bool show_vanished)
{
    *drawing =
        (struct drawing){.tree = tree, .widths = tree->total, .least_drawn = 1, .least_kept = 1};
    drawing->shades = calloc(tree->functions.count, sizeof(*drawing->shades));
    TRY_ALLOC(drawing->shades);
    return tree->old_total && show_vanished ? make_union_widths(drawing) : NULL;
}

void drawing_deinit(struct drawing *drawing)
{
    free(drawing->own_widths);
    free(drawing->shades);
}

struct rgb drawing_color(const struct drawing *drawing, uint32_t node)
{
    const struct tree *tree = drawing->tree;
    if (drawing->painter.paint)
        return drawing->painter.paint(drawing->painter.context, node,
                                      drawing->widths[node] >= drawing->least_drawn);
    enum color_family family = node_family(tree, node);
    struct shade *shade = &drawing->shades[tree->nodes.items[node].function];
    if (shade->family_plus_one != family + 1 || family == FAMILY_MORE || family == FAMILY_LESS)
        *shade = (struct shade){node_color(tree, node), (uint8_t)(family + 1)};
    return shade->color;
}

const char *drawing_name(const struct drawing *drawing, uint32_t function, struct buffer *scratch)
{
    const char *name = drawing->tree->functions.items[function].name;
    size_t length = strlen(name), suffix_length = strlen("_[k]");
    if (!drawing->hide_annotations || length < suffix_length)
        return name;
    const char *suffix = name + length - suffix_length;
    if (!starts_with(suffix, "_[") || !strchr("kjiw", suffix[2]) || suffix[3] != ']')
        return name;
    buffer_clear(scratch);
    buffer_append(scratch, name, length - suffix_length);
    return buffer_string(scratch);
}

unsigned drawing_families(const struct drawing *drawing)
{
    const struct tree *tree = drawing->tree;
    if (tree->old_total)
        return 1U << FAMILY_UNCHANGED | 1U << FAMILY_MORE | 1U << FAMILY_LESS;
    unsigned families = 0;
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        if (drawing->widths[node] >= drawing->least_drawn)
            families |= 1U << node_family(tree, node);
    return families & ~(1U << FAMILY_MARKER);
}
