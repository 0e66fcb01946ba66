/* One function between its callers and its callees. */
#include "query/table/calls.h"
#include "tui/view/function_table.h"
#include "tui/view/list.h"

enum { HISTORY_LIMIT = 64, SHARE_BAR_WIDTH = 11 };

struct callers {
    struct calls calls;
    uint64_t revision;
    /* Rows are numbered from the function: callers below 0, the heaviest nearest; callees above. */
    int cursor;
    struct path at_cursor; /* so that the cursor holds while weights change */
    struct list above, below;
    struct rectangle middle;
    struct path history[HISTORY_LIMIT];
    size_t history_count;
};

static void deinit(void *state)
{
    struct callers *view = state;
    calls_deinit(&view->calls);
    path_deinit(&view->at_cursor);
    for (size_t i = 0; i < HISTORY_LIMIT; i++)
        path_deinit(&view->history[i]);
}

static const struct function_row *row_at(const struct callers *view, int row)
{
    return row < 0   ? &view->calls.callers.items[-row - 1]
           : row > 0 ? &view->calls.callees.items[row - 1]
                     : &view->calls.function;
}

static void refresh(struct viewer *viewer, struct callers *view)
{
    const struct tree *tree = scene_tree(viewer->scene);
    uint32_t function = viewer_chosen(viewer);
    if (view->revision == viewer->weight_revision && view->calls.function.function == function)
        return;
    view->revision = viewer->weight_revision;
    viewer_check(viewer, calls_find(&view->calls, tree, function));
    const function_rows *rows = view->cursor < 0 ? &view->calls.callers : &view->calls.callees;
    int side = COMPARE(view->cursor, 0);
    uint32_t wanted = path_find_function(&view->at_cursor, tree);
    view->cursor = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (rows->items[i].function == wanted && wanted != function)
            view->cursor = side * ((int)i + 1);
}

static void paint_row(struct viewer *viewer, const struct callers *view, struct rectangle line,
                      int index)
{
    const struct function_row *row = row_at(view, index);
    const struct tree *tree = scene_tree(viewer->scene);
    struct style ground = paint_row_ground(viewer, line, index == view->cursor);
    ground.attributes |= index ? 0 : BOLD;
    uint64_t whole = view->calls.function.total;
    if (tree->old_total) {
        int width = weight_width(tree);
        paint_number(viewer, &line, width, ground, tree_format_weight(tree, row->old_total).text);
        paint_number(viewer, &line, width, ground, tree_format_weight(tree, row->total).text);
        paint_number(viewer, &line, SHARE_WIDTH + 1, ground,
                     format_growth(row->old_total, row->total).text);
    } else {
        paint_weight(viewer, &line, ground, row->total, whole);
        paint_share_bar(viewer, &line, SHARE_BAR_WIDTH,
                        style_on((struct style){viewer->theme.running}, ground),
                        (double)row->total / (double)MAX(whole, 1));
    }
    paint_function(viewer, line, ground, &scene_tree(viewer->scene)->functions.items[row->function],
                   matches_function(viewer_matches(viewer), row->function));
}

static void paint_side(struct viewer *viewer, struct callers *view, struct rectangle area, int side)
{
    struct list *list = side < 0 ? &view->above : &view->below;
    size_t count = side < 0 ? view->calls.callers.count : view->calls.callees.count;
    char title[64];
    snprintf(title, sizeof(title), "%s %s %s%s",
             theme_glyph(&viewer->theme, side < 0 ? "▲" : "▼", side < 0 ? "^" : "v"),
             count ? format_count(count).text : "no", side < 0 ? "caller" : "callee",
             count == 1 ? "" : "s");
    paint_rule(viewer, side < 0 ? cut_bottom(&area, 1) : cut_top(&area, 1), viewer->theme.dim,
               title);
    list->cursor = MAX(view->cursor * side - 1, 0);
    list_place(list, area, count);
    for (int i = list->top; list_line(list, i).height; i++) {
        struct rectangle line = list_line(list, i);
        line.y = side < 0 ? 2 * area.y + area.height - 1 - line.y : line.y;
        paint_row(viewer, view, line, side * (i + 1));
    }
}

static void draw(struct viewer *viewer, void *state, struct rectangle area)
{
    struct callers *view = state;
    refresh(viewer, view);
    int room = area.height - 3, callers = (int)MIN(view->calls.callers.count, 10000);
    int callees = (int)MIN(view->calls.callees.count, 10000);
    int above = MIN(MAX(callers, room / 3), MAX(room / 2, room - callees));
    paint_side(viewer, view, cut_top(&area, above + 1), -1);
    view->middle = cut_top(&area, 1);
    paint_row(viewer, view, view->middle, 0);
    paint_side(viewer, view, area, 1);
}

static void set_cursor(struct viewer *viewer, struct callers *view, int row)
{
    view->cursor = CLAMP(row, -(int)view->calls.callers.count, (int)view->calls.callees.count);
    path_set_function(
        &view->at_cursor,
        &scene_tree(viewer->scene)->functions.items[row_at(view, view->cursor)->function]);
}

/* On the function itself, this goes on to its source. */
static void open_row(struct viewer *viewer, struct callers *view)
{
    const struct tree *tree = scene_tree(viewer->scene);
    uint32_t function = row_at(view, view->cursor)->function;
    if (!view->cursor) {
        viewer_open(viewer, VIEW_SOURCE);
    } else if (function) {
        if (view->history_count < HISTORY_LIMIT)
            path_set_function(&view->history[view->history_count++],
                              &tree->functions.items[view->calls.function.function]);
        path_set_function(&viewer->chosen, &tree->functions.items[function]);
        view->cursor = 0;
    }
}

static bool move(struct viewer *viewer, void *state, enum motion motion)
{
    struct callers *view = state;
    refresh(viewer, view);
    int callers = (int)view->calls.callers.count;
    struct list all = {.cursor = view->cursor + callers,
                       .count = callers + 1 + (int)view->calls.callees.count,
                       .area = view->below.area};
    if (list_move(&all, motion)) {
        set_cursor(viewer, view, all.cursor - callers);
    } else if (motion == MOVE_ENTER || motion == MOVE_RIGHT) {
        open_row(viewer, view);
    } else if (motion == MOVE_NEXT_MATCH || motion == MOVE_PREVIOUS_MATCH) {
        int row = all.cursor, step = motion == MOVE_NEXT_MATCH ? 1 : all.count - 1;
        do
            row = (row + step) % all.count;
        while (row != all.cursor &&
               !matches_function(viewer_matches(viewer), row_at(view, row - callers)->function));
        set_cursor(viewer, view, row - callers);
    } else if ((motion == MOVE_BACK || motion == MOVE_LEFT) && view->history_count) {
        path_deinit(&viewer->chosen);
        viewer->chosen = view->history[--view->history_count];
        view->history[view->history_count] = (struct path){0};
        view->cursor = 0;
    } else if (motion == MOVE_BACK && viewer->previous_view == VIEW_FUNCTIONS) {
        viewer_open(viewer, VIEW_FUNCTIONS);
    } else {
        return false;
    }
    return true;
}

static void point(struct viewer *viewer, void *state, const struct keystroke *stroke)
{
    struct callers *view = state;
    const struct rectangle *top = &view->above.area;
    int caller = list_row_at(&view->above, stroke->x, 2 * top->y + top->height - 1 - stroke->y);
    int callee = list_row_at(&view->below, stroke->x, stroke->y);
    if (stroke->kind != STROKE_PRESS ||
        (caller < 0 && callee < 0 && !rectangle_holds(view->middle, stroke->x, stroke->y)))
        return;
    set_cursor(viewer, view, caller >= 0 ? -caller - 1 : callee + 1);
    open_row(viewer, view);
}

static bool subject(struct viewer *viewer, void *state, struct subject *subject)
{
    struct callers *view = state;
    refresh(viewer, view);
    *subject = subject_of_row(viewer, row_at(view, view->cursor));
    subject->no_self = view->cursor != 0;
    if (view->cursor)
        snprintf(subject->note, sizeof(subject->note), "through this call");
    return true;
}

const struct view_operations callers_view = {
    .name = "Callers",
    .state_size = sizeof(struct callers),
    .has_timeline = true,
    .deinit = deinit,
    .draw = draw,
    .move = move,
    .point = point,
    .subject = subject,
};
