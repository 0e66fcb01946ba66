/* `wick` with no command's name: records what follows --, or opens the files that it is given. */
#include "cli/help/help.h"
#include "cli/record/record_flags.h"
#include "cli/record/recording.h"
#include "cli/view.h"
#include "version.h"

static struct error *print_version(void)
{
    cleanup_buffer struct buffer text = {0};
    buffer_append_string(&text, "wick " WICK_VERSION "\n");
    return print_result(&text);
}

static struct error *check_files(const struct invocation *invocation)
{
    const char *first = invocation->operands.items[0], *option = first_record_option(invocation);
    if (first && invocation->before_dashes != SIZE_MAX)
        return error_create(ERROR_USAGE, "'%s' stands before --; only options may", first);
    if (first && !string_equal(first, "-") && !strpbrk(first, "./") && access(first, F_OK) != 0) {
        if (nearest_command(first))
            return error_create(ERROR_USAGE,
                                "there is no file or command '%s'; did you mean `wick %s`?", first,
                                nearest_command(first));
        return error_create(
            ERROR_INPUT, "there is no file '%s'; to record that command: wick -- %s", first, first);
    }
    if (option && (string_equal(option, "output") || string_equal(option, "format")))
        return error_create(ERROR_USAGE,
                            "--%s needs a command to record, after --; to convert a "
                            "profile, use `wick export`",
                            option);
    if (option)
        return error_create(ERROR_USAGE,
                            "--%s needs something to record: a command after --, "
                            "-p PID or -a",
                            option);
    return NULL;
}

static int run(const struct invocation *invocation)
{
    if (option_given(invocation, "version"))
        return exit_status_of(print_version());
    size_t count = invocation->operands.count;
    if (invocation->before_dashes == 0 || (!count && names_target(invocation))) {
        enum showing showing = option_given(invocation, "live") ? SHOW_LIVE : SHOW_AFTER;
        return run_recording(invocation, &(struct recording_plan){showing, .save = true});
    }
    if (!count && !invocation->options.count && isatty(STDIN_FILENO)) {
        error_destroy(print_help(invocation->command));
        return EXIT_USAGE;
    }
    struct error *error = check_files(invocation);
    return error ? exit_status_of(error) : view_files(invocation);
}

static const struct option_group options = {
    "Options",
    (const struct option_row[]){
        {"live", 0, NULL, "draw while the command runs; its output is kept in a pane"},
        {"version", 'V', NULL, "print wick's version"},
        {0},
    },
};

const struct command main_command = {
    .name = "",
    .operands = "-- COMMAND... | FILE...",
    .summary = "Profile programs, and draw flame graphs in the terminal.",
    .description =
        "Records a command and its children to profile.wick and opens the viewer, or opens "
        "a profile of any format. With no terminal, prints the report.",
    .examples =
        {
            {"wick -- ./program --its-flags", "Record a program, then explore its flame graph."},
            {"wick --live -- make -j2", "Watch the graph grow while it runs."},
            {"wick perf.data", "Open a profile that another tool made."},
            {"perf script | wick", "Or one from a pipe."},
        },
    .groups = {&options, &record_option_group, &view_option_group, &viewer_option_group,
               &input_option_group, &symbol_option_group},
    .run = run,
};
