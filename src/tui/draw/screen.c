/* The screen as a whole: tabs, status, timeline, the view, details and the hint bar. */
#include "tui/draw/paint.h"
#include "tui/draw/status.h"
#include "tui/draw/time_bar.h"
#include "tui/feed.h"
#include "tui/input/actions.h"
#include "tui/input/prompt.h"

enum { LOWEST_RANK = 5, OUTPUT_LINES = 5 };

static void draw_tabs(struct viewer *viewer, struct rectangle line)
{
    const struct theme *theme = &viewer->theme;
    struct grid *grid = &viewer->grid;
    grid_fill(grid, line, " ", theme->bar);
    grid_write(grid, &line, theme->badge, " wick ");
    for (enum view_id view = 0; view < VIEW_PROBLEMS; view++) {
        if (viewer_obstacle(viewer, view) || (view == VIEW_INSTRUCTIONS && view != viewer->view))
            continue;
        bool current = view == viewer->view;
        struct style ground = current ? theme->tab : theme->bar;
        struct rectangle start = line;
        grid_printf(grid, &line, style_on(theme->dim, ground), " %d", view + 1);
        grid_printf(grid, &line, ground, " %s ", view_operations(view)->name);
        add_hotspot(viewer, cut_left(&start, line.x - start.x), '1' + view);
    }
    const char *title = feed_is_behind(viewer) ? "working..." : viewer_title(viewer);
    cut_right(&line, 1);
    if (title && line.width > 8) {
        cut_left(&line, MAX(line.width - grid_text_width(grid, title), 1));
        paint_path(viewer, &line, theme->bar, title);
    }
}

static bool has_hint(const struct viewer *viewer, const struct action *action)
{
    return action->hint && action->hint_views & IN_VIEW(viewer->view) &&
           !action_obstacle(viewer, action);
}

static int hint_width(const struct viewer *viewer, const struct action *action)
{
    return (int)(strlen(key_name(viewer, action->keys[0]).text) + strlen(action->hint)) + 3;
}

static void draw_hints(struct viewer *viewer, struct rectangle line)
{
    const struct action *action;
    int room[LOWEST_RANK + 1], left = line.width + 1;
    for (int rank = 0; rank <= LOWEST_RANK; rank++) {
        room[rank] = left;
        for (size_t i = 0; (action = action_at(i)); i++)
            if (action->hint_rank == rank && has_hint(viewer, action) &&
                hint_width(viewer, action) <= left)
                left -= hint_width(viewer, action);
    }
    for (size_t i = 0; (action = action_at(i)); i++) {
        if (!has_hint(viewer, action) || hint_width(viewer, action) > room[action->hint_rank])
            continue;
        room[action->hint_rank] -= hint_width(viewer, action);
        struct rectangle hint = cut_left(&line, hint_width(viewer, action));
        add_hotspot(viewer, hint, action->keys[0]);
        grid_printf(&viewer->grid, &hint, viewer->theme.bar_key, " %s",
                    key_name(viewer, action->keys[0]).text);
        grid_printf(&viewer->grid, &hint, viewer->theme.bar, " %s", action->hint);
    }
}

/* A message covers the hint bar, or stands above a prompt, and takes the rows that it needs. */
static void draw_bottom(struct viewer *viewer, struct rectangle area)
{
    const struct theme *theme = &viewer->theme;
    if (viewer->prompt.kind || !viewer->message.length) {
        struct rectangle line = cut_bottom(&area, 1);
        grid_fill(&viewer->grid, line, " ", theme->bar);
        (viewer->prompt.kind ? prompt_draw : draw_hints)(viewer, line);
    }
    const char *message = buffer_string(&viewer->message);
    struct rectangle rows = cut_bottom(&area, paragraph_height(viewer, message, area.width - 1));
    grid_fill(&viewer->grid, rows, " ", theme->bar);
    cut_left(&rows, 1);
    paint_paragraph(viewer, &rows,
                    style_on(viewer->message_is_error ? theme->danger : theme->strong, theme->bar),
                    message);
}

static void draw_middle(struct viewer *viewer, struct rectangle area)
{
    const struct view_operations *view = view_operations(viewer->view);
    void *state = viewer->view_states[viewer->view];
    if (view->is_page) {
        view->draw(viewer, state, area);
        return;
    }
    int lines = (int)MIN(output_log_count(&viewer->output), OUTPUT_LINES);
    if (lines && !viewer->hide_output && area.height > 10)
        draw_output_pane(viewer, cut_bottom(&area, MIN(lines, area.height / 5) + 1));
    if (!viewer->scene) {
        const struct error *error = viewer->feed.first_error;
        paint_notice(viewer, area, error ? error->message : "waiting for the first samples");
        return;
    }
    struct rectangle detail = cut_bottom(&area, view->subject ? detail_height(viewer) : 0);
    if (view->has_timeline && viewer->scene->timed)
        time_bar_draw(viewer, &area);
    int top = area.y;
    draw_query(viewer, &area);
    /* Ranges are dragged in the heat map itself, which must not move when one appears above it. */
    cut_top(&area, viewer->view == VIEW_HEAT && area.y == top);
    view->draw(viewer, state, area);
    draw_detail(viewer, detail);
}

struct error *viewer_draw(struct viewer *viewer, struct rectangle area)
{
    TRY_ALLOC(grid_reset(&viewer->grid, area.width, area.height));
    viewer->hotspots.count = 0;
    viewer->time_bar.area = viewer->time_bar.labels = (struct rectangle){0};
    struct rectangle middle = area;
    cut_bottom(&middle, 1);
    draw_tabs(viewer, cut_top(&middle, 1));
    if (viewer->view != VIEW_HELP)
        draw_status(viewer, &middle);
    draw_middle(viewer, middle);
    draw_bottom(viewer, area);
    return NULL;
}
