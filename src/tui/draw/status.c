#include "tui/draw/status.h"

#include "base/clock.h"
#include "tui/draw/paint.h"
#include "tui/feed.h"
#include "tui/input/edits.h"
#include "tui/input/prompt.h"

/* Items that flow along a line, and on to further lines while there is room for those. */
struct flow {
    struct viewer *viewer;
    struct rectangle *area, line;
    int rows_left;
    bool started;
};

printf_like(4, 5) static void flow_add(struct flow *flow, struct style style, uint32_t key,
                                       const char *format, ...)
{
    struct viewer *viewer = flow->viewer;
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    int width = grid_text_width(&viewer->grid, text) + 3;
    if (!flow->started || (width > flow->line.width && flow->rows_left > 0)) {
        flow->line = cut_top(flow->area, 1);
        flow->rows_left--;
        cut_left(&flow->line, 1);
    } else if (width > flow->line.width) {
        grid_write(&viewer->grid, &flow->line, viewer->theme.dim,
                   theme_glyph(&viewer->theme, " …", " .."));
        flow->line.width = 0;
    } else {
        grid_write(&viewer->grid, &flow->line, viewer->theme.faint,
                   theme_glyph(&viewer->theme, " · ", " | "));
    }
    flow->started = true;
    struct rectangle start = flow->line;
    grid_write(&viewer->grid, &flow->line, style, text);
    if (key)
        add_hotspot(viewer, cut_left(&start, flow->line.x - start.x), key);
}

static void add_session(struct flow *flow)
{
    const struct feed *feed = &flow->viewer->feed;
    const struct theme *theme = &flow->viewer->theme;
    const char *kind = feed->status.recording ? "recording" : "stream";
    uint64_t window = feed_window(flow->viewer);
    if (feed->status.triggered && feed->drained)
        flow_add(flow, theme->danger, 0, "frozen: the trigger fired");
    else if (feed->paused && !feed->drained)
        flow_add(flow, style_on(theme->warning, theme->strong), 'p', "%spaused%s",
                 theme_glyph(theme, "‖ ", ""), feed->status.running ? "" : " (ended since)");
    else if (feed->drained)
        flow_add(flow, theme->dim, 0, "%s ended", kind);
    else
        flow_add(flow, style_on(theme->good, theme->strong), 'p', "%slive",
                 theme_glyph(theme, "● ", ""));
    if (window)
        flow_add(flow, theme->text, 'w', "last %s", format_duration((double)window).text);
    else if (!feed->drained)
        flow_add(flow, theme->dim, 'w', "growing");
}

static void add_totals(struct flow *flow)
{
    struct viewer *viewer = flow->viewer;
    const struct scene *scene = viewer->scene;
    const struct theme *theme = &viewer->theme;
    const struct tree *tree = scene_tree(scene);
    struct short_text total = tree_format_weight(tree, tree->total[0]);
    bool columns = scene->profile->differential && scene->diff;
    size_t events = columns ? 1 : scene->profile->events.count;
    char which[48] = "";
    if (events > 1)
        snprintf(which, sizeof(which), " (%td of %zu)",
                 scene->event - scene->profile->events.items + 1, events);
    if (!columns && (events > 1 || !string_equal(tree->event, tree->unit)))
        flow_add(flow, theme->strong, 'e', "%s%s", tree->event, which);
    if (scene->diff) {
        uint64_t old = tree->old_total[0], new = tree->total[0];
        if (!scene->diff->normalized)
            flow_add(flow, change_style(viewer, old, new, scene->diff->total_significant), 0,
                     "%s %s %s (%s)", tree_format_weight(tree, old).text,
                     theme_glyph(theme, "→", "->"), total.text, format_growth(old, new).text);
        else
            flow_add(flow, theme->text, '%', "shares, both scaled to %s", total.text);
    } else if (tree->at_peak) {
        uint64_t time = scene->view->first_time + tree->peak_time;
        flow_add(flow, theme->text, 0, "%s at the peak, at %s s", total.text,
                 format_moment(viewer, time, MILLISECOND).text);
    } else if (string_equal(tree->unit, UNIT_SAMPLES) || scene->event->flags & EVENT_AGGREGATED) {
        flow_add(flow, theme->text, 0, "%s", total.text);
    } else {
        flow_add(flow, theme->text, 0, "%s in %s sample%s", total.text,
                 format_count(tree->samples).text, tree->samples == 1 ? "" : "s");
    }
}

static void add_quality(struct flow *flow)
{
    const struct scene *scene = flow->viewer->scene;
    const struct theme *theme = &flow->viewer->theme;
    const struct quality *quality = &scene->quality;
    const struct event *event = scene->event;
    size_t problems = scene->profile->problems.count +
                      (scene->old_profile ? scene->old_profile->problems.count : 0);
    if (event->frequency)
        flow_add(flow, theme->dim, 0, "%s Hz", format_count(event->frequency).text);
    if (event->flags & EVENT_CHECKS_ROOT && quality->samples)
        flow_add(flow,
                 quality->complete < quality->samples / 100 * 97 ? theme->warning : theme->dim, '!',
                 "%s whole",
                 format_share((double)quality->complete, (double)quality->samples).text);
    if (event->lost || event->flags & EVENT_CHECKS_ROOT)
        flow_add(flow, event->lost ? theme->danger : theme->dim, '!', "%s lost",
                 format_count(event->lost).text);
    if (scene->profile->truncated)
        flow_add(flow, theme->danger, '!', "cut short");
    if (problems)
        flow_add(flow, theme->warning, '!', "! %zu problem%s", problems, problems == 1 ? "" : "s");
}

/* An expression that stands for exactly one name is shown as that name. */
static void add_patterns(struct flow *flow, const char *verb, struct string_list list)
{
    for (size_t i = 0; i < list.count; i++) {
        const char *pattern = list.items[i];
        char name[128] = {0};
        size_t length = 0;
        pattern += starts_with(pattern, "(?i)") ? strlen("(?i)") : 0;
        for (const char *at = pattern + (*pattern != 0); *at && length < sizeof(name) - 1; at++)
            name[length++] = *(at += at[0] == '\\' && at[1]);
        bool exact = *pattern == '^' && ends_with(pattern, "$") && length;
        flow_add(flow, flow->viewer->theme.more, 0, "%s %.*s", verb,
                 exact ? MIN((int)length - 1, 40) : 40, exact ? name : pattern);
    }
}

static void add_ids(struct flow *flow, const char *noun, const u32_vector *ids)
{
    if (ids->count)
        flow_add(flow, flow->viewer->theme.more, 0, "%s %u%s", noun, ids->items[0],
                 ids->count > 1 ? " and others" : "");
}

static void add_query(struct flow *flow)
{
    struct viewer *viewer = flow->viewer;
    const struct query *query = &viewer->scene->query;
    const struct view_options *options = &query->options;
    struct style style = viewer->theme.more;
    if (query->baseline.to)
        flow_add(flow, viewer->theme.less, 'b', "old %s",
                 format_range(viewer, query->baseline).text);
    if (query->range.to)
        flow_add(flow, style, 'a', "%s%s", query->baseline.to ? "new " : "",
                 format_range(viewer, query->range).text);
    if (options->from || options->to)
        flow_add(flow, style, 0, "from %s to %s", format_duration((double)options->from).text,
                 options->to ? format_duration((double)options->to).text : "the end");
    if (options->group != GROUP_DEFAULT)
        flow_add(flow, style, 'g', "%s", grouping_title(options->group));
    if (options->reverse)
        flow_add(flow, style, 'r', "reversed");
    if (viewer->by_weight && viewer->view == VIEW_FLAME)
        flow_add(flow, style, 's', "heaviest first");
    if (options->fold_recursion)
        flow_add(flow, style, 'R', "recursion folded");
    if (options->wakers)
        flow_add(flow, style, 'W', "wakers");
    if (options->no_inline)
        flow_add(flow, style, 'I', "no inlined frames");
    if (options->user_only || options->kernel_only)
        flow_add(flow, style, 0, "%s frames only", options->user_only ? "user" : "kernel");
    add_ids(flow, "process", &options->pids);
    add_ids(flow, "thread", &options->tids);
    for (size_t i = 0; i < options->only_comm.count; i++)
        flow_add(flow, style, 0, "tasks %s", options->only_comm.items[i]);
    for (size_t i = 0; i < options->ignore_comm.count; i++)
        flow_add(flow, style, 0, "no tasks %s", options->ignore_comm.items[i]);
    if (options->no_build_tools)
        flow_add(flow, style, 0, "no build tools");
    add_patterns(flow, "focus", options->focus);
    add_patterns(flow, "ignore", options->ignore);
    add_patterns(flow, "hide", options->hide);
    if (viewer->search.pattern && !viewer->prompt.kind) {
        cleanup_buffer struct buffer found = {0};
        describe_matches(viewer, &found);
        flow_add(flow, viewer->theme.found, '/', "/%.40s: %s", buffer_string(&viewer->search_text),
                 buffer_string(&found));
    }
}

void draw_status(struct viewer *viewer, struct rectangle *area)
{
    struct flow flow = {viewer, area, .rows_left = area->height > 12 ? 2 : 1};
    if (viewer->options->session)
        add_session(&flow);
    if (!viewer->scene)
        return;
    add_totals(&flow);
    add_quality(&flow);
}

void draw_query(struct viewer *viewer, struct rectangle *area)
{
    struct scene *scene = viewer->scene;
    struct flow flow = {viewer, area, .rows_left = area->height > 12 ? 3 : 1};
    add_query(&flow);
    if (scene->waiting.length && area->height > 12 && !scene->diff) {
        struct rectangle line = {area->x, area->y, area->width, 2};
        cut_left(&line, 1);
        paint_paragraph(viewer, &line, viewer->theme.less, buffer_string(&scene->waiting));
        cut_top(area, 2 - line.height);
    }
}

int detail_height(const struct viewer *viewer)
{
    return viewer->tall_detail ? MAX(viewer->grid.height / 3, 2) : 2;
}

static void append_module(struct buffer *text, const struct subject *subject)
{
    static const char *const kinds[FRAME_KIND_COUNT] = {
        [FRAME_KERNEL] = " kernel", [FRAME_JIT] = " JIT"};
    const struct function *function = &subject->tree->functions.items[subject->row.function];
    const char *kind = kinds[function->kind] ? kinds[function->kind] : "";
    buffer_printf(text, "%s%s%s", function->module,
                  *kind && strstr(function->module, kind + 1) ? "" : kind,
                  subject->inlined ? " (inlined)" : "");
}

/* The module, file and line. Unless it MUST, it draws them only if all but the folders fit. */
static bool draw_origin(struct viewer *viewer, struct rectangle *line,
                        const struct subject *subject, bool must)
{
    const struct function *function = &subject->tree->functions.items[subject->row.function];
    cleanup_buffer struct buffer module = {0}, origin = {0};
    append_module(&module, subject);
    buffer_append_string(&origin, function->file);
    if (*function->file && function->line)
        buffer_printf(&origin, ":%u", function->line);
    const char *path = buffer_string(&origin);
    int width = grid_text_width(&viewer->grid, buffer_string(&module)) + (module.length ? 2 : 0);
    if (!must && width + grid_text_width(&viewer->grid, path_base(path)) > line->width)
        return false;
    grid_printf(&viewer->grid, line, viewer->theme.dim, "%s%s", buffer_string(&module),
                module.length ? "  " : "");
    paint_path(viewer, line, viewer->theme.dim, path);
    return true;
}

/* Gives whether the module and the file found room after the name. */
static bool draw_identity(struct viewer *viewer, struct rectangle area,
                          const struct subject *subject)
{
    const char *name = subject->tree->functions.items[subject->row.function].name;
    if (area.height > 1) {
        struct rectangle rows = area;
        cut_bottom(&rows, 1);
        paint_paragraph(viewer, &rows, viewer->theme.strong, name);
        cut_top(&area, rows.y - area.y);
        return draw_origin(viewer, &area, subject, true);
    }
    if (grid_text_width(&viewer->grid, name) > area.width) {
        grid_write_right(&viewer->grid, &area, viewer->theme.dim, " in full ");
        grid_write_right(&viewer->grid, &area, viewer->theme.more, " d");
    }
    paint_name(viewer, &area, viewer->theme.strong, name);
    cut_left(&area, 2);
    return draw_origin(viewer, &area, subject, false);
}

static void draw_amount(struct viewer *viewer, struct rectangle *line, const struct tree *tree,
                        const char *label, uint64_t weight, uint64_t whole)
{
    grid_printf(&viewer->grid, line, viewer->theme.dim, "%s ", label);
    grid_printf(&viewer->grid, line, viewer->theme.text, "%s ",
                tree_format_weight(tree, weight).text);
    grid_printf(&viewer->grid, line, style_on(viewer->theme.more, viewer->theme.strong), "%s   ",
                format_share((double)weight, (double)whole).text);
}

static void draw_change(struct viewer *viewer, struct rectangle *line, const struct tree *tree,
                        const char *label, const uint64_t weights[2], bool significant)
{
    struct short_text old = tree_format_weight(tree, weights[0]);
    struct short_text new = tree_format_weight(tree, weights[1]);
    char *unit = strchr(old.text, ' ');
    if (unit && ends_with(new.text, unit))
        *unit = '\0';
    grid_printf(&viewer->grid, line, viewer->theme.dim, "%s ", label);
    grid_printf(&viewer->grid, line, viewer->theme.text, "%s %s %s ", old.text,
                theme_glyph(&viewer->theme, "→", "->"), new.text);
    grid_printf(&viewer->grid, line, change_style(viewer, weights[0], weights[1], significant),
                "%s   ", format_growth(weights[0], weights[1]).text);
}

void draw_detail(struct viewer *viewer, struct rectangle area)
{
    struct subject subject;
    cut_left(&area, 1);
    if (!viewer_subject(viewer, &subject))
        return;
    const struct tree *tree = subject.tree;
    const struct function_row *row = &subject.row;
    struct rectangle line = cut_bottom(&area, 1);
    bool placed = draw_identity(viewer, area, &subject);
    if (tree->old_total) {
        draw_change(viewer, &line, tree, "total", (uint64_t[]){row->old_total, row->total},
                    subject.significant);
        if (!subject.no_self)
            draw_change(viewer, &line, tree, "self", (uint64_t[]){row->old_self, row->self},
                        subject.self_significant);
    } else {
        draw_amount(viewer, &line, tree, "total", row->total, tree->total[0]);
        if (!subject.no_self)
            draw_amount(viewer, &line, tree, "self", row->self, tree->total[0]);
        if (subject.waiting)
            grid_printf(&viewer->grid, &line, viewer->theme.less, "%s waiting   ",
                        format_share((double)subject.waiting, (double)row->total).text);
    }
    if (placed)
        grid_write(&viewer->grid, &line, viewer->theme.dim, subject.note);
    else
        draw_origin(viewer, &line, &subject, true);
}
