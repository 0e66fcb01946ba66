#include "base/text.h"
#include "bench/report.h"
#include "bench/words.h"
#include "cli/view_flags.h"
#include "render/label.h"
#include "tui/viewer.h"

enum { DEFAULT_FUNCTIONS = 20, NAME_WIDTH = 100, SIGNAL_STATUS = 128 };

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

static void append_json(const struct diff *diff, size_t limit, struct buffer *text)
{
    const struct tree *tree = diff->tree;
    buffer_append_string(text, "{\"event\": ");
    text_append_json(text, tree->event);
    buffer_append_string(text, ", \"unit\": ");
    text_append_json(text, tree->unit);
    buffer_printf(text,
                  ", \"normalized\": %s, \"old_total\": ", diff->normalized ? "true" : "false");
    decimal_append(text, tree->old_total[0], tree->scale);
    buffer_append_string(text, ", \"new_total\": ");
    decimal_append(text, tree->total[0], tree->scale);
    buffer_append_string(text, ", \"functions\": ");
    report_functions_json(diff, limit, text);
    buffer_append_string(text, "}\n");
}

static struct short_text format_amount(const struct diff *diff, uint64_t weight)
{
    return diff->normalized ? format_share((double)weight, (double)diff->tree->total[0])
                            : tree_format_weight(diff->tree, weight);
}

static void append_row(const struct diff *diff, const struct diff_function *function, int width,
                       bool ascii, struct buffer *text)
{
    uint64_t old = function->old_self, new = function->new_self;
    struct short_text relative = {""};
    if (!function->old_total || !function->new_total)
        snprintf(relative.text, sizeof(relative.text), "%s", function->old_total ? "gone" : "new");
    else if (old)
        relative = format_change((double)new / (double)old);
    char change[sizeof(struct short_text) + 1];
    snprintf(change, sizeof(change), "%c%s", new < old ? '-' : '+',
             format_amount(diff, new < old ? old - new : new - old).text);
    cleanup_buffer struct buffer numbers = {0};
    buffer_printf(&numbers, "%*s %*s %*s %7s  ", width, format_amount(diff, old).text, width,
                  format_amount(diff, new).text, width + 1, change, relative.text);
    text_append_printable(text, buffer_string(&numbers));
    label_append(text, function_name(diff, function), NAME_WIDTH, ascii);
    buffer_append_byte(text, '\n');
}

/* Lists up to *LEFT of the changes that are significant, or of those that are not. */
static void append_table(const struct diff *diff, bool significant, bool ascii, size_t *left,
                         struct buffer *text)
{
    uint64_t larger = MAX(diff->tree->total[0], diff->tree->old_total[0]);
    int width = (int)MAX(strlen(format_amount(diff, larger).text), 8) + 1;
    size_t shown = 0, hidden = 0;
    for (size_t i = 0; i < diff->functions.count; i++) {
        const struct diff_function *function = &diff->functions.items[i];
        if (function->significant != significant || function->old_self == function->new_self)
            continue;
        if (!*left) {
            hidden++;
            continue;
        }
        if (!shown++)
            buffer_printf(text, "\n%s\n%*s %*s %*s %7s  function\n",
                          significant ? "Changes in each function's own code:"
                                      : "Within sampling noise:",
                          width, "old", width, "new", width + 1, "change", "");
        append_row(diff, function, width, ascii, text);
        --*left;
    }
    if (hidden)
        buffer_printf(text, "(%s more%s; -n lists them)\n", format_count(hidden).text,
                      significant ? "" : " within sampling noise");
    if (significant && !shown)
        buffer_append_string(text, "\nNo function changed by more than sampling noise.\n");
}

static void append_text(const struct diff *diff, size_t limit, bool ascii, struct buffer *text)
{
    const struct tree *tree = diff->tree;
    cleanup_buffer struct buffer heading = {0};
    buffer_printf(&heading, "%s: ", tree->event);
    if (diff->normalized) {
        buffer_append_string(&heading, "each function's share of its profile");
    } else {
        buffer_printf(&heading, "%s %s %s", tree_format_weight(tree, tree->old_total[0]).text,
                      ascii ? "->" : "→", tree_format_weight(tree, tree->total[0]).text);
        if (tree->old_total[0] && tree->old_total[0] != tree->total[0])
            buffer_printf(&heading, " (%s%s)",
                          format_change((double)tree->total[0] / (double)tree->old_total[0]).text,
                          diff->total_significant ? "" : ", within sampling noise");
    }
    text_append_printable(text, buffer_string(&heading));
    buffer_append_byte(text, '\n');
    append_table(diff, true, ascii, &limit, text);
    append_table(diff, false, ascii, &limit, text);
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
    if (inputs->old->differential || inputs->new->differential)
        return error_create(ERROR_USAGE, "%s has two columns, and is a diff already; name it alone",
                            inputs->paths[!inputs->old->differential]);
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
        viewer_is_possible())
        return viewer_run(&(struct viewer_options){.title = flags.export.picture.title,
                                                   .profile = inputs.new,
                                                   .old_profile = inputs.old,
                                                   .normalize = normalize,
                                                   .view = flags.export.view,
                                                   .ascii = flags.ascii,
                                                   .theme = flags.theme},
                          signal);
    cleanup_buffer struct buffer text = {0};
    if (json)
        append_json(diff, limit, &text);
    else
        append_text(diff, limit, flags.ascii, &text);
    return print_result(&text);
}

static int run(const struct invocation *invocation)
{
    int signal = 0, status = exit_status_of(show(invocation, &signal));
    return signal ? SIGNAL_STATUS + signal : status;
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
    .groups = {&options, &view_option_group, &picture_option_group, &viewer_option_group,
               &symbol_option_group},
    .run = run,
};
