/* A function's source, with each line's share. Without the file, only the lines with weight. */
#include "annotate/source_file.h"
#include "query/table/lines.h"
#include "tui/view/function_table.h"
#include "tui/view/list.h"

enum { SIDEWAYS_COLUMNS = 8 };

struct listing {
    struct source_file file;
    struct lines lines;
    uint32_t function;
    struct path shown; /* the function that the cursor was placed for */
    uint64_t revision, self, largest;
    struct list list;
    int shift; /* columns that are scrolled out at the left */
};

static void deinit(void *state)
{
    struct listing *view = state;
    source_file_deinit(&view->file);
    lines_deinit(&view->lines);
    path_deinit(&view->shown);
}

static const char *obstacle(const struct viewer *viewer)
{
    return viewer->scene->diff ? "a comparison has no view of the source" : NULL;
}

static size_t row_count(const struct listing *view)
{
    return view->file.path ? view->file.starts.count : view->lines.rows.count;
}

static int row_of(const struct listing *view, const struct line_weight *weight)
{
    return view->file.path ? (int)MIN(weight->line, INT32_MAX) - 1
                           : (int)(weight - view->lines.rows.items);
}

static struct line_weight weight_at(const struct listing *view, int row)
{
    vector_for_each (weight, &view->lines.rows)
        if (row_of(view, weight) == row)
            return *weight;
    return (struct line_weight){.line = (uint32_t)row + 1};
}

/* Goes to the heaviest line that is lighter than the current one, or else the heaviest of all. */
static void go_to_hot_line(struct listing *view, bool first)
{
    struct line_weight current = weight_at(view, view->list.cursor);
    const struct line_weight *heaviest = NULL, *next = NULL;
    vector_for_each (line, &view->lines.rows) {
        heaviest = !heaviest || line->total > heaviest->total ? line : heaviest;
        bool later = line->total < current.total ||
                     (line->total == current.total && line->line > current.line);
        next = later && (!next || line->total > next->total) ? line : next;
    }
    if (heaviest)
        view->list.cursor = row_of(view, next && !first ? next : heaviest);
    view->list.top = view->list.cursor - view->list.area.height / 2;
}

static const struct function *refresh(struct viewer *viewer, struct listing *view)
{
    const struct scene *scene = viewer->scene;
    const struct tree *tree = scene_tree(scene);
    uint32_t id = viewer_chosen(viewer);
    const struct function *function = &tree->functions.items[id];
    if (view->revision == viewer->weight_revision && view->function == id)
        return function;
    view->revision = viewer->weight_revision;
    view->function = id;
    viewer_check(viewer,
                 lines_find(&view->lines, scene->view, function, scene->query.options.no_inline));
    view->self = view->largest = 0;
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        view->self += tree->nodes.items[node].function == id ? tree->self[node] : 0;
    vector_for_each (line, &view->lines.rows)
        view->largest = MAX(view->largest, line->total);
    source_file_load(&view->file, function->file, scene->profile);
    if (path_find_function(&view->shown, tree) != id) {
        path_set_function(&view->shown, function);
        view->shift = 0;
        go_to_hot_line(view, true);
    }
    return function;
}

static void paint_line(struct viewer *viewer, const struct listing *view, int row)
{
    const struct theme *theme = &viewer->theme;
    struct line_weight weight = weight_at(view, row);
    struct rectangle line = list_line(&view->list, row);
    struct style ground = paint_row_ground(viewer, line, row == view->list.cursor);
    double whole = (double)view->lines.total;
    paint_number(viewer, &line, SHARE_WIDTH, style_on(theme->dim, ground),
                 weight.self ? format_share((double)weight.self, whole).text : "");
    paint_number(viewer, &line, SHARE_WIDTH, style_on(theme->strong, ground),
                 weight.total ? format_share((double)weight.total, whole).text : "");
    paint_share_bar(viewer, &line, 6, style_on((struct style){theme->running}, ground),
                    (double)weight.total / (double)MAX(view->largest, 1));
    cleanup_buffer struct buffer text = {0};
    buffer_append_decimal(&text, weight.line);
    paint_number(viewer, &line, 7, style_on(theme->dim, ground), buffer_string(&text));
    buffer_clear(&text);
    source_file_append_line(&view->file, weight.line, &text);
    const char *rest = buffer_string(&text);
    for (int skipped = 0; *rest && (skipped < view->shift || (*rest & 0xc0) == 0x80); rest++)
        skipped++;
    grid_write(&viewer->grid, &line, weight.total ? ground : style_on(theme->dim, ground), rest);
}

/* Why the text may not be what was compiled, or NULL. */
static const char *warning_of(const struct viewer *viewer, const struct listing *view)
{
    uint64_t started = profile_recording_date(viewer->scene->profile);
    if (view->file.error)
        return view->file.error->message;
    if (view->file.path != view->file.named.data)
        return "this file was found under the working directory, and may not be the one compiled";
    if (started && view->file.modified > started)
        return "this file has changed since the recording, so its lines may have moved";
    return vector_last(&view->lines.rows)->line > view->file.starts.count
               ? "this file is shorter than the one that was compiled"
               : NULL;
}

static void draw(struct viewer *viewer, void *state, struct rectangle area)
{
    struct listing *view = state;
    view->list.area = area;
    const struct function *function = refresh(viewer, view);
    if (!view->lines.rows.count || !*function->file) {
        list_place(&view->list, area, 0);
        path_deinit(&view->shown);
        paint_notice(viewer, area,
                     view->lines.total
                         ? "the profile has no lines for this function: build it with -g, or "
                           "install its debug package"
                         : "this function has no samples here");
        return;
    }
    struct rectangle line = cut_top(&area, 1);
    paint_number(viewer, &line, SHARE_WIDTH, viewer->theme.dim, "Self");
    paint_number(viewer, &line, SHARE_WIDTH, viewer->theme.dim, "Total");
    cut_left(&line, 13);
    paint_path(viewer, &line, viewer->theme.strong,
               view->file.path ? view->file.path : function->file);
    if (warning_of(viewer, view)) {
        line = cut_top(&area, 1);
        grid_printf(&viewer->grid, &line, viewer->theme.warning, " %s", warning_of(viewer, view));
    }
    list_place(&view->list, area, row_count(view));
    for (int row = view->list.top; list_line(&view->list, row).height; row++)
        paint_line(viewer, view, row);
}

static bool move(struct viewer *viewer, void *state, enum motion motion)
{
    struct listing *view = state;
    if (motion == MOVE_ENTER)
        go_to_hot_line(view, false);
    else if (motion == MOVE_LEFT || motion == MOVE_RIGHT)
        view->shift = MAX(view->shift + (motion == MOVE_LEFT ? -1 : 1) * SIDEWAYS_COLUMNS, 0);
    else if (motion == MOVE_BACK && viewer->previous_view < VIEW_SOURCE)
        viewer_open(viewer, viewer->previous_view);
    else
        return list_move(&view->list, motion);
    return true;
}

static void point(struct viewer *viewer, void *state, const struct keystroke *stroke)
{
    (void)viewer;
    struct listing *view = state;
    int row = list_row_at(&view->list, stroke->x, stroke->y);
    if (stroke->kind == STROKE_PRESS && row >= 0)
        view->list.cursor = row;
}

static bool subject(struct viewer *viewer, void *state, struct subject *subject)
{
    struct listing *view = state;
    refresh(viewer, view);
    *subject = subject_of_row(
        viewer, &(struct function_row){view->function, view->self, view->lines.total});
    struct line_weight weight = weight_at(view, view->list.cursor);
    subject->line = weight.line;
    if (weight.total)
        snprintf(subject->note, sizeof(subject->note), "line %u: %s", weight.line,
                 tree_format_weight(subject->tree, weight.total).text);
    return true;
}

const struct view_operations source_view = {
    .name = "Source",
    .state_size = sizeof(struct listing),
    .has_timeline = true,
    .deinit = deinit,
    .obstacle = obstacle,
    .draw = draw,
    .move = move,
    .point = point,
    .subject = subject,
};
