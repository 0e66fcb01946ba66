#include "tui/view/function_table.h"

struct rectangle cut_module_column(struct rectangle *line)
{
    struct rectangle column = cut_right(line, line->width >= 34 ? MIN(line->width / 3, 24) : 0);
    cut_left(&column, 1);
    return column;
}

int weight_width(const struct tree *tree)
{
    uint64_t most = MAX(tree->total[0], tree->old_total ? tree->old_total[0] : 0);
    int width = (int)strlen(tree_format_weight(tree, most).text) + (tree->scale ? 5 : 2);
    return MAX(width, 11);
}

struct style paint_row_ground(struct viewer *viewer, struct rectangle line, bool current)
{
    struct style ground = current ? viewer->theme.cursor : viewer->theme.text;
    grid_fill(&viewer->grid, line, " ", ground);
    return ground;
}

void paint_function(struct viewer *viewer, struct rectangle line, struct style ground,
                    const struct function *function, bool matched)
{
    const struct theme *theme = &viewer->theme;
    enum color_family family = function_family(function, false, ACTIVITY_UNKNOWN);
    struct style mark = {theme_color(theme, family, family_color(family))};
    struct rectangle module = cut_module_column(&line);
    grid_write(&viewer->grid, &line, style_on(mark, ground), theme_glyph(theme, "■ ", " "));
    /* A row that is a line of source has its file's path for a name, whose end tells most. */
    bool is_line = *function->file && starts_with(function->name, function->file) &&
                   function->name[strlen(function->file)] == ':';
    (is_line ? paint_path : paint_name)(
        viewer, &line, matched ? style_on(theme->found, ground) : ground, function->name);
    paint_path(viewer, &module, style_on(theme->dim, ground), function->module);
}

void paint_weight(struct viewer *viewer, struct rectangle *line, struct style ground,
                  uint64_t weight, uint64_t whole)
{
    const struct tree *tree = scene_tree(viewer->scene);
    paint_number(viewer, line, weight_width(tree), style_on(viewer->theme.dim, ground),
                 weight ? tree_format_weight(tree, weight).text : "");
    paint_number(viewer, line, SHARE_WIDTH, ground,
                 weight ? format_share((double)weight, (double)whole).text : "");
}

struct subject subject_of_row(const struct viewer *viewer, const struct function_row *row)
{
    struct subject subject = {.tree = scene_tree(viewer->scene), .row = *row};
    if (viewer->scene->diff)
        vector_for_each (changed, &viewer->scene->diff->functions)
            if (changed->function == row->function)
                subject.self_significant = changed->significant;
    /* A function's total is not tested for noise, but that of a leaf is its self. */
    subject.significant =
        subject.self_significant && row->total == row->self && row->old_total == row->old_self;
    return subject;
}
