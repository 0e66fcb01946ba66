#include "cli/view.h"

#include "cli/remedies.h"
#include "cli/report.h"

#include <sys/stat.h>

struct viewer_options viewer_options_from(const struct view_flags *flags, const char *title)
{
    return (struct viewer_options){
        .wording = command_line_wording,
        .title = flags->export.picture.title ? flags->export.picture.title : title,
        .view = flags->export.view,
        .symbols = &flags->load.symbols,
        .ascii = flags->ascii,
        .theme = flags->theme,
    };
}

static struct error *show(const struct profile *profile, struct viewer_options options, int *signal)
{
    if (!viewer_is_possible())
        return print_report(profile, &options.view, &(struct report_style){0});
    options.profile = profile;
    return viewer_run(&options, signal);
}

struct error *show_profile(const struct profile *profile, const struct view_flags *flags,
                           int *signal)
{
    return show(profile, viewer_options_from(flags, NULL), signal);
}

static bool is_stream(const char *path)
{
    struct stat status;
    int failed = string_equal(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status);
    return !failed && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static struct error *show_stream(const char *path, uint64_t window, const struct view_flags *flags,
                                 struct console *console, int *signal)
{
    cleanup(session_destroy_pointer) struct session *session = NULL;
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    bool terminal = viewer_is_possible();
    console_hold(console, terminal);
    TRY(session_read(path, &flags->load, window, &session));
    if (terminal) {
        struct viewer_options options =
            viewer_options_from(flags, string_equal(path, "-") ? "standard input" : path);
        options.session = session;
        TRY(viewer_run(&options, signal));
        session_stop(session, 0);
    }
    TRY(session_wait(session, &profile, NULL));
    console_hold(console, false);
    say_problems(profile);
    return terminal ? NULL : show_profile(profile, flags, signal);
}

static struct error *view(const struct invocation *invocation, int *signal)
{
    cleanup_console struct console console;
    cleanup_view_flags struct view_flags flags = {0};
    console_init(&console);
    TRY(view_flags_init(&flags, invocation, &console));
    uint64_t window = 0;
    TRY(option_duration(invocation, "window", &window));
    size_t count = invocation->operands.count;
    const char *path = count ? invocation->operands.items[0] : "-";
    if (window && count > 1)
        return error_create(ERROR_USAGE, "--window follows one input; for files, use --from");
    if (window || (count <= 1 && is_stream(path) && viewer_is_possible()))
        return show_stream(path, window, &flags, &console, signal);
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(load_inputs(&flags, invocation->operands.items, count, &profile));
    struct viewer_options options =
        viewer_options_from(&flags, string_equal(path, "-") ? "standard input" : path_base(path));
    return show(profile, options, signal);
}

int view_files(const struct invocation *invocation)
{
    int signal = 0;
    int status = exit_status_of(view(invocation, &signal));
    return status || !signal ? status : EXIT_BY_SIGNAL + signal;
}

static const struct option_group options = {
    "Streams",
    (const struct option_row[]){{"window", 0, "TIME", "keep only the last TIME"}, {0}},
};

const struct command view_command = {
    .name = "view",
    .operands = "[FILE...]",
    .summary = "Open a profile of any format in the viewer.",
    .description =
        "Opens a profile of any format in the viewer; several are merged. A stream on "
        "standard input is drawn as it arrives. With no terminal, prints the report.\n\n"
        "In the viewer, arrows move, Enter zooms, Esc zooms out, / searches, ? lists every "
        "key and q quits.",
    .examples =
        {
            {"wick view perf.data", "The same as `wick perf.data`."},
            {"perf script | wick view --group thread", "One tower for each thread."},
            {"ssh board wick record -a -o - | wick view --window 30s",
             "Watch another machine, live."},
        },
    .groups = {&view_option_group, &side_option_group, &options, &viewer_option_group,
               &input_option_group, &symbol_option_group},
    .run = view_files,
};
