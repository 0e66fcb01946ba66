#include "tui/state.h"

#include "base/cause.h"

enum { UNDO_LIMIT = 1000 };

const struct view_operations *view_operations(enum view_id view)
{
    static const struct view_operations *const views[VIEW_COUNT] = {
        [VIEW_FLAME] = &flame_view,     [VIEW_FUNCTIONS] = &functions_view,
        [VIEW_CALLERS] = &callers_view, [VIEW_SOURCE] = &source_view,
        [VIEW_CHART] = &chart_view,     [VIEW_HEAT] = &heat_view,
        [VIEW_OUTPUT] = &output_view,   [VIEW_PROBLEMS] = &problems_view,
        [VIEW_HELP] = &help_view,       [VIEW_INSTRUCTIONS] = &instructions_view,
    };
    return views[view];
}

const char *viewer_title(const struct viewer *viewer)
{
    if (viewer->options->title || !viewer->scene)
        return viewer->options->title;
    return profile_attribute(viewer->scene->profile, ATTRIBUTE_TARGET);
}

void viewer_say(struct viewer *viewer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_clear(&viewer->message);
    buffer_vprintf(&viewer->message, format, arguments);
    va_end(arguments);
    viewer->message_is_error = false;
}

bool viewer_check(struct viewer *viewer, struct error *error)
{
    if (!error)
        return true;
    error = error_worded(viewer->options->wording, error);
    viewer_say(viewer, "%s", error->message);
    viewer->message_is_error = true;
    error_destroy(error);
    return false;
}

static void remember_query(struct viewer *viewer)
{
    if (viewer->undo.count == UNDO_LIMIT)
        memmove(viewer->undo.items, viewer->undo.items + 1,
                --viewer->undo.count * sizeof(struct query));
    if (!vector_push(&viewer->undo, viewer->query))
        viewer_check(viewer, error_no_memory());
}

struct query *viewer_edit(struct viewer *viewer)
{
    remember_query(viewer);
    viewer->editing_range = false;
    viewer->query.shape = ++viewer->shapes;
    return &viewer->query;
}

void viewer_set_range(struct viewer *viewer, struct time_range range, bool continues)
{
    if (range.to <= range.from)
        range = (struct time_range){0};
    if (range_equal(range, viewer->query.range))
        return;
    if (!range.to && viewer->query.baseline.to)
        viewer_edit(viewer)->baseline = range;
    else if (!continues || !viewer->editing_range)
        remember_query(viewer);
    viewer->editing_range = true;
    viewer->query.range = range;
}

const char *viewer_obstacle(const struct viewer *viewer, enum view_id view)
{
    const struct view_operations *operations = view_operations(view);
    if (!viewer->scene && !operations->is_page)
        return view == VIEW_FLAME ? NULL : "there are no samples yet";
    return operations->obstacle ? operations->obstacle(viewer) : NULL;
}

/* Chooses the function that a row of the table of lines is in, and gives that line. */
static uint32_t choose_by_line(struct viewer *viewer, const struct function *row)
{
    const struct profile *profile = viewer->scene->profile;
    uint32_t file = string_table_find(&profile->strings, row->file, strlen(row->file));
    vector_for_each (frame, &profile->frames) {
        if (row->line && frame->line == row->line && frame->file == file) {
            path_set_function(
                &viewer->chosen,
                &(struct function){profile_string(profile, frame->name), row->module});
            return row->line;
        }
    }
    path_set_function(&viewer->chosen, row);
    return 0;
}

void viewer_open(struct viewer *viewer, enum view_id view)
{
    const char *obstacle = viewer_obstacle(viewer, view);
    struct subject subject;
    if (obstacle) {
        viewer_say(viewer, "%s", obstacle);
        return;
    }
    if (viewer_subject(viewer, &subject)) {
        const struct function *function = &subject.tree->functions.items[subject.row.function];
        if (subject.row.function && function->kind != FRAME_GROUP)
            path_set_function(&viewer->chosen, function);
    }
    if (subject.line_row && view == VIEW_INSTRUCTIONS)
        subject.line = choose_by_line(viewer, subject.line_row);
    /* The table is read from its top, unless the user comes back from one of its rows. */
    if (view == VIEW_FUNCTIONS && (viewer->view == VIEW_FLAME || viewer->view == VIEW_CHART))
        path_deinit(&viewer->chosen);
    if (view != viewer->view && viewer->view < VIEW_PROBLEMS) {
        viewer->previous_view = viewer->view;
        viewer->chosen_line = subject.line;
        if (view_operations(view)->open)
            view_operations(view)->open(viewer, viewer->view_states[view]);
    }
    viewer->view = view;
}

bool viewer_subject(struct viewer *viewer, struct subject *subject)
{
    const struct view_operations *operations = view_operations(viewer->view);
    *subject = (struct subject){0};
    return viewer->scene && operations->subject &&
           operations->subject(viewer, viewer->view_states[viewer->view], subject);
}

struct subject subject_of_node(const struct tree *tree, uint32_t node)
{
    const struct node *row = &tree->nodes.items[node];
    return (struct subject){
        .tree = tree,
        .row = {row->function, tree->self[node], tree->total[node],
                tree->old_self ? tree->old_self[node] : 0,
                tree->old_total ? tree->old_total[node] : 0},
        .waiting = tree->waiting ? tree->waiting[node] : 0,
        .inlined = row->flags & NODE_INLINED,
        .significant = row->flags & NODE_SIGNIFICANT,
    };
}

uint32_t viewer_chosen(struct viewer *viewer)
{
    const struct tree *tree = scene_tree(viewer->scene);
    uint32_t function = path_find_function(&viewer->chosen, tree);
    cleanup_vector function_rows rows = {0};
    if (function || !viewer_check(viewer, scene_function_rows(viewer->scene, &rows)) || !rows.count)
        return function;
    path_set_function(&viewer->chosen, &tree->functions.items[rows.items[0].function]);
    return rows.items[0].function;
}

const struct matches *viewer_matches(struct viewer *viewer)
{
    viewer_check(viewer,
                 matches_update(&viewer->matches, &viewer->search, scene_tree(viewer->scene),
                                viewer->scene_revision, viewer->weight_revision));
    return &viewer->matches;
}

void viewer_set_search(struct viewer *viewer, const char *text)
{
    buffer_clear(&viewer->search_text);
    buffer_append_string(&viewer->search_text, text);
    viewer_check(viewer, search_set(&viewer->search, text));
}
