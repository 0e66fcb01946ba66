/* A function's source and instructions together. Calls and jumps can be followed, and gone back. */
#include "annotate/listing.h"
#include "tui/view/function_table.h"
#include "tui/view/list.h"

#include <inttypes.h>

enum { SIDEWAYS_COLUMNS = 8, MOST_NOTES = 3, BAR_WIDTH = 4 };

/* A place to show, by what outlasts a scene. */
struct stop {
    char *name, *module;
    uint64_t build, address; /* see struct annotation_request */
    bool has_cursor;
    uint64_t cursor; /* an address or a line */
    int row_on_screen;
};

struct instructions {
    struct annotation annotation;
    struct listing listing;
    VECTOR(struct stop) trail; /* the last is shown */
    uint64_t revision, largest;
    bool is_stale;
    enum view_id opened_from;
    struct list list;
    int shift; /* columns that are scrolled out at the left */
};

static void drop_stop(struct instructions *view)
{
    free(vector_last(&view->trail)->name);
    free(vector_last(&view->trail)->module);
    view->trail.count--;
    view->is_stale = true;
}

static void deinit(void *state)
{
    struct instructions *view = state;
    while (view->trail.count)
        drop_stop(view);
    vector_deinit(&view->trail);
    listing_deinit(&view->listing);
    annotation_deinit(&view->annotation);
}

static const char *obstacle(const struct viewer *viewer)
{
    return viewer->scene->diff ? "a comparison has no view of instructions" : NULL;
}

static const struct listing_row *current_row(const struct instructions *view)
{
    size_t cursor = (size_t)view->list.cursor;
    return cursor < view->listing.rows.count ? &view->listing.rows.items[cursor] : NULL;
}

static void remember_cursor(struct instructions *view)
{
    const struct listing_row *row = current_row(view);
    if (!row || !view->trail.count || view->is_stale || !(row->instruction || row->line))
        return;
    struct stop *stop = vector_last(&view->trail);
    stop->has_cursor = true;
    stop->cursor = row->instruction ? row->instruction->address : row->line;
    stop->row_on_screen = view->list.cursor - view->list.top;
}

static void add_stop(struct viewer *viewer, struct instructions *view, struct stop stop)
{
    remember_cursor(view);
    view->is_stale = true;
    if (stop.name && stop.module && vector_push(&view->trail, stop))
        return;
    free(stop.name);
    free(stop.module);
    viewer_check(viewer, error_no_memory());
}

static void go_to_row(struct instructions *view, int row)
{
    if (row < 0)
        return;
    view->list.cursor = row;
    if (row < view->list.top || row >= view->list.top + view->list.area.height)
        view->list.top = row - view->list.area.height / 2;
}

static int find_cursor(const struct listing *listing, uint64_t cursor)
{
    vector_for_each (row, &listing->rows)
        if (row->kind == LISTING_LINE && row->line == cursor)
            return (int)(row - listing->rows.items);
    return listing_row_at(listing, cursor);
}

/* The hottest instruction of the line that the user came from, or else of the function. */
static int find_start(const struct instructions *view, const struct stop *stop,
                      struct listing_scope line)
{
    const struct listing *listing = &view->listing;
    int row = line.file ? listing_hot_row(listing, -1, 1, line) : -1;
    vector_for_each (other, &listing->rows) {
        const struct origin *origin = other->instruction ? other->instruction->origin : NULL;
        if (row < 0 && line.file && other->kind == LISTING_INSTRUCTION && origin &&
            origin->line == line.line && string_equal(origin->file, line.file))
            row = (int)(other - listing->rows.items);
    }
    if (row < 0)
        row = listing_hot_row(listing, -1, 1, (struct listing_scope){view->annotation.inlined});
    return MAX(row < 0 ? listing_row_at(listing, stop->address) : row, 0);
}

static void load(struct viewer *viewer, struct instructions *view, struct listing_scope line)
{
    remember_cursor(view);
    const struct stop *stop = vector_last(&view->trail);
    struct annotation_request request = {.name = stop->name,
                                         .module = stop->module,
                                         .prefers_own = view->trail.count > 1,
                                         .no_inline = viewer->scene->query.options.no_inline,
                                         .build = stop->build,
                                         .address = stop->address,
                                         .symbols = viewer->options->symbols};
    view->revision = viewer->weight_revision;
    view->is_stale = false;
    viewer_check(viewer, annotation_make(&view->annotation, viewer->scene->view, &request));
    viewer_check(viewer, listing_make(&view->listing, &view->annotation));
    view->largest = 1;
    vector_for_each (row, &view->listing.rows)
        view->largest = MAX(view->largest, row->self);
    int row = stop->has_cursor ? find_cursor(&view->listing, stop->cursor) : -1;
    view->list.cursor = row < 0 ? find_start(view, stop, line) : row;
    view->list.top =
        view->list.cursor - (row < 0 ? view->list.area.height / 2 : stop->row_on_screen);
}

static void refresh(struct viewer *viewer, struct instructions *view)
{
    struct listing_scope line = {0};
    if (!view->trail.count) {
        uint32_t id = viewer_chosen(viewer);
        const struct function *function = &scene_tree(viewer->scene)->functions.items[id];
        if (id)
            add_stop(viewer, view, (struct stop){strdup(function->name), strdup(function->module)});
        if (viewer->chosen_line)
            line = (struct listing_scope){NULL, function->file, viewer->chosen_line};
        view->shift = 0;
    }
    if (view->trail.count && (view->is_stale || view->revision != viewer->weight_revision))
        load(viewer, view, line);
}

static void open_anew(const struct viewer *viewer, void *state)
{
    struct instructions *view = state;
    view->opened_from = viewer->view;
    while (view->trail.count)
        drop_stop(view);
}

static void paint_scrolled(struct viewer *viewer, struct rectangle *line, struct style style,
                           struct buffer *text, int *shift)
{
    const char *rest = buffer_string(text);
    for (; *rest && (*shift > 0 || (*rest & 0xc0) == 0x80); rest++)
        *shift -= (*rest & 0xc0) != 0x80;
    grid_write(&viewer->grid, line, style, rest);
    buffer_clear(text);
}

static void paint_row(struct viewer *viewer, const struct instructions *view, int index)
{
    const struct theme *theme = &viewer->theme;
    const struct listing *listing = &view->listing;
    const struct listing_row *row = &listing->rows.items[index];
    struct rectangle line = list_line(&view->list, index);
    struct style ground = paint_row_ground(viewer, line, index == view->list.cursor);
    struct style dim = style_on(theme->dim, ground), strong = style_on(theme->strong, ground);
    paint_number(viewer, &line, SHARE_WIDTH, strong,
                 row->self ? format_share((double)row->self, (double)view->annotation.self).text
                           : "");
    paint_share_bar(viewer, &line, line.width > 60 ? BAR_WIDTH : 0,
                    style_on((struct style){theme->running}, ground),
                    (double)row->self / (double)view->largest);
    paint_number(viewer, &line, SHARE_WIDTH, ground,
                 row->calls ? format_share((double)row->calls, (double)view->annotation.total).text
                            : "");
    cleanup_buffer struct buffer text = {0};
    listing_append_address(listing, row, &text);
    buffer_append_byte(&text, ' ');
    listing_append_arrows(listing, row, viewer->grid.ascii, &text);
    grid_printf(&viewer->grid, &line, dim, "%s ", buffer_string(&text));
    buffer_clear(&text);
    int shift = view->shift;
    listing_append_text(listing, row, &text);
    bool is_source = row->kind == LISTING_ORIGIN || row->kind == LISTING_FILE;
    paint_scrolled(viewer, &line,
                   is_source                 ? style_on(theme->good, ground)
                   : row->self || row->calls ? strong
                                             : ground,
                   &text, &shift);
    listing_append_remark(listing, row, &text);
    paint_scrolled(viewer, &line, dim, &text, &shift);
}

static void draw(struct viewer *viewer, void *state, struct rectangle area)
{
    struct instructions *view = state;
    const struct annotation *annotation = &view->annotation;
    view->list.area = area;
    refresh(viewer, view);
    if (!view->trail.count || !view->listing.rows.count) {
        list_place(&view->list, area, 0);
        paint_notice(viewer, area,
                     view->trail.count && annotation->notes.count ? annotation->notes.items[0]
                                                                  : "no code has samples here");
        return;
    }
    struct rectangle line = cut_top(&area, 1);
    paint_number(viewer, &line, SHARE_WIDTH, viewer->theme.dim, "Self");
    cut_left(&line, line.width > 60 ? BAR_WIDTH : 0);
    paint_number(viewer, &line, SHARE_WIDTH, viewer->theme.dim, "Calls");
    paint_name(viewer, &line, viewer->theme.strong, annotation->function);
    grid_printf(&viewer->grid, &line, viewer->theme.dim, "  %s", annotation->module);
    for (size_t i = 0; i < MIN(annotation->notes.count, MOST_NOTES) && area.height > 6; i++) {
        line = cut_top(&area, 1);
        grid_printf(&viewer->grid, &line, viewer->theme.warning, " %s", annotation->notes.items[i]);
    }
    list_place(&view->list, area, view->listing.rows.count);
    for (int row = view->list.top; list_line(&view->list, row).height; row++)
        paint_row(viewer, view, row);
}

/* A stub or a pointer leads on to whatever the samples saw. */
static void follow(struct viewer *viewer, struct instructions *view)
{
    const struct listing_row *row = current_row(view);
    const struct annotated_instruction *from = row ? row->instruction : NULL;
    if (!from || row->kind != LISTING_INSTRUCTION || !(from->target || from->callee)) {
        viewer_say(viewer, "there is no call or jump here whose target is known");
        return;
    }
    const struct annotation *annotation = &view->annotation;
    const struct stop *here = vector_last(&view->trail);
    const char *name = from->target_name;
    struct stop stop = {.build = annotation->build, .address = from->target};
    if (row->jump) {
        stop = (struct stop){strdup(annotation->function),
                             strdup(here->module),
                             stop.build,
                             from->target,
                             true,
                             from->target,
                             view->list.area.height / 2};
    } else if (from->callee && (!from->target || !name || ends_with(name, "@plt"))) {
        stop = (struct stop){strdup(from->callee), strdup(from->callee_module)};
    } else {
        const char *offset = name ? strstr(name, "+0x") : NULL;
        stop.name = name ? strndup(name, offset ? (size_t)(offset - name) : SIZE_MAX)
                         : string_printf("%s+0x%" PRIx64, annotation->module, from->target);
        stop.module = strdup(annotation->module);
    }
    add_stop(viewer, view, stop);
}

/* Not by viewer_open, which would choose the function here in place of one inlined in it. */
static void leave(struct viewer *viewer, const struct instructions *view)
{
    viewer->view = viewer_obstacle(viewer, view->opened_from) ? VIEW_FLAME : view->opened_from;
    viewer->previous_view = VIEW_FLAME;
}

static bool move(struct viewer *viewer, void *state, enum motion motion)
{
    struct instructions *view = state;
    refresh(viewer, view);
    if (motion == MOVE_NEXT_MATCH || motion == MOVE_PREVIOUS_MATCH)
        go_to_row(view,
                  listing_hot_row(&view->listing, view->list.cursor,
                                  motion == MOVE_NEXT_MATCH ? 1 : -1, (struct listing_scope){0}));
    else if (motion == MOVE_ENTER && view->trail.count)
        follow(viewer, view);
    else if (motion == MOVE_LEFT || motion == MOVE_RIGHT)
        view->shift = MAX(view->shift + (motion == MOVE_LEFT ? -1 : 1) * SIDEWAYS_COLUMNS, 0);
    else if (motion == MOVE_BACK && view->trail.count > 1)
        drop_stop(view);
    else if (motion == MOVE_BACK)
        leave(viewer, view);
    else
        return list_move(&view->list, motion);
    return true;
}

static void point(struct viewer *viewer, void *state, const struct keystroke *stroke)
{
    (void)viewer;
    struct instructions *view = state;
    int row = list_row_at(&view->list, stroke->x, stroke->y);
    if (stroke->kind == STROKE_PRESS && row >= 0)
        view->list.cursor = row;
}

/* The real function, whose weights here take in what was inlined into it. */
static bool subject(struct viewer *viewer, void *state, struct subject *subject)
{
    struct instructions *view = state;
    refresh(viewer, view);
    const struct annotation *annotation = &view->annotation;
    const struct tree *tree = scene_tree(viewer->scene);
    if (!view->trail.count || !annotation->function)
        return false;
    cleanup(path_deinit) struct path path = {0};
    path_set_function(&path,
                      &(struct function){annotation->function, vector_last(&view->trail)->module});
    uint32_t id = path_find_function(&path, tree);
    if (!id)
        return false;
    *subject =
        subject_of_row(viewer, &(struct function_row){id, annotation->self, annotation->total});
    const struct listing_row *row = current_row(view);
    if (row && (row->self || row->calls))
        snprintf(subject->note, sizeof(subject->note), "here: %s",
                 tree_format_weight(tree, row->self + row->calls).text);
    return true;
}

const struct view_operations instructions_view = {
    .name = "Code",
    .state_size = sizeof(struct instructions),
    .has_timeline = true,
    .deinit = deinit,
    .obstacle = obstacle,
    .open = open_anew,
    .draw = draw,
    .move = move,
    .point = point,
    .subject = subject,
};
