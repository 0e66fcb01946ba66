#include "tui/input/actions.h"

#include "tui/draw/time_bar.h"
#include "tui/feed.h"
#include "tui/input/edits.h"
#include "tui/input/prompt.h"
#include "tui/input/range.h"

#define FLAME IN_VIEW(VIEW_FLAME)
#define FUNCTIONS IN_VIEW(VIEW_FUNCTIONS)
#define CALLERS IN_VIEW(VIEW_CALLERS)
#define SOURCE IN_VIEW(VIEW_SOURCE)
#define INSTRUCTIONS IN_VIEW(VIEW_INSTRUCTIONS)
#define CHART IN_VIEW(VIEW_CHART)
#define HEAT IN_VIEW(VIEW_HEAT)
#define EVERYWHERE (IN_VIEW(VIEW_COUNT) - 1)
#define TABS (IN_VIEW(VIEW_PROBLEMS) - 1)

enum display { DISPLAY_ICICLE, DISPLAY_DETAIL, DISPLAY_PANE, DISPLAY_OUTPUT, DISPLAY_ANEW };

static bool move_in_view(struct viewer *viewer, enum motion motion)
{
    const struct view_operations *view = view_operations(viewer->view);
    return (viewer->scene || view->is_page) && view->move &&
           view->move(viewer, viewer->view_states[viewer->view], motion);
}

static void move(struct viewer *viewer, int motion)
{
    move_in_view(viewer, motion);
}

/* Undoes the nearest thing that narrows the picture. */
static void go_back(struct viewer *viewer, int unused)
{
    (void)unused;
    if (viewer->view >= VIEW_PROBLEMS)
        viewer_open(viewer, viewer_obstacle(viewer, viewer->previous_view) ? VIEW_FLAME
                                                                           : viewer->previous_view);
    else if (move_in_view(viewer, MOVE_BACK))
        return;
    else if (viewer->search.pattern)
        viewer_set_search(viewer, "");
    else if (viewer->view != VIEW_FLAME)
        viewer_open(viewer, VIEW_FLAME);
    else
        range_clear(viewer, 0);
}

static void open_view(struct viewer *viewer, int view)
{
    if (view >= VIEW_PROBLEMS && viewer->view == (enum view_id)view)
        go_back(viewer, 0);
    else
        viewer_open(viewer, view);
}

static void step_view(struct viewer *viewer, int direction)
{
    int view = viewer->view < VIEW_PROBLEMS ? (int)viewer->view : (int)viewer->previous_view;
    do
        view = (view + direction + VIEW_PROBLEMS) % VIEW_PROBLEMS;
    while (view == VIEW_INSTRUCTIONS || viewer_obstacle(viewer, view));
    viewer_open(viewer, view);
}

static void toggle_display(struct viewer *viewer, int display)
{
    bool *const flags[] = {
        [DISPLAY_ICICLE] = &viewer->icicle,       [DISPLAY_DETAIL] = &viewer->tall_detail,
        [DISPLAY_PANE] = &viewer->on_second_pane, [DISPLAY_OUTPUT] = &viewer->hide_output,
        [DISPLAY_ANEW] = &viewer->repaint,
    };
    *flags[display] = !*flags[display];
}

static void quit(struct viewer *viewer, int unused)
{
    (void)unused;
    viewer->quit = true;
}

/* clang-format off */
static const struct action actions[] = {
    {{0}, "Moving"},
    {{KEY_LEFT, 'h'}, "the frame to the left, right", move, MOVE_LEFT},
    {{KEY_RIGHT, 'l'}, NULL, move, MOVE_RIGHT},
    {{KEY_UP, 'k'}, "up, down", move, MOVE_UP},
    {{KEY_DOWN, 'j'}, NULL, move, MOVE_DOWN},
    {{'H', 0, KEY_SHIFT_LEFT}, "a sibling, however thin", move, MOVE_PREVIOUS_SIBLING},
    {{'L', 0, KEY_SHIFT_RIGHT}, NULL, move, MOVE_NEXT_SIBLING},
    {{KEY_PAGE_UP, 0, KEY_CONTROL('b')}, "a page up, down", move, MOVE_PAGE_UP},
    {{KEY_PAGE_DOWN, 0, KEY_CONTROL('f')}, NULL, move, MOVE_PAGE_DOWN},
    {{KEY_HOME, 0, '0'}, "the root, the hottest leaf", move, MOVE_HOME},
    {{KEY_END, 0, 'G'}, NULL, move, MOVE_END},
    {{KEY_ENTER}, "zoom in, open, or mark", move, MOVE_ENTER, NEEDS_NOTHING, "zoom", FLAME | CHART},
    {{KEY_ENTER}, NULL, move, MOVE_ENTER, NEEDS_NOTHING, "open", FUNCTIONS | CALLERS},
    {{KEY_ENTER}, NULL, move, MOVE_ENTER, NEEDS_NOTHING, "next hot line", SOURCE},
    {{KEY_ENTER}, NULL, move, MOVE_ENTER, NEEDS_NOTHING, "follow", INSTRUCTIONS},
    {{KEY_ENTER}, NULL, move, MOVE_ENTER, NEEDS_NOTHING, "start or end a range", HEAT},
    {{KEY_ESCAPE, 0, KEY_BACKSPACE}, "zoom out, go back", go_back, 0, NEEDS_NOTHING, "back", EVERYWHERE},

    {{0}, "Views"},
    {{'1'}, "flame graph", open_view, VIEW_FLAME},
    {{'2'}, "table of functions", open_view, VIEW_FUNCTIONS},
    {{'3', 0, 'c'}, "callers and callees", open_view, VIEW_CALLERS},
    {{'4'}, "source, line by line", open_view, VIEW_SOURCE},
    {{'5'}, "flame chart, in time order", open_view, VIEW_CHART},
    {{'6'}, "sub-second heat map", open_view, VIEW_HEAT},
    {{'7'}, "the command's output", open_view, VIEW_OUTPUT},
    {{'A', 0, '8'}, "annotated instructions", open_view, VIEW_INSTRUCTIONS, NEEDS_NOTHING, "instructions", SOURCE},
    {{KEY_TAB}, "next, previous view", step_view, 1},
    {{KEY_BACK_TAB}, NULL, step_view, -1},
    {{'!'}, "problems and remedies", open_view, VIEW_PROBLEMS},

    {{0}, "Search and filter"},
    {{'/'}, "search by regex", begin_search, 0, NEEDS_SCENE, "search", FLAME | FUNCTIONS | CALLERS | CHART},
    {{'n'}, "next, previous match", move, MOVE_NEXT_MATCH, NEEDS_SEARCH, "next", FLAME | CHART, 1},
    {{'N'}, NULL, move, MOVE_PREVIOUS_MATCH, NEEDS_SEARCH},
    {{'n'}, NULL, move, MOVE_NEXT_MATCH, NEEDS_SEARCH, "next hot spot", INSTRUCTIONS},
    {{'f'}, "focus: only its stacks", edit_filter, FILTER_FOCUS, NEEDS_SCENE, "focus", FLAME | FUNCTIONS | CALLERS, 3},
    {{'x'}, "ignore: drop its stacks", edit_filter, FILTER_IGNORE, NEEDS_SCENE, "ignore", FLAME | FUNCTIONS, 5},
    {{'X'}, "hide: drop its frames", edit_filter, FILTER_HIDE, NEEDS_SCENE},
    {{'T'}, "one thread after another", thread_step, 0, NEEDS_TIME, "thread", CHART | HEAT, 3},
    {{'u'}, "undo", edit_undo, 0, NEEDS_HISTORY, "undo", TABS, 1},
    {{'U'}, "drop every filter", edit_reset, 0, NEEDS_SCENE},

    {{0}, "Shape"},
    {{'i'}, "flame or icicle", toggle_display, DISPLAY_ICICLE, NEEDS_SCENE, "icicle", FLAME, 5},
    {{'r'}, "reverse: merge from leaves", edit_toggle, TOGGLE_REVERSE, NEEDS_SCENE, "reverse", FLAME, 3},
    {{'s'}, "sort another way", move, MOVE_SORT, NEEDS_SCENE, "sort", FUNCTIONS, 1},
    {{'s'}, NULL, move, MOVE_SORT, NEEDS_SCENE, "sort", FLAME, 4},
    {{'g'}, "group: process, thread, CPU", edit_next_group, 0, NEEDS_SCENE, "group", FLAME, 4},
    {{'B'}, "table by module, line, task", edit_next_rows, 0, NEEDS_NO_DIFF, "by", FUNCTIONS, 2},
    {{'e'}, "next event", edit_next_event, 0, NEEDS_EVENTS, "event", TABS, 1},
    {{'R'}, "fold recursion", edit_toggle, TOGGLE_RECURSION, NEEDS_SCENE},
    {{'I'}, "inlined frames off, on", edit_toggle, TOGGLE_INLINE, NEEDS_SCENE},
    {{'W'}, "wakers: who ended each wait", edit_toggle, TOGGLE_WAKERS, NEEDS_WAKERS, "wakers", FLAME, 2},
    {{'d'}, "room for a long name", toggle_display, DISPLAY_DETAIL, NEEDS_SCENE},

    {{0}, "Time"},
    {{'['}, "step the range", range_step, -1, NEEDS_TIME},
    {{']'}, NULL, range_step, 1, NEEDS_TIME, "time", TABS & ~IN_VIEW(VIEW_OUTPUT), 2},
    {{'<', 0, ','}, "scrub it", range_scrub, -1, NEEDS_TIME},
    {{'>', 0, '.'}, NULL, range_scrub, 1, NEEDS_TIME},
    {{'{'}, "move its end", range_move_end, -1, NEEDS_TIME},
    {{'}'}, NULL, range_move_end, 1, NEEDS_TIME},
    {{'+', 0, '='}, "widen, narrow it", range_widen, 1, NEEDS_TIME},
    {{'-'}, NULL, range_widen, -1, NEEDS_TIME},
    {{'a'}, "all of time", range_clear, 0, NEEDS_TIME},
    {{'a'}, NULL, range_clear, 0, NEEDS_RANGE, "all", TABS & ~IN_VIEW(VIEW_OUTPUT), 2},
    {{'t'}, "a lane per thread", lanes_toggle, 0, NEEDS_TIME, "lanes", FLAME, 4},

    {{0}, "Comparing"},
    {{'v', 0, '|'}, "side by side", edit_toggle, TOGGLE_BESIDE, NEEDS_SCENE},
    {{'v'}, NULL, edit_toggle, TOGGLE_BESIDE, NEEDS_DIFF, "side by side", FLAME, 1},
    {{'v'}, NULL, edit_toggle, TOGGLE_BESIDE, NEEDS_RANGE, "beside", FLAME, 2},
    {{'V'}, "the other side", toggle_display, DISPLAY_PANE, NEEDS_PANES, "other side", FLAME, 1},
    {{'b'}, "compare with this range", range_toggle_baseline, 0, NEEDS_TIME},
    {{'b'}, NULL, range_toggle_baseline, 0, NEEDS_RANGE, "compare", FLAME | FUNCTIONS, 3},
    {{'%'}, "compare shares or amounts", edit_toggle, TOGGLE_NORMALIZE, NEEDS_DIFF, "shares", FLAME | FUNCTIONS, 2},

    {{0}, "Live"},
    {{'p', ' '}, "pause the picture", feed_toggle_pause, 0, NEEDS_LIVE, "pause", TABS, 1},
    {{'w'}, "grow, or slide a window", feed_toggle_window, 0, NEEDS_LIVE, "window", TABS, 2},
    {{'o'}, "the output pane", toggle_display, DISPLAY_OUTPUT, NEEDS_OUTPUT, "output", FLAME, 3},

    {{0}, "Other"},
    {{'E', 0, 'S'}, "export what is shown", begin_export, 0, NEEDS_SCENE, "export", FLAME, 4},
    {{KEY_CONTROL('l')}, "draw the screen anew", toggle_display, DISPLAY_ANEW},
    {{'?', KEY_F1}, "every key", open_view, VIEW_HELP, NEEDS_NOTHING, "help", EVERYWHERE},
    {{'q'}, "quit", quit, 0, NEEDS_NOTHING, "quit", EVERYWHERE},
};
/* clang-format on */

const struct action *action_at(size_t index)
{
    return index < ARRAY_SIZE(actions) ? &actions[index] : NULL;
}

const char *action_obstacle(const struct viewer *viewer, const struct action *action)
{
    const struct scene *scene = viewer->scene;
    if (action->need == NEEDS_OUTPUT)
        return viewer_obstacle(viewer, VIEW_OUTPUT);
    if (!scene)
        return action->need == NEEDS_NOTHING ? NULL : "there are no samples yet";
    switch (action->need) {
    case NEEDS_TIME:
        return viewer_obstacle(viewer, VIEW_HEAT);
    case NEEDS_RANGE:
        return scene->query.range.to && !scene->diff ? NULL : "no range of time is selected";
    case NEEDS_EVENTS:
        return scene->profile->events.count > 1 && !scene->profile->differential
                   ? NULL
                   : "this profile has only one event";
    case NEEDS_DIFF:
        return scene->diff ? NULL : "nothing is being compared; b compares two ranges of time";
    case NEEDS_NO_DIFF:
        return scene->diff ? "a comparison lists only functions" : NULL;
    case NEEDS_PANES:
        return scene->whole ? NULL : "there is only one graph; v shows two";
    case NEEDS_WAKERS:
        return scene->query.options.wakers ||
                       (event_holds_waits(scene->event) && profile_has_wakers(scene->profile))
                   ? NULL
                   : "only lock, off-cpu and wall have wakers, when recorded with eBPF";
    case NEEDS_SEARCH:
        return viewer->search.pattern || viewer->view == VIEW_INSTRUCTIONS ? NULL
                                                                           : "first search with /";
    case NEEDS_HISTORY:
        return viewer->undo.count ? NULL : "there is nothing to undo";
    case NEEDS_LIVE:
        return viewer->options->session && !viewer->feed.drained ? NULL
                                                                 : "no more samples will come";
    default:
        return NULL;
    }
}

struct short_text key_name(const struct viewer *viewer, uint32_t key)
{
    static const struct {
        uint32_t key;
        const char *name, *symbol;
    } names[] = {
        {KEY_LEFT, "Left", "←"}, {KEY_RIGHT, "Right", "→"},
        {KEY_UP, "Up", "↑"},     {KEY_DOWN, "Down", "↓"},
        {KEY_ENTER, "Enter"},    {KEY_ESCAPE, "Esc"},
        {KEY_TAB, "Tab"},        {KEY_BACK_TAB, "S-Tab"},
        {KEY_PAGE_UP, "PgUp"},   {KEY_PAGE_DOWN, "PgDn"},
        {KEY_HOME, "Home"},      {KEY_END, "End"},
        {KEY_F1, "F1"},          {' ', "Space"},
    };
    struct short_text name = {{(char)key}};
    if (key < ' ')
        snprintf(name.text, sizeof(name.text), "Ctrl-%c", (char)key + '@');
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (names[i].key == key)
            snprintf(name.text, sizeof(name.text), "%s",
                     names[i].symbol && !viewer->grid.ascii ? names[i].symbol : names[i].name);
    return name;
}

static void handle_key(struct viewer *viewer, uint32_t key)
{
    buffer_clear(&viewer->message);
    if (viewer->prompt.kind) {
        prompt_handle(viewer, key);
        return;
    }
    for (const struct action *action = actions; action < actions + ARRAY_SIZE(actions); action++) {
        if (key != action->keys[0] && key != action->keys[1] && key != action->keys[2])
            continue;
        const char *obstacle = action_obstacle(viewer, action);
        if (obstacle)
            viewer_say(viewer, "%s", obstacle);
        else
            action->run(viewer, action->argument);
        return;
    }
}

static void handle_mouse(struct viewer *viewer, const struct keystroke *stroke)
{
    const struct view_operations *view = view_operations(viewer->view);
    if (stroke->kind == STROKE_PRESS) {
        buffer_clear(&viewer->message);
        viewer->prompt.kind = NULL;
        vector_for_each (hotspot, &viewer->hotspots)
            if (rectangle_holds(hotspot->area, stroke->x, stroke->y)) {
                handle_key(viewer, hotspot->key);
                return;
            }
    }
    if (time_bar_point(viewer, stroke))
        return;
    if (stroke->kind == STROKE_RIGHT_PRESS)
        handle_key(viewer, KEY_ESCAPE);
    else if (stroke->kind == STROKE_WHEEL_UP || stroke->kind == STROKE_WHEEL_DOWN)
        move_in_view(viewer, stroke->kind == STROKE_WHEEL_UP ? MOVE_WHEEL_UP : MOVE_WHEEL_DOWN);
    else if (view->point && viewer->scene)
        view->point(viewer, viewer->view_states[viewer->view], stroke);
}

void viewer_handle(struct viewer *viewer, const struct keystroke *stroke)
{
    if (stroke->kind == STROKE_KEY) {
        handle_key(viewer, stroke->key);
    } else if (stroke->kind == STROKE_BACKGROUND) {
        viewer->theme.abilities.light = stroke->light;
        viewer->theme = theme_for(viewer->theme.abilities);
    } else if (stroke->kind != STROKE_NONE) {
        handle_mouse(viewer, stroke);
    }
}
