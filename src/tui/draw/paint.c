#include "tui/draw/paint.h"

#include "base/clock.h"
#include "base/text.h"
#include "render/label.h"

#include <math.h>

enum { PADDED_WIDTH = 24 }; /* a wider frame has a margin even if its name is cut */

void paint_name(struct viewer *viewer, struct rectangle *line, struct style style, const char *name)
{
    buffer_clear(&viewer->label);
    label_append(&viewer->label, name, (size_t)line->width, viewer->grid.ascii);
    grid_write(&viewer->grid, line, style, buffer_string(&viewer->label));
}

/* Steps over the first character of *TEXT, and gives its width. */
static int skip_character(const struct viewer *viewer, const char **text)
{
    char bytes[5] = {0};
    uint32_t character;
    size_t length = text_decode(*text, strnlen(*text, 4), &character);
    memcpy(bytes, *text, length);
    *text += length;
    return grid_text_width(&viewer->grid, bytes);
}

void paint_path(struct viewer *viewer, struct rectangle *line, struct style style, const char *path)
{
    int width = grid_text_width(&viewer->grid, path);
    if (width > line->width)
        grid_write(&viewer->grid, line, style, theme_glyph(&viewer->theme, "…", ".."));
    while (*path && width > line->width)
        width -= skip_character(viewer, &path);
    grid_write(&viewer->grid, line, style, path);
}

void paint_number(struct viewer *viewer, struct rectangle *line, int width, struct style style,
                  const char *text)
{
    struct rectangle column = cut_left(line, width);
    cut_right(&column, 1);
    grid_write_right(&viewer->grid, &column, style, text);
}

void paint_share_bar(struct viewer *viewer, struct rectangle *line, int width, struct style style,
                     double share)
{
    static const char *const parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    struct rectangle column = cut_left(line, width);
    cut_right(&column, 1);
    int eighths = (int)ceil(CLAMP(share, 0, 1) * column.width * 8);
    grid_fill(&viewer->grid, cut_left(&column, eighths / 8), theme_glyph(&viewer->theme, "█", "#"),
              style);
    grid_write(&viewer->grid, &column, style,
               theme_glyph(&viewer->theme, parts[eighths % 8], eighths % 8 > 3 ? "#" : ""));
}

void paint_rule(struct viewer *viewer, struct rectangle area, struct style style, const char *title)
{
    struct rectangle line = cut_top(&area, 1);
    grid_fill(&viewer->grid, line, theme_glyph(&viewer->theme, "─", "-"), viewer->theme.faint);
    cut_left(&line, 1);
    grid_printf(&viewer->grid, &line, style, " %s ", title);
}

size_t wrap_length(const struct viewer *viewer, const char *text, int width)
{
    const char *end = text, *after_space = NULL;
    while (*end && *end != '\n') {
        const char *next = end;
        width -= skip_character(viewer, &next);
        after_space = *end == ' ' ? next : after_space;
        if (width < 0)
            return (size_t)((after_space ? after_space : end > text ? end : next) - text);
        end = next;
    }
    return (size_t)(end - text) + (*end == '\n');
}

int paragraph_height(const struct viewer *viewer, const char *text, int width)
{
    int height = 0;
    for (; *text; text += wrap_length(viewer, text, width))
        height++;
    return height;
}

void paint_paragraph(struct viewer *viewer, struct rectangle *area, struct style style,
                     const char *text)
{
    while (*text && area->height > 0) {
        struct rectangle line = cut_top(area, 1);
        size_t length = wrap_length(viewer, text, line.width);
        grid_printf(&viewer->grid, &line, style, "%.*s", (int)length - (text[length - 1] == '\n'),
                    text);
        text += length;
    }
}

void paint_notice(struct viewer *viewer, struct rectangle area, const char *text)
{
    int margin = MAX((area.width - grid_text_width(&viewer->grid, text)) / 2, 1);
    cut_left(&area, margin);
    cut_top(&area, (area.height - paragraph_height(viewer, text, area.width)) / 2);
    paint_paragraph(viewer, &area, viewer->theme.dim, text);
}

void add_hotspot(struct viewer *viewer, struct rectangle area, uint32_t key)
{
    if (!vector_push(&viewer->hotspots, (struct hotspot){area, key}))
        viewer_check(viewer, error_no_memory());
}

static struct style frame_style(const struct theme *theme, const struct tree *tree, uint32_t node,
                                struct frame_look look)
{
    if (look.selected)
        return tree->old_total || tree->waiting ? theme->selected_among_blue : theme->selected;
    uint32_t hover = look.hovered ? UNDERLINE : 0;
    if (theme->abilities.colors == COLORS_NONE) {
        uint32_t fill = look.matched ? theme->matched.attributes : look.faded ? 0 : REVERSE;
        return (struct style){.attributes = fill | hover};
    }
    uint32_t color = theme_color(theme, node_family(tree, node), node_color(tree, node));
    if (!theme->rich) {
        color = look.matched ? theme->matched.background : color;
        if (look.faded)
            return (struct style){COLOR_ANSI(15), COLOR_ANSI(8), hover};
        return (struct style){COLOR_ANSI(0), color, hover};
    }
    uint32_t ink = COLOR_RGB(0x17120eU);
    color = look.matched ? theme->matched.background : color;
    /* Rows have no gap, so every other one is a little darker. */
    double darker = theme->abilities.colors == COLORS_TRUE ? 0.07 : 0.15;
    if (tree->nodes.items[node].depth % 2)
        color = color_blend(color, COLOR_RGB(0), darker);
    if (look.faded) {
        ink = theme->abilities.light ? theme->dim.foreground : color_blend(color, ~0U, 0.4);
        color = color_blend(color, theme->paper, theme->abilities.light ? 0.62 : 0.7);
    }
    return (struct style){ink, look.hovered ? color_blend(color, ~0U, 0.3) : color, hover};
}

static void paint_frame_edge(struct viewer *viewer, struct rectangle edge, struct style style,
                             struct frame_look look)
{
    bool filled = style.background || style.attributes & REVERSE;
    if (viewer->grid.ascii)
        grid_fill(&viewer->grid, edge, look.thin && !look.selected ? ":" : "|", style);
    else if (!filled || (viewer->theme.abilities.colors == COLORS_NONE && look.selected))
        grid_fill(&viewer->grid, edge, "▕", style);
    else
        grid_fill(&viewer->grid, edge, look.thin && !look.selected ? "▍" : "▉",
                  (struct style){.foreground = style.background});
}

void paint_frame(struct viewer *viewer, struct rectangle line, const struct tree *tree,
                 uint32_t node, struct frame_look look)
{
    struct style style = frame_style(&viewer->theme, tree, node, look);
    bool marked = look.selected && viewer->theme.abilities.colors == COLORS_NONE;
    if (line.width > 1 || !marked)
        paint_frame_edge(viewer, cut_right(&line, 1), style, look);
    grid_fill(&viewer->grid, line, " ", style);
    if (marked)
        grid_write(&viewer->grid, &line, style, ">");
    if (line.width < 2)
        return;
    const char *name = tree_function(tree, node)->name;
    int spare = line.width - grid_text_width(&viewer->grid, name);
    if (!marked && !viewer->grid.ascii && (spare > 0 || line.width > PADDED_WIDTH))
        spare -= cut_left(&line, 1).width;
    if (look.remark && spare >= (int)strlen(look.remark) + 2) {
        struct style quiet = style;
        if (viewer->theme.rich)
            quiet.foreground = color_blend(style.foreground, style.background, 0.35);
        grid_write_right(&viewer->grid, &line, quiet, look.remark);
    }
    paint_name(viewer, &line, style, name);
}

struct short_text format_growth(uint64_t old, uint64_t new)
{
    struct short_text change;
    if (old == new || !old || !new)
        snprintf(change.text, sizeof(change.text), "%s", old == new ? "0%" : old ? "gone" : "new");
    else if (new / old >= 10)
        snprintf(change.text, sizeof(change.text), "x%.0f", (double)new / (double)old);
    else
        snprintf(change.text, sizeof(change.text), "%c%s", new > old ? '+' : '-',
                 format_share((double)DISTANCE(old, new), (double)old).text);
    return change;
}

struct short_text format_difference(const struct tree *tree, uint64_t old, uint64_t new)
{
    struct short_text difference;
    const char *sign = new == old ? "" : new > old ? "+" : "-";
    snprintf(difference.text, sizeof(difference.text), "%s%s", sign,
             tree_format_weight(tree, DISTANCE(old, new)).text);
    return difference;
}

struct style change_style(const struct viewer *viewer, uint64_t old, uint64_t new, bool significant)
{
    if (!significant || old == new)
        return viewer->theme.dim;
    return style_on(new > old ? viewer->theme.more : viewer->theme.less, viewer->theme.strong);
}

struct short_text format_moment(const struct viewer *viewer, uint64_t time, uint64_t step)
{
    struct short_text moment;
    int decimals = 0;
    for (uint64_t unit = SECOND; unit > MAX(step, 1); unit /= 10)
        decimals++;
    snprintf(moment.text, sizeof(moment.text), "%.*f", decimals,
             (double)(time - MIN(time, viewer->feed.origin)) / (double)SECOND);
    return moment;
}

struct short_text format_range(const struct viewer *viewer, struct time_range range)
{
    struct short_text text;
    range.to = MAX(MIN(range.to, viewer->scene->recorded.to), range.from);
    uint64_t step = range_length(range) / 20;
    snprintf(text.text, sizeof(text.text), "%s%s%s s", format_moment(viewer, range.from, step).text,
             theme_glyph(&viewer->theme, "–", "-"), format_moment(viewer, range.to, step).text);
    return text;
}

struct short_text format_thread(const struct profile *profile, uint32_t thread)
{
    struct short_text text;
    const struct thread *row = &profile->threads.items[thread];
    const char *name = row->name ? profile_string(profile, row->name) : "thread";
    if (row->tid)
        snprintf(text.text, sizeof(text.text), "%.48s %u", name, row->tid);
    else
        snprintf(text.text, sizeof(text.text), "%s", name);
    return text;
}
