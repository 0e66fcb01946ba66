/* The flame chart: each thread's stacks in order of time, hanging from its name. */
#include "tui/draw/layout.h"
#include "tui/draw/paint.h"
#include "tui/draw/time_bar.h"
#include "tui/view/list.h"

enum { BAND_LIMIT = 64 };

/* A row of the chart: a thread's title, or its frames at one depth. */
struct row {
    uint32_t band, depth; /* the title has depth 0 */
};

/* Neighbouring columns that have the same frame. */
struct run {
    uint32_t node; /* or 0 */
    int first, end;
};

struct chart {
    struct lanes lanes;
    u32_vector leaves; /* by band, then column */
    VECTOR(struct row) rows;
    struct time_range range;
    int width, column;
    uint64_t revision;
    struct list list;
    VECTOR(struct time_range) zooms;
    bool hovering;
    int hover_row, hover_column;
};

static void deinit(void *state)
{
    struct chart *chart = state;
    lanes_deinit(&chart->lanes);
    vector_deinit(&chart->leaves);
    vector_deinit(&chart->rows);
    vector_deinit(&chart->zooms);
}

static const char *obstacle(const struct viewer *viewer)
{
    if (viewer->scene->view && viewer->scene->event->flags & EVENT_CURVE)
        return "this event is what was held, not what ran, so it makes no flame chart";
    return viewer_obstacle(viewer, VIEW_HEAT);
}

static const struct tree *tree_of(const struct viewer *viewer)
{
    return viewer->scene->view->tree;
}

static struct error *add_rows(struct chart *chart, const struct tree *tree, uint32_t band)
{
    uint32_t first = UINT32_MAX, last = 0;
    for (int x = 0; x < chart->width; x++) {
        uint32_t node = chart->leaves.items[(int)band * chart->width + x];
        if (node == VIEW_DROPPED)
            continue;
        last = MAX(last, tree->nodes.items[node].depth);
        for (; node && tree_function(tree, node)->kind != FRAME_GROUP;
             node = tree->nodes.items[node].parent)
            first = MIN(first, tree->nodes.items[node].depth);
    }
    TRY_ALLOC(vector_push(&chart->rows, (struct row){band, 0}));
    for (uint32_t depth = first; depth <= last; depth++)
        TRY_ALLOC(vector_push(&chart->rows, (struct row){band, depth}));
    return NULL;
}

static struct error *refresh(struct viewer *viewer, struct chart *chart, int width)
{
    if (chart->revision == viewer->weight_revision && chart->width == width)
        return NULL;
    const struct view *view = viewer->scene->view;
    chart->revision = viewer->weight_revision;
    chart->width = width;
    chart->column = MAX(MIN(chart->column, width - 1), 0);
    chart->range = scene_range(viewer->scene);
    chart->range.to = MAX(MIN(chart->range.to, viewer->scene->recorded.to), chart->range.from + 1);
    chart->rows.count = 0;
    TRY(lanes_find(&chart->lanes, view, chart->range, BAND_LIMIT));
    TRY(timeline_trace(view, chart->range, (size_t)width, &chart->lanes, &chart->leaves));
    for (uint32_t band = 0; band < chart->lanes.busiest.count; band++)
        TRY(add_rows(chart, view->tree, band));
    return NULL;
}

static uint32_t node_at(const struct chart *chart, const struct tree *tree, int index, int column)
{
    if (index < 0 || (size_t)index >= chart->rows.count || column < 0 || column >= chart->width)
        return 0;
    struct row row = chart->rows.items[index];
    uint32_t node = chart->leaves.items[(int)row.band * chart->width + column];
    if (node == VIEW_DROPPED || tree->nodes.items[node].depth < row.depth)
        return 0;
    while (tree->nodes.items[node].depth > row.depth)
        node = tree->nodes.items[node].parent;
    return node;
}

static struct run run_at(const struct chart *chart, const struct tree *tree, int row, int column)
{
    struct run run = {node_at(chart, tree, row, column), column, column + 1};
    while (run.first > 0 && node_at(chart, tree, row, run.first - 1) == run.node)
        run.first--;
    while (run.end < chart->width && node_at(chart, tree, row, run.end) == run.node)
        run.end++;
    return run;
}

static struct time_range run_time(const struct chart *chart, struct run run)
{
    size_t count = (size_t)chart->width;
    return (struct time_range){range_part(chart->range, (size_t)run.first, count).from,
                               range_part(chart->range, (size_t)run.end - 1, count).to};
}

static bool is_match(struct viewer *viewer, uint32_t node)
{
    return matches_function(viewer_matches(viewer), tree_of(viewer)->nodes.items[node].function);
}

static void paint_row(struct viewer *viewer, const struct chart *chart, int index)
{
    struct rectangle line = list_line(&chart->list, index);
    struct row row = chart->rows.items[index];
    bool current = index == chart->list.cursor;
    if (!row.depth) {
        uint32_t thread = chart->lanes.busiest.items[row.band].thread;
        paint_rule(viewer, line, current ? viewer->theme.cursor : viewer->theme.strong,
                   format_thread(viewer->scene->profile, thread).text);
        return;
    }
    for (struct run run = {0}; run.end < chart->width;) {
        run = run_at(chart, tree_of(viewer), index, run.end);
        bool here = current && chart->column >= run.first && chart->column < run.end;
        struct frame_look look = {
            .selected = here,
            .hovered = chart->hovering && index == chart->hover_row &&
                       chart->hover_column >= run.first && chart->hover_column < run.end,
            .matched = is_match(viewer, run.node),
        };
        look.faded = viewer->search.pattern && !look.matched;
        if (run.node)
            paint_frame(viewer,
                        (struct rectangle){line.x + run.first, line.y, run.end - run.first, 1},
                        tree_of(viewer), run.node, look);
        else if (here)
            grid_fill(&viewer->grid, (struct rectangle){line.x + chart->column, line.y, 1, 1}, "+",
                      viewer->theme.selected);
    }
}

static void draw(struct viewer *viewer, void *state, struct rectangle area)
{
    struct chart *chart = state;
    viewer_check(viewer, refresh(viewer, chart, area.width));
    if (viewer->scene->query.range.to || viewer->time_bar.show_lanes)
        paint_time_axis(viewer, cut_top(&area, 1), chart->range);
    if (chart->lanes.task_count > BAND_LIMIT) {
        struct rectangle line = cut_bottom(&area, 1);
        grid_printf(&viewer->grid, &line, viewer->theme.dim, " the %d busiest of %s threads",
                    BAND_LIMIT, format_count(chart->lanes.task_count).text);
    }
    list_place(&chart->list, area, chart->rows.count);
    for (int i = chart->list.top; list_line(&chart->list, i).height; i++)
        paint_row(viewer, chart, i);
    if (!chart->rows.count)
        paint_notice(viewer, area, "no samples in this range of time");
}

static void zoom_in(struct viewer *viewer, struct chart *chart)
{
    struct run run = run_at(chart, tree_of(viewer), chart->list.cursor, chart->column);
    if (run.node && run.end - run.first < chart->width &&
        vector_push(&chart->zooms, viewer->query.range)) {
        viewer_set_range(viewer, run_time(chart, run), false);
        chart->column = chart->width / 2;
    }
}

static void step_sideways(const struct viewer *viewer, struct chart *chart, int step)
{
    int row = chart->list.cursor;
    struct run run = run_at(chart, tree_of(viewer), row, chart->column);
    int x = step < 0 ? run.first - 1 : run.node ? run.end : chart->column;
    for (x = run.node ? x : chart->column; x >= 0 && x < chart->width; x += step)
        if (node_at(chart, tree_of(viewer), row, x)) {
            chart->column = x;
            return;
        }
}

static void step_to_match(struct viewer *viewer, struct chart *chart, bool forward)
{
    size_t width = (size_t)chart->width, count = chart->rows.count * width;
    size_t cell = (size_t)chart->list.cursor * width + (size_t)chart->column;
    for (size_t tried = 0; tried < count; tried++) {
        cell = (cell + (forward ? 1 : count - 1)) % count;
        int row = (int)(cell / width), x = (int)(cell % width);
        uint32_t node = node_at(chart, tree_of(viewer), row, x);
        if (node != node_at(chart, tree_of(viewer), row, x - 1) && is_match(viewer, node)) {
            chart->list.cursor = row;
            chart->column = x;
            return;
        }
    }
}

static bool move(struct viewer *viewer, void *state, enum motion motion)
{
    struct chart *chart = state;
    chart->hovering = false;
    if (motion == MOVE_ENTER)
        zoom_in(viewer, chart);
    else if (motion == MOVE_BACK && chart->zooms.count)
        viewer_set_range(viewer, chart->zooms.items[--chart->zooms.count], false);
    else if (motion == MOVE_LEFT || motion == MOVE_RIGHT)
        step_sideways(viewer, chart, motion == MOVE_LEFT ? -1 : 1);
    else if (motion == MOVE_NEXT_MATCH || motion == MOVE_PREVIOUS_MATCH)
        step_to_match(viewer, chart, motion == MOVE_NEXT_MATCH);
    else
        return list_move(&chart->list, motion);
    return true;
}

static void point(struct viewer *viewer, void *state, const struct keystroke *stroke)
{
    struct chart *chart = state;
    viewer_check(viewer, refresh(viewer, chart, chart->width));
    chart->hover_row = list_row_at(&chart->list, stroke->x, stroke->y);
    chart->hover_column = stroke->x - chart->list.area.x;
    chart->hovering = stroke->kind == STROKE_HOVER && chart->hover_row >= 0;
    if (stroke->kind == STROKE_PRESS && chart->hover_row >= 0) {
        chart->list.cursor = chart->hover_row;
        chart->column = chart->hover_column;
        zoom_in(viewer, chart);
    }
}

static bool subject(struct viewer *viewer, void *state, struct subject *subject)
{
    struct chart *chart = state;
    viewer_check(viewer, refresh(viewer, chart, chart->width));
    struct run run = chart->hovering
                         ? run_at(chart, tree_of(viewer), chart->hover_row, chart->hover_column)
                         : run_at(chart, tree_of(viewer), chart->list.cursor, chart->column);
    if (!run.node)
        return false;
    *subject = subject_of_node(tree_of(viewer), run.node);
    snprintf(subject->note, sizeof(subject->note), "seen here %s",
             format_range(viewer, run_time(chart, run)).text);
    return true;
}

const struct view_operations chart_view = {
    .name = "Chart",
    .state_size = sizeof(struct chart),
    .has_timeline = true,
    .deinit = deinit,
    .obstacle = obstacle,
    .draw = draw,
    .move = move,
    .point = point,
    .subject = subject,
};
