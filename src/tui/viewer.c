#include "tui/viewer.h"

#include "base/clock.h"
#include "term/terminal.h"
#include "tui/draw/time_bar.h"
#include "tui/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>

/* A command that floods its output is drawn no more often than this. */
#define OUTPUT_INTERVAL (50 * MILLISECOND)

struct loop {
    struct viewer *viewer;
    struct terminal *terminal;
    int output;        /* the command's terminal, or -1 */
    bool stale;        /* the grid does not show the state */
    bool output_waits; /* there is output that has not been drawn */
    uint64_t drawn_at;
};

bool viewer_is_possible(void)
{
    return terminal_is_usable();
}

struct error *viewer_init(struct viewer *viewer, const struct viewer_options *options,
                          struct abilities abilities)
{
    *viewer = (struct viewer){
        .options = options,
        .theme = theme_for(abilities),
        .grid.ascii = abilities.ascii,
        .query = {.options = options->view,
                  .whole_group = options->view.group,
                  .normalize = options->normalize},
        .builder.done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (viewer->builder.done < 0)
        return error_from_errno(errno, "cannot start the viewer");
    viewer->query.options.annotate = false;
    for (enum view_id view = 0; view < VIEW_COUNT; view++)
        TRY_ALLOC(viewer->view_states[view] = calloc(1, view_operations(view)->state_size));
    return feed_init(viewer);
}

void viewer_deinit(struct viewer *viewer)
{
    feed_deinit(viewer);
    for (enum view_id view = 0; view < VIEW_COUNT; view++) {
        if (viewer->view_states[view] && view_operations(view)->deinit)
            view_operations(view)->deinit(viewer->view_states[view]);
        free(viewer->view_states[view]);
    }
    close_pointer(&viewer->builder.done);
    grid_deinit(&viewer->grid);
    buffer_deinit(&viewer->label);
    vector_deinit(&viewer->undo);
    arena_deinit(&viewer->arena);
    path_deinit(&viewer->chosen);
    vector_deinit(&viewer->thread_order);
    search_deinit(&viewer->search);
    buffer_deinit(&viewer->search_text);
    matches_deinit(&viewer->matches);
    time_bar_deinit(&viewer->time_bar);
    buffer_deinit(&viewer->prompt.text);
    output_log_deinit(&viewer->output);
    buffer_deinit(&viewer->message);
    vector_deinit(&viewer->hotspots);
}

static void drain_output(struct loop *loop)
{
    char bytes[4096];
    for (int round = 0; round < 16; round++) {
        ssize_t count = read(loop->output, bytes, sizeof(bytes));
        if (count <= 0) {
            if (count == 0 || (errno != EAGAIN && errno != EINTR))
                loop->output = -1;
            return;
        }
        output_log_add(&loop->viewer->output, bytes, (size_t)count);
        loop->output_waits = true;
    }
}

static void hand_over_output(struct loop *loop, struct buffer *text)
{
    const struct output_log *log = &loop->viewer->output;
    if (loop->output >= 0)
        drain_output(loop);
    if (output_log_forgotten(log))
        buffer_printf(text, "[the first %s lines were not kept]\n",
                      format_count(output_log_forgotten(log)).text);
    for (size_t i = 0; i < output_log_count(log); i++)
        buffer_printf(text, "%s\n", output_log_line(log, i));
}

static struct error *draw(struct loop *loop)
{
    loop->stale |= feed_advance(loop->viewer);
    loop->stale |= loop->output_waits && clock_now() >= loop->drawn_at + OUTPUT_INTERVAL;
    if (!loop->stale)
        return NULL;
    loop->stale = loop->output_waits = false;
    loop->drawn_at = clock_now();
    return viewer_draw(loop->viewer, terminal_area(loop->terminal));
}

/*
 * A key acts on the picture that the keys before it made, though that may never be shown. Moves of
 * the mouse and typed text need no picture, so a burst of them costs one.
 */
static struct error *handle_keystrokes(struct loop *loop)
{
    struct viewer *viewer = loop->viewer;
    struct keystroke stroke;
    while (!viewer->quit && terminal_read(loop->terminal, &stroke)) {
        if (stroke.kind != STROKE_DRAG && stroke.kind != STROKE_HOVER && !viewer->prompt.kind)
            TRY(draw(loop));
        viewer_handle(viewer, &stroke);
        loop->stale = true;
    }
    if (viewer->repaint)
        terminal_forget(loop->terminal);
    viewer->repaint = false;
    return NULL;
}

static void wait_for_news(struct loop *loop)
{
    struct viewer *viewer = loop->viewer;
    int timeout = loop->output_waits ? (int)(OUTPUT_INTERVAL / MILLISECOND) : -1;
    if (feed_is_behind(viewer) && !viewer->builder.busy)
        timeout = 0;
    bool hungry = feed_is_hungry(viewer, &timeout);
    struct pollfd descriptors[] = {
        {loop->output, POLLIN, 0},
        {viewer->builder.done, POLLIN, 0},
        {hungry ? session_fd(viewer->options->session) : -1, POLLIN, 0},
    };
    loop->stale |= terminal_wait(loop->terminal, descriptors, ARRAY_SIZE(descriptors), timeout);
    if (descriptors[0].revents)
        drain_output(loop);
}

static struct error *run_loop(struct loop *loop)
{
    struct viewer *viewer = loop->viewer;
    uint64_t shown_at = 0;
    while (!viewer->quit && !terminal_end_signal(loop->terminal)) {
        TRY(draw(loop));
        if (feed_came_to_nothing(viewer))
            return TAKE(viewer->feed.first_error);
        if (shown_at != loop->drawn_at)
            TRY(terminal_show(loop->terminal, &viewer->grid));
        shown_at = loop->drawn_at;
        wait_for_news(loop);
        TRY(handle_keystrokes(loop));
    }
    return NULL;
}

/* Until a stream begins, the terminal is left to whatever feeds it: ssh may ask for a password. */
static void await_stream(struct viewer *viewer)
{
    while (!viewer->feed.drained && !viewer->builder.busy) {
        int timeout = viewer->feed.status.running ? -1 : 0;
        poll(&(struct pollfd){session_fd(viewer->options->session), POLLIN, 0}, 1, timeout);
        feed_advance(viewer);
    }
}

static struct error *choose_abilities(const struct viewer_options *options,
                                      struct abilities *abilities)
{
    *abilities = abilities_from_environment();
    abilities->ascii |= options->ascii;
    if (!options->theme)
        return NULL;
    abilities->light = string_equal(options->theme, "light");
    if (!abilities->light && !string_equal(options->theme, "dark"))
        return error_create(ERROR_USAGE, "there is no theme '%s'; choose dark or light",
                            options->theme);
    return NULL;
}

struct error *viewer_run(const struct viewer_options *options, int *signal)
{
    struct abilities abilities;
    *signal = 0;
    TRY(choose_abilities(options, &abilities));
    cleanup(viewer_deinit) struct viewer viewer;
    TRY(viewer_init(&viewer, options, abilities));
    if (options->session && !viewer.feed.status.recording)
        await_stream(&viewer);
    if (feed_came_to_nothing(&viewer))
        return NULL;

    cleanup(terminal_destroy_pointer) struct terminal *terminal = NULL;
    TRY(terminal_create(&abilities, !options->theme, &terminal));
    struct loop loop = {&viewer, terminal, options->command_output ? options->command_output : -1,
                        .stale = true};
    int flags = loop.output < 0 ? -1 : fcntl(loop.output, F_GETFL);
    if (flags >= 0)
        fcntl(loop.output, F_SETFL, flags | O_NONBLOCK);
    struct error *error = run_loop(&loop);
    if (options->kept_output)
        hand_over_output(&loop, options->kept_output);
    if (flags >= 0)
        fcntl(options->command_output, F_SETFL, flags);
    *signal = terminal_end_signal(terminal);
    return error;
}
