#include "tui/draw/time_bar.h"

#include "base/clock.h"
#include "tui/draw/paint.h"
#include "tui/input/range.h"

#include <math.h>

enum { LANE_LIMIT = 256, LABEL_WIDTH = 22, TICK_COLUMNS = 12 };

void time_bar_deinit(struct time_bar *bar)
{
    timeline_deinit(&bar->whole);
    timeline_deinit(&bar->by_lane);
    lanes_deinit(&bar->lanes);
}

/* No time is written in the last MARGIN columns. */
static void paint_ticks(struct viewer *viewer, struct rectangle line, struct time_range span,
                        int margin)
{
    if (line.width <= 0 || span.to <= span.from)
        return;
    uint64_t origin = MIN(viewer->feed.origin, span.from);
    uint64_t step = round_step(range_length(span) / (uint64_t)MAX(line.width / TICK_COLUMNS, 1));
    uint64_t last = (span.to - 1 - origin) / step;
    for (uint64_t tick = (span.from - origin + step - 1) / step; tick <= last; tick++) {
        struct rectangle rest = line;
        cut_left(&rest, (int)range_part_at(span, origin + tick * step, (size_t)line.width));
        struct short_text moment = format_moment(viewer, origin + tick * step, step);
        if ((int)strlen(moment.text) + 3 + margin > rest.width)
            break;
        grid_write(&viewer->grid, &rest, viewer->theme.faint,
                   theme_glyph(&viewer->theme, "▏", "|"));
        grid_printf(&viewer->grid, &rest, viewer->theme.dim, "%s s", moment.text);
    }
}

void paint_time_axis(struct viewer *viewer, struct rectangle line, struct time_range span)
{
    paint_ticks(viewer, line, span, 0);
}

/* What the tallest bar stands for. */
static struct short_text format_peak(const struct viewer *viewer)
{
    const struct time_bar *bar = &viewer->time_bar;
    const struct view *view = viewer->scene->view;
    double rate = bar->whole.peak * bar->area.width / (double)range_length(bar->span);
    struct short_text peak;
    if (view->curve.held)
        snprintf(peak.text, sizeof(peak.text), "   peak %s ",
                 format_weight(bar->whole.peak, view->event->unit, 0).text);
    else if (view_has_durations(view))
        snprintf(peak.text, sizeof(peak.text), "   peak %.1f %s ", rate,
                 view->node_waits ? "threads" : "CPUs");
    else
        snprintf(
            peak.text, sizeof(peak.text), "   peak %s/s ",
            format_weight(round(rate * (double)SECOND), view->tree->unit, view->tree->scale).text);
    return peak;
}

static struct error *fill(struct viewer *viewer, size_t columns)
{
    struct time_bar *bar = &viewer->time_bar;
    const struct view *view = viewer->scene->view;
    struct time_range span = scene_span(viewer->scene);
    if (bar->revision == viewer->scene_revision && range_equal(bar->span, span) &&
        bar->whole.buckets.count == columns)
        return NULL;
    bar->revision = 0;
    bar->span = span;
    TRY(timeline_fill(&bar->whole, view, span, columns, NULL));
    if (bar->show_lanes) {
        TRY(lanes_find(&bar->lanes, view, span, LANE_LIMIT));
        TRY(timeline_fill(&bar->by_lane, view, span, columns, &bar->lanes));
    }
    bar->revision = viewer->scene_revision;
    return NULL;
}

static bool column_is_in(const struct time_bar *bar, int column, struct time_range range)
{
    size_t count = (size_t)bar->area.width;
    if (range.to <= bar->span.from || range.from >= bar->span.to)
        return false;
    return (size_t)column >= range_part_at(bar->span, range.from, count) &&
           (size_t)column <= range_part_at(bar->span, range.to - 1, count);
}

/* Running is drawn in front of waiting. A bar has LEVELS eighths of a row when it is full. */
static void paint_bars(struct viewer *viewer, struct rectangle area, const struct bucket *buckets,
                       double peak, int levels)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const marks[] = {" ", "_", "_", ".", ":", ":", "=", "#", "#"};
    const struct theme *theme = &viewer->theme;
    const struct query *query = &viewer->query;
    double scale = peak > 0 ? levels / peak : 0;
    for (int x = 0; x < area.width; x++) {
        bool selected = column_is_in(&viewer->time_bar, x, query->range);
        bool baseline = !selected && column_is_in(&viewer->time_bar, x, query->baseline);
        uint32_t ground = selected ? theme->range : baseline ? theme->baseline : COLOR_DEFAULT;
        uint32_t running = baseline ? theme->less.foreground : theme->running;
        uint32_t waiting = theme->waiting;
        if (query->range.to && !selected && !baseline) {
            running =
                theme->rich ? color_blend(running, theme->paper, 0.6) : theme->faint.foreground;
            waiting = theme->rich ? color_blend(waiting, theme->paper, 0.6) : running;
        }
        int all = buckets[x].weight > 0 ? (int)MAX(lround(buckets[x].weight * scale), 1) : 0;
        int front = all - (int)lround(all * buckets[x].waiting / MAX(buckets[x].weight, 1));
        for (int row = 0; row < area.height; row++) {
            int whole = CLAMP(all - 8 * row, 0, 8), part = CLAMP(front - 8 * row, 0, 8);
            bool mixed = part && whole >= 7 && part < whole && !viewer->grid.ascii && theme->rich;
            struct style style = {2 * part > whole || mixed ? running : waiting,
                                  mixed ? waiting : ground};
            struct rectangle cell = {area.x + x, area.y + area.height - 1 - row, 1, 1};
            whole = mixed ? part : whole;
            grid_fill(&viewer->grid, cell, theme_glyph(theme, blocks[whole], marks[whole]), style);
        }
    }
}

static void paint_lanes(struct viewer *viewer, struct rectangle rows)
{
    struct time_bar *bar = &viewer->time_bar;
    int count = (int)bar->lanes.busiest.count;
    bar->first_lane = CLAMP(bar->first_lane, 0, count - rows.height);
    for (int lane = bar->first_lane; rows.height > 0; lane++) {
        struct rectangle line = cut_top(&rows, 1), label = cut_left(&line, bar->labels.width);
        struct short_text name =
            format_thread(viewer->scene->profile, bar->lanes.busiest.items[lane].thread);
        cut_left(&label, 1);
        cut_right(&label, 1);
        grid_write(&viewer->grid, &label, viewer->theme.text, name.text);
        paint_bars(viewer, line, bar->by_lane.buckets.items + lane * line.width, bar->by_lane.peak,
                   7);
    }
}

/* Where there are few colours or none, only the axis can show what is selected. */
static void mark_ranges(struct viewer *viewer, struct rectangle line)
{
    for (int x = 0; x < line.width; x++) {
        bool selected = column_is_in(&viewer->time_bar, x, viewer->query.range);
        if (selected || column_is_in(&viewer->time_bar, x, viewer->query.baseline))
            grid_fill(&viewer->grid, (struct rectangle){line.x + x, line.y, 1, line.height},
                      selected ? theme_glyph(&viewer->theme, "━", "^") : "b",
                      selected ? viewer->theme.more : viewer->theme.less);
    }
}

void time_bar_draw(struct viewer *viewer, struct rectangle *area)
{
    struct time_bar *bar = &viewer->time_bar;
    int label_width = bar->show_lanes ? MIN(LABEL_WIDTH, area->width / 3) : 0;
    int height = area->height >= 36 ? 3 : area->height >= 14 ? 2 : 1;
    if (area->height < 6 ||
        !viewer_check(viewer, fill(viewer, (size_t)(area->width - label_width))))
        return;
    int lanes = bar->show_lanes ? MIN((int)bar->lanes.busiest.count, area->height / 3) : 0;
    struct rectangle rows = cut_top(area, height + lanes + 1);
    bar->area = rows;
    bar->labels = cut_left(&bar->area, label_width);
    cut_top(&bar->labels, height);
    cut_bottom(&bar->labels, 1);

    struct rectangle top = cut_top(&rows, height), label = cut_left(&top, label_width);
    label = cut_bottom(&label, 1);
    grid_write(&viewer->grid, &label, viewer->theme.dim, " all threads");
    paint_bars(viewer, top, bar->whole.buckets.items, bar->whole.peak, 8 * height - 1);
    if (lanes)
        paint_lanes(viewer, cut_top(&rows, lanes));
    label = cut_left(&rows, label_width);
    if (bar->show_lanes && bar->lanes.task_count > (size_t)lanes)
        grid_printf(&viewer->grid, &label, viewer->theme.dim, " %d-%d of %zu", bar->first_lane + 1,
                    bar->first_lane + lanes, bar->lanes.task_count);
    struct rectangle ticks = rows;
    /* A single moment has no rate. */
    if (range_length(bar->span) >= MILLISECOND)
        grid_write_right(&viewer->grid, &ticks, viewer->theme.dim, format_peak(viewer).text);
    paint_ticks(viewer, rows, bar->span, rows.width - ticks.width);
    if (!viewer->theme.rich)
        mark_ranges(viewer, rows);
}

/* TID 0 goes back to the threads that the viewer began with. */
static void choose_thread(struct viewer *viewer, uint32_t tid)
{
    uint32_t *stored = arena_allocate(&viewer->arena, sizeof(tid));
    if (!stored) {
        viewer_check(viewer, error_no_memory());
        return;
    }
    *stored = tid;
    viewer_edit(viewer)->options.tids =
        tid ? (u32_vector){stored, 1, 1} : viewer->options->view.tids;
}

static uint32_t chosen_thread(const struct viewer *viewer)
{
    const u32_vector *tids = &viewer->query.options.tids;
    return tids->count && tids->items != viewer->options->view.tids.items ? tids->items[0] : 0;
}

static uint32_t tid_of(const struct viewer *viewer, const struct lane *lane)
{
    return viewer->scene->profile->threads.items[lane->thread].tid;
}

void thread_step(struct viewer *viewer, int unused)
{
    (void)unused;
    u32_vector *order = &viewer->thread_order;
    uint32_t current = chosen_thread(viewer);
    if (!current) {
        cleanup(lanes_deinit) struct lanes lanes = {0};
        viewer_check(viewer, lanes_find(&lanes, viewer->scene->view, scene_range(viewer->scene),
                                        LANE_LIMIT));
        order->count = 0;
        vector_for_each (lane, &lanes.busiest)
            if (tid_of(viewer, lane) && !vector_push(order, tid_of(viewer, lane)))
                viewer_check(viewer, error_no_memory());
    }
    size_t next = 0;
    while (current && next < order->count && order->items[next++] != current)
        continue;
    if (!current && !order->count)
        viewer_say(viewer, "these samples do not say which thread they came from");
    else
        choose_thread(viewer, next < order->count ? order->items[next] : 0);
}

static void drag_to(struct viewer *viewer, int x)
{
    struct time_bar *bar = &viewer->time_bar;
    size_t count = (size_t)bar->area.width;
    size_t start = (size_t)bar->drag_start - 1;
    size_t end = (size_t)CLAMP(x - bar->area.x, 0, bar->area.width - 1);
    struct time_range range = {range_part(bar->span, MIN(start, end), count).from,
                               range_part(bar->span, MAX(start, end), count).to};
    viewer_set_range(viewer, range, bar->dragged);
    bar->dragged = true;
}

bool time_bar_point(struct viewer *viewer, const struct keystroke *stroke)
{
    struct time_bar *bar = &viewer->time_bar;
    bool on_bars = rectangle_holds(bar->area, stroke->x, stroke->y);
    bool on_label = rectangle_holds(bar->labels, stroke->x, stroke->y);
    int wheel = stroke->kind == STROKE_WHEEL_UP ? -1 : stroke->kind == STROKE_WHEEL_DOWN;
    if (bar->drag_start && bar->area.width && stroke->kind == STROKE_DRAG) {
        drag_to(viewer, stroke->x);
    } else if (bar->drag_start && stroke->kind == STROKE_RELEASE) {
        if (!bar->dragged)
            range_clear(viewer, 0);
        bar->drag_start = 0;
    } else if (on_bars && stroke->kind == STROKE_PRESS) {
        bar->drag_start = stroke->x - bar->area.x + 1;
        bar->dragged = false;
    } else if (on_bars && wheel) {
        range_scrub(viewer, wheel);
    } else if (on_label && wheel) {
        bar->first_lane += wheel;
    } else if (on_label && stroke->kind == STROKE_PRESS) {
        uint32_t tid =
            tid_of(viewer, &bar->lanes.busiest.items[bar->first_lane + stroke->y - bar->labels.y]);
        choose_thread(viewer, chosen_thread(viewer) ? 0 : tid);
    } else {
        return false;
    }
    return true;
}

void lanes_toggle(struct viewer *viewer, int unused)
{
    (void)unused;
    viewer->time_bar.show_lanes = !viewer->time_bar.show_lanes;
    viewer->time_bar.revision = 0;
}
