/* The heat map: a column for each second or so, which runs from top to bottom. */
#include "base/clock.h"
#include "tui/draw/paint.h"
#include "tui/draw/time_bar.h"
#include "tui/input/range.h"
#include "tui/view/list.h"

#include <math.h>

enum { LABEL_WIDTH = 9, FEWEST_COLUMNS = 4 };

struct heat {
    struct timeline cells;
    struct time_range span; /* whole columns */
    uint64_t period, revision;
    int columns, rows, cell_width;
    struct rectangle area;
    uint64_t cursor; /* a time */
    bool marking;
    uint64_t mark;
};

static void deinit(void *state)
{
    timeline_deinit(&((struct heat *)state)->cells);
}

static const char *obstacle(const struct viewer *viewer)
{
    if (!viewer->scene->view)
        return "a comparison of two profiles has no timeline";
    if (viewer->scene->event->flags & EVENT_GAUGE)
        return "this event is the state at one moment, so it has no timeline";
    return viewer->scene->timed ? NULL : "these samples have no times";
}

static int cell_count(const struct heat *heat)
{
    return heat->columns * heat->rows;
}

static int cell_at_time(const struct heat *heat, uint64_t time)
{
    return (int)range_part_at(heat->span, time, (size_t)cell_count(heat));
}

static struct time_range cell_time(const struct heat *heat, int cell)
{
    return range_part(heat->span, (size_t)cell, (size_t)cell_count(heat));
}

/* A column is a second, unless that gives too few of them or too many. */
static struct error *refresh(struct viewer *viewer, struct heat *heat, struct rectangle area)
{
    static const int heights[] = {100, 50, 40, 25, 20, 16, 10, 8, 5, 4, 2, 1};
    struct time_range span = scene_span(viewer->scene);
    uint64_t period = SECOND, origin = MIN(viewer->feed.origin, span.from);
    while (period > MICROSECOND && range_length(span) < FEWEST_COLUMNS * period / 2)
        period /= 10;
    period = MAX(period, round_step(range_length(span) / (uint64_t)(area.width - 2)));
    span.from -= (span.from - origin) % period;
    int columns = (int)MIN((range_length(span) - 1) / period + 1, (uint64_t)area.width);
    span.to = span.from + MIN((uint64_t)columns * period, UINT64_MAX - span.from);
    const int *rows = heights;
    while (*rows > area.height)
        rows++;
    heat->cell_width = area.width / columns;
    heat->area = (struct rectangle){area.x, area.y, columns * heat->cell_width, *rows};
    if (heat->revision == viewer->scene_revision && range_equal(heat->span, span) &&
        heat->rows == *rows && heat->columns == columns)
        return NULL;
    heat->span = span;
    heat->period = period;
    heat->columns = heat->rows = 0;
    TRY(timeline_fill(&heat->cells, viewer->scene->view, span, (size_t)(columns * *rows), NULL));
    heat->columns = columns;
    heat->rows = *rows;
    heat->revision = viewer->scene_revision;
    return NULL;
}

/* Threads that wait are always there, so with both, what varies is the time spent running. */
static double heat_of(struct bucket bucket, bool running_only)
{
    return running_only ? bucket.weight - bucket.waiting : bucket.weight;
}

static uint32_t heat_color(const struct theme *theme, double share)
{
    static const uint32_t ramps[2][4] = {{0x35202aU, 0x9c2f34U, 0xf47a30U, 0xffe292U},
                                         {0xfff3d6U, 0xfec26aU, 0xee6a2cU, 0x9c1420U}};
    const uint32_t *ramp = ramps[theme->abilities.light];
    int stop = MIN((int)(share * 3), 2);
    return color_blend(ramp[stop], ramp[stop + 1], share * 3 - stop);
}

static void paint_cell(struct viewer *viewer, struct rectangle line, double share, bool selected)
{
    static const char *const shades[] = {" ", "░", "▒", "▓", "█"};
    static const char *const marks[] = {" ", ".", ":", "*", "#"};
    const struct theme *theme = &viewer->theme;
    int level = (int)ceil(CLAMP(share, 0, 1) * 4);
    if (!theme->rich) {
        struct style style = {selected ? theme->less.foreground : theme->running, COLOR_DEFAULT,
                              selected ? UNDERLINE | BOLD : 0};
        grid_fill(&viewer->grid, line, theme_glyph(theme, shades[level], marks[level]), style);
        return;
    }
    uint32_t color = level ? heat_color(theme, CLAMP(share, 0, 1)) : theme->paper;
    if (selected)
        color = color_blend(color, theme->selected.background, 0.55);
    grid_fill(&viewer->grid, line, " ", (struct style){0, level || selected ? color : 0});
}

static void paint_cells(struct viewer *viewer, const struct heat *heat, struct rectangle footer)
{
    double peak = 0, running_peak = 0;
    vector_for_each (bucket, &heat->cells.buckets)
        running_peak = MAX(running_peak, heat_of(*bucket, true));
    bool running_only = viewer->scene->view->node_waits && running_peak > 0;
    peak = MAX(running_only ? running_peak : heat->cells.peak, 1e-9);
    struct time_range range = viewer->query.range;
    int cursor = cell_at_time(heat, heat->cursor);
    for (int cell = 0; cell < cell_count(heat); cell++) {
        struct rectangle line = {heat->area.x + cell / heat->rows * heat->cell_width,
                                 heat->area.y + cell % heat->rows, heat->cell_width, 1};
        struct time_range time = cell_time(heat, cell);
        paint_cell(viewer, line, heat_of(heat->cells.buckets.items[cell], running_only) / peak,
                   time.from < range.to && time.to > range.from);
        cut_left(&line, (line.width - 1) / 2);
        if (cell == cursor)
            grid_write(&viewer->grid, &line, viewer->theme.selected, "+");
    }
    const struct tree *tree = viewer->scene->view->tree;
    struct time_range time = cell_time(heat, cursor);
    double here = heat_of(heat->cells.buckets.items[cursor], running_only);
    grid_printf(&viewer->grid, &footer, viewer->theme.strong, " %s",
                format_range(viewer, time).text);
    grid_printf(&viewer->grid, &footer, viewer->theme.text, "  %s%s   ",
                format_weight(round(here), tree->unit, tree->scale).text,
                running_only ? " running" : "");
    grid_write(&viewer->grid, &footer, viewer->theme.dim, "0 ");
    for (int i = 1; i <= 8; i++)
        paint_cell(viewer, cut_left(&footer, 1), i / 8.0, false);
    grid_printf(&viewer->grid, &footer, viewer->theme.dim, " %s%s",
                format_weight(round(peak), tree->unit, tree->scale).text,
                heat->marking ? "   move, then Enter ends the range" : "");
}

static void draw(struct viewer *viewer, void *state, struct rectangle area)
{
    struct heat *heat = state;
    struct rectangle footer = cut_bottom(&area, 1);
    struct rectangle labels = cut_left(&area, LABEL_WIDTH), axis = cut_top(&area, 1);
    if (area.width < 8 || area.height < 1 || !viewer_check(viewer, refresh(viewer, heat, area)))
        return;
    axis.width = heat->area.width;
    paint_time_axis(viewer, axis, heat->span);
    for (int row = 0; row < heat->rows; row += heat->rows % 5 ? 2 : 5) {
        struct rectangle line = {labels.x, area.y + row, labels.width, 1};
        paint_number(viewer, &line, labels.width, viewer->theme.dim,
                     row ? format_duration((double)heat->period * row / heat->rows).text : "+0");
    }
    paint_cells(viewer, heat, footer);
}

static void go_to(struct viewer *viewer, struct heat *heat, int cell)
{
    cell = CLAMP(cell, 0, cell_count(heat) - 1);
    heat->cursor = cell_time(heat, cell).from;
    if (!heat->marking)
        return;
    int mark = cell_at_time(heat, heat->mark);
    viewer_set_range(viewer,
                     (struct time_range){cell_time(heat, MIN(cell, mark)).from,
                                         cell_time(heat, MAX(cell, mark)).to},
                     true);
}

static void begin_marking(struct viewer *viewer, struct heat *heat, int cell)
{
    viewer->editing_range = false;
    heat->marking = true;
    heat->mark = cell_time(heat, cell).from;
    go_to(viewer, heat, cell);
}

static bool move(struct viewer *viewer, void *state, enum motion motion)
{
    struct heat *heat = state;
    if (!cell_count(heat))
        return false;
    int cell = cell_at_time(heat, heat->cursor);
    struct list cells = {.cursor = cell, .count = cell_count(heat), .area.height = heat->rows + 1};
    if (motion == MOVE_LEFT || motion == MOVE_RIGHT) {
        int next = cell + (motion == MOVE_LEFT ? -heat->rows : heat->rows);
        go_to(viewer, heat, next < 0 || next >= cells.count ? cell : next);
    } else if (list_move(&cells, motion)) {
        go_to(viewer, heat, cells.cursor);
    } else if (motion == MOVE_ENTER && !heat->marking) {
        begin_marking(viewer, heat, cell);
    } else if (motion == MOVE_ENTER) {
        heat->marking = false;
        viewer_open(viewer, VIEW_FLAME);
    } else if (motion == MOVE_BACK && heat->marking) {
        heat->marking = false;
        range_clear(viewer, 0);
    } else {
        return false;
    }
    return true;
}

static void point(struct viewer *viewer, void *state, const struct keystroke *stroke)
{
    struct heat *heat = state;
    if (!cell_count(heat))
        return;
    bool inside = rectangle_holds(heat->area, stroke->x, stroke->y);
    int column = CLAMP((stroke->x - heat->area.x) / heat->cell_width, 0, heat->columns - 1);
    int cell = column * heat->rows + CLAMP(stroke->y - heat->area.y, 0, heat->rows - 1);
    if (stroke->kind == STROKE_PRESS && inside)
        begin_marking(viewer, heat, cell);
    else if (stroke->kind == STROKE_RELEASE)
        heat->marking = false;
    else if (inside || (stroke->kind == STROKE_DRAG && heat->marking))
        go_to(viewer, heat, cell);
}

const struct view_operations heat_view = {
    .name = "Heat",
    .state_size = sizeof(struct heat),
    .deinit = deinit,
    .obstacle = obstacle,
    .draw = draw,
    .move = move,
    .point = point,
};
