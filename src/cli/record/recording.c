#include "cli/record/recording.h"

#include "cli/record/closing.h"
#include "cli/record/record_flags.h"
#include "cli/record/signals.h"
#include "cli/view.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pty.h>
#include <signal.h>

struct recording {
    enum showing showing;
    struct console console;
    struct view_flags view;
    struct record_flags flags;
    struct session *session;
    struct profile *profile;
    const struct record_summary *summary;
    int pane, pane_other_end, no_input; /* the command's streams during a live view */
};

static void recording_deinit(struct recording *recording)
{
    release_signals();
    session_destroy(recording->session);
    profile_destroy(recording->profile);
    close_pointer(&recording->pane);
    close_pointer(&recording->pane_other_end);
    close_pointer(&recording->no_input);
    record_flags_deinit(&recording->flags);
    view_flags_deinit(&recording->view);
    console_deinit(&recording->console);
}

/* A terminal rather than a pipe, so that the command writes each line as it comes. */
static struct error *open_pane(struct recording *recording)
{
    struct capture_options *capture = &recording->flags.options.capture;
    if (openpty(&recording->pane, &recording->pane_other_end, NULL, NULL,
                &(struct winsize){.ws_row = 24, .ws_col = 80}) != 0) {
        int ends[2];
        if (pipe(ends) != 0)
            return error_from_errno(errno, "cannot make a pipe for the command's output");
        recording->pane = ends[0];
        recording->pane_other_end = ends[1];
    }
    fcntl(recording->pane, F_SETFD, FD_CLOEXEC);
    fcntl(recording->pane_other_end, F_SETFD, FD_CLOEXEC);
    capture->command_output = capture->command_error = recording->pane_other_end;
    /* The keys are the viewer's. */
    if (isatty(STDIN_FILENO))
        recording->no_input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    capture->command_input = MAX(recording->no_input, 0);
    return NULL;
}

static void say_unused_view_options(const struct invocation *invocation,
                                    const struct record_options *options)
{
    for (size_t i = 0; i < options->output_count; i++)
        if (!exporter_is_native(options->outputs[i].exporter))
            return;
    for (const struct option_row *row = view_option_group.rows; row->name; row++)
        if (option_given(invocation, row->name))
            say("--%s changes nothing here, since a .wick file keeps everything; give it when you "
                "open the file",
                row->name);
}

static struct error *prepare(struct recording *recording, const struct invocation *invocation,
                             const struct recording_plan *plan)
{
    struct record_options *options = &recording->flags.options;
    TRY(view_flags_init(&recording->view, invocation, &recording->console));
    TRY(record_flags_init(&recording->flags, invocation, &recording->view, plan->save));
    if (!options->capture.command && !names_target(invocation)) {
        if (!plan->whole_system)
            return error_create(ERROR_USAGE,
                                "nothing to record; give a command after --, a process "
                                "with -p PID, or the whole system with -a");
        options->capture.all = true;
    }
    recording->showing = plan->showing;
    if (plan->showing != SHOW_NOTHING && (options->rotate || options->capture.command_output))
        return error_create(ERROR_USAGE, "%s leaves nothing to show; use `wick record` for it",
                            options->rotate ? "--rotate" : "-o -");
    if (plan->showing == SHOW_NOTHING)
        say_unused_view_options(invocation, options);
    options->live = plan->showing == SHOW_LIVE && viewer_is_possible();
    options->capture.symbols.bounded_memory = options->live;
    /* Snapshots and trees of ever new sizes would leave each thread's heap full of holes. */
    if (options->live)
        mallopt(M_MMAP_THRESHOLD, 128 << 10);
    options->keep_profile = plan->showing != SHOW_NOTHING;
    return options->live && options->capture.command ? open_pane(recording) : NULL;
}

static struct error *watch_live(struct recording *recording, int *signal)
{
    close_pointer(&recording->pane_other_end);
    struct viewer_options viewer = viewer_options_from(&recording->view, NULL);
    const char *const *command = recording->flags.options.capture.command;
    if (!viewer.title && command)
        viewer.title = path_base(command[0]);
    viewer.session = recording->session;
    viewer.command_output = MAX(recording->pane, 0);
    cleanup_buffer struct buffer output = {0};
    viewer.kept_output = &output;
    console_hold(&recording->console, true);
    struct error *error = viewer_run(&viewer, signal);
    error = error_first(error, print_result(&output));
    console_hold(&recording->console, false);
    session_stop(recording->session, *signal);
    return error;
}

static struct error *record(struct recording *recording)
{
    const struct record_options *options = &recording->flags.options;
    struct error *error = NULL;
    int signal = 0;
    TRY(record_with_signals(options, &recording->session));
    if (options->live)
        error = watch_live(recording, &signal);
    else if (!options->capture.command && !options->duration)
        say("recording; press Ctrl-C to stop");
    struct error *outcome =
        session_wait(recording->session, &recording->profile, &recording->summary);
    release_signals();
    struct ending ending = {options, recording->summary, recording->profile,
                            session_status(recording->session).triggered, outcome != NULL};
    say_closing_lines(&ending);
    TRY(error_first(outcome, error));
    if (recording->showing == SHOW_NOTHING || options->live)
        return NULL;
    return show_profile(recording->profile, &recording->view, &signal);
}

int recording_status(const struct invocation *invocation, struct error *error,
                     const struct record_summary *summary)
{
    if (!error)
        return summary->command_stopped ? EXIT_DONE : summary->command_status;
    enum error_code code = error->code;
    int status = exit_status_of(error);
    if (!invocation->operands.count || code == ERROR_USAGE)
        return status;
    return code == ERROR_NOT_FOUND        ? EXIT_NOT_FOUND
           : code == ERROR_NOT_EXECUTABLE ? EXIT_NOT_EXECUTABLE
                                          : EXIT_WICK_FAILED;
}

int run_recording(const struct invocation *invocation, const struct recording_plan *plan)
{
    cleanup(recording_deinit) struct recording recording = {
        .pane = -1, .pane_other_end = -1, .no_input = -1};
    console_init(&recording.console);
    struct error *error = prepare(&recording, invocation, plan);
    if (!error)
        error = record(&recording);
    return recording_status(invocation, error, recording.summary);
}
