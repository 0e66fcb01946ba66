/* What the recorded command wrote: its last lines in a pane, or all that is kept. */
#include "tui/draw/paint.h"
#include "tui/view/list.h"

struct output_page {
    struct list list;
    bool held; /* scrolled back, rather than following the end */
    size_t forgotten;
};

static const char *obstacle(const struct viewer *viewer)
{
    return viewer->options->command_output ? NULL : "only `wick --live -- COMMAND` keeps output";
}

static void paint_lines(struct viewer *viewer, struct rectangle area, size_t first)
{
    cut_left(&area, 1);
    for (size_t i = first; i < output_log_count(&viewer->output) && area.height > 0; i++) {
        struct rectangle line = cut_top(&area, 1);
        grid_write(&viewer->grid, &line, viewer->theme.text, output_log_line(&viewer->output, i));
    }
}

void draw_output_pane(struct viewer *viewer, struct rectangle area)
{
    size_t count = output_log_count(&viewer->output);
    add_hotspot(viewer, area, '1' + VIEW_OUTPUT);
    paint_rule(viewer, cut_top(&area, 1), viewer->theme.dim, "Output");
    paint_lines(viewer, area, count - MIN(count, (size_t)area.height));
}

static void draw(struct viewer *viewer, void *state, struct rectangle area)
{
    struct output_page *page = state;
    size_t count = output_log_count(&viewer->output);
    size_t forgotten = output_log_forgotten(&viewer->output);
    paint_rule(viewer, cut_top(&area, 1), viewer->theme.dim,
               page->held ? "Output, scrolled back; End follows it" : "Output");
    page->list.top -= (int)MIN(forgotten - page->forgotten, (size_t)page->list.top);
    page->forgotten = forgotten;
    page->list.cursor = page->held ? page->list.top : (int)count;
    list_place(&page->list, area, count);
    paint_lines(viewer, area, (size_t)page->list.top);
}

static bool move(struct viewer *viewer, void *state, enum motion motion)
{
    (void)viewer;
    struct output_page *page = state;
    bool moved = list_scroll(&page->list, motion);
    page->held = page->list.top + page->list.area.height < page->list.count;
    return moved;
}

const struct view_operations output_view = {
    .name = "Output",
    .state_size = sizeof(struct output_page),
    .is_page = true,
    .obstacle = obstacle,
    .draw = draw,
    .move = move,
};
