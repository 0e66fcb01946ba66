#include "cli/diff_text.h"
#include "cli/view.h"
#include "model/difference.h"

enum { DEFAULT_FUNCTIONS = 20 };

/* Two profiles, or one that has two columns. */
struct inputs {
    const char *const *paths;
    struct profile *old, *new;
};

static void inputs_deinit(struct inputs *inputs)
{
    profile_destroy(inputs->old);
    profile_destroy(inputs->new);
}

static struct error *check_operands(const struct invocation *invocation)
{
    const char *const *paths = invocation->operands.items;
    size_t count = invocation->operands.count;
    if (count < 1 || count > 2)
        return error_create(ERROR_USAGE, "name two profiles: wick diff OLD NEW");
    if (count == 2 && string_equal(paths[0], "-") && string_equal(paths[1], "-"))
        return error_create(ERROR_USAGE, "only one of the profiles can be standard input");
    if (option_given(invocation, "json") && option_given(invocation, "format") &&
        !option_given(invocation, "output"))
        return error_create(ERROR_USAGE, "--json and -f both use standard output; add -o FILE");
    return NULL;
}

/* Leaves *EXPORTER NULL if no file is asked for. */
static struct error *open_output(const struct invocation *invocation,
                                 const struct exporter **exporter, struct output *output)
{
    const char *path = option_value(invocation, "output");
    const char *format = option_value(invocation, "format");
    if (!path && !format)
        return NULL;
    TRY(exporter_choose(format, path, exporter));
    if (!(*exporter)->write_tree)
        return error_create(ERROR_USAGE,
                            "the format %s cannot hold a diff; write .svg, .html or .folded",
                            (*exporter)->name);
    return export_open(*exporter, path, output);
}

static struct error *compare(const struct view_flags *flags, size_t count, bool normalize,
                             struct inputs *inputs, struct diff **diff)
{
    const struct view_options *view = &flags->export.view;
    if (count == 1) {
        TRY(load_inputs(flags, inputs->paths, 1, &inputs->new));
        return diff_from_columns(inputs->new, view, normalize, diff);
    }
    TRY(load_inputs(flags, inputs->paths, 1, &inputs->old));
    TRY(load_inputs(flags, inputs->paths + 1, 1, &inputs->new));
    bool old_is_diff =
        inputs->old->differential || profile_find_difference(inputs->old, view->event);
    if (old_is_diff || inputs->new->differential ||
        profile_find_difference(inputs->new, view->event))
        return error_create(ERROR_USAGE, "%s has two columns, and is a diff already; name it alone",
                            inputs->paths[!old_is_diff]);
    TRY(diff_create(&(struct diff_side){inputs->old, view}, &(struct diff_side){inputs->new, view},
                    normalize, diff));
    const struct tree *tree = (*diff)->tree;
    if (!string_equal((*diff)->old_event, tree->event))
        say("comparing the old profile's event %s with the new one's %s", (*diff)->old_event,
            tree->event);
    else if (!view->event && MAX(inputs->old->events.count, inputs->new->events.count) > 1)
        say("comparing the event %s; choose another with --event", tree->event);
    if (!tree->old_total[0] && !tree->total[0])
        say("neither profile has samples here");
    else if (!tree->old_total[0] || !tree->total[0])
        say("%s has no samples here", inputs->paths[!tree->total[0]]);
    return NULL;
}

static struct error *show(const struct invocation *invocation, int *signal)
{
    cleanup_console struct console console;
    cleanup_view_flags struct view_flags flags = {0};
    cleanup_output struct output output = {0};
    cleanup(inputs_deinit) struct inputs inputs = {invocation->operands.items};
    cleanup(diff_destroy_pointer) struct diff *diff = NULL;
    const struct exporter *exporter = NULL;
    bool json = option_given(invocation, "json"), normalize = option_given(invocation, "normalize");
    uint64_t limit = json ? UINT32_MAX : DEFAULT_FUNCTIONS;
    console_init(&console);
    TRY(check_operands(invocation));
    TRY(view_flags_init(&flags, invocation, &console));
    TRY(option_unsigned(invocation, "limit", 1, UINT32_MAX, &limit));
    TRY(open_output(invocation, &exporter, &output));
    TRY(compare(&flags, invocation->operands.count, normalize, &inputs, &diff));

    cleanup_free char *title = inputs.old
                                   ? string_printf("%s to %s", inputs.paths[0], inputs.paths[1])
                                   : strdup(inputs.paths[0]);
    if (!flags.export.picture.title)
        flags.export.picture.title = title;
    if (exporter)
        TRY(export_diff(exporter, diff, &flags.export.picture, &output));
    if (exporter && !json)
        return NULL;
    if (!json && !option_given(invocation, "text") && !option_given(invocation, "limit") &&
        viewer_is_possible()) {
        struct viewer_options viewer = viewer_options_from(&flags, NULL);
        viewer.profile = inputs.new;
        viewer.old_profile = inputs.old;
        viewer.normalize = normalize;
        return viewer_run(&viewer, signal);
    }
    cleanup_buffer struct buffer text = {0};
    if (json)
        append_diff_json(diff, flags.export.view.group, limit, &text);
    else
        append_diff_text(diff, flags.export.view.group, limit, flags.ascii, &text);
    return print_result(&text);
}

static int run(const struct invocation *invocation)
{
    int signal = 0, status = exit_status_of(show(invocation, &signal));
    return signal ? EXIT_BY_SIGNAL + signal : status;
}

static const struct option_group options = {
    "Comparing",
    (const struct option_row[]){
        {"normalize", 0, NULL, "compare shares: scale the old profile to the new one's total", NULL,
         "normalise"},
        {"output", 'o', "FILE", "write a differential graph: .svg, .html or .folded"},
        {"format", 'f', "FORMAT", "what to write (default: by the ending)", "svg|html|folded"},
        {"text", 0, NULL, "print the table even on a terminal"},
        {"json", 0, NULL, "print one JSON object, with every function"},
        {"limit", 'n', "N", "print a table of N functions (default: 20)"},
        {0},
    },
};

const struct command diff_command = {
    .name = "diff",
    .operands = "OLD NEW",
    .summary = "Show what changed between two profiles.",
    .description =
        "Compares two profiles of any formats, function by function, in their own unit. Functions "
        "are matched by name, across rebuilds, pids and compiler suffixes. A change within "
        "sampling noise is grey and not significant. Opens the viewer on a terminal, and else "
        "prints a table. One file of two-column folded text is read as both sides.",
    .examples =
        {
            {"wick diff before.wick after.wick", "Look at the change in the viewer."},
            {"wick diff perf.data profile.wick -o diff.svg", "Draw it, from two formats."},
            {"wick diff monday.pb.gz friday.pb.gz --normalize --json",
             "Compare shares, for a script."},
        },
    .groups = {&options, &view_option_group, &side_option_group, &picture_option_group,
               &viewer_option_group, &input_option_group, &symbol_option_group},
    .run = run,
};
