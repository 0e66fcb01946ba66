#include "cli/report.h"

#include "base/text.h"
#include "cli/view_flags.h"
#include "query/table/functions.h"
#include "query/table/waiting.h"
#include "render/label.h"

enum { DEFAULT_FUNCTIONS = 20, HOT_PATHS = 5, PATH_FRAMES = 12, NAME_WIDTH = 100 };

static void append_json(const struct tree *tree, const function_rows *rows, const char *summary,
                        struct buffer *text)
{
    text_append_member(text, "{", "event", tree->event);
    text_append_member(text, ", ", "unit", tree->unit);
    buffer_append_string(text, ", \"total\": ");
    decimal_append(text, tree->total[0], tree->scale);
    buffer_append_string(text, ", \"samples\": ");
    buffer_append_decimal(text, tree->samples);
    if (*summary)
        text_append_member(text, ", ", "summary", summary);
    buffer_append_string(text, ", \"functions\": [");
    vector_for_each (row, rows) {
        const struct function *function = &tree->functions.items[row->function];
        text_append_member(text, row == rows->items ? "\n  {" : ",\n  {", "name", function->name);
        text_append_member(text, ", ", "module", function->module);
        buffer_append_string(text, ", \"self\": ");
        decimal_append(text, row->self, tree->scale);
        buffer_append_string(text, ", \"total\": ");
        decimal_append(text, row->total, tree->scale);
        buffer_append_byte(text, '}');
    }
    buffer_append_string(text, "]}\n");
}

static struct short_text share_of_all(const struct tree *tree, uint64_t weight)
{
    return format_share((double)weight, (double)tree->total[0]);
}

static void append_functions(const struct tree *tree, const function_rows *rows,
                             struct buffer *text)
{
    int width = (int)strlen(tree_format_weight(tree, tree->total[0]).text) + 1;
    buffer_printf(text, "\n%7s %*s %7s  function\n", "self", width, "", "total");
    vector_for_each (row, rows) {
        const struct function *function = &tree->functions.items[row->function];
        buffer_printf(text, "%7s %*s %7s  ", share_of_all(tree, row->self).text, width,
                      tree_format_weight(tree, row->self).text,
                      share_of_all(tree, row->total).text);
        label_append(text, function->name, NAME_WIDTH, false);
        bool named_by_module =
            function->flags & FRAME_UNNAMED && strstr(function->name, function->module);
        if (*function->module && !named_by_module) {
            buffer_append_string(text, "  (");
            text_append_printable(text, function->module);
            buffer_append_byte(text, ')');
        }
        buffer_append_byte(text, '\n');
    }
}

/* From the node up, as a debugger prints a stack, with a run of one function on one line. */
static void append_path(const struct tree *tree, uint32_t node, struct buffer *text)
{
    const struct node *nodes = tree->nodes.items;
    buffer_printf(text, "%7s  ", share_of_all(tree, tree->self[node]).text);
    for (size_t lines = 0; node && lines < PATH_FRAMES; lines++) {
        uint32_t function = nodes[node].function;
        size_t repeats = 0;
        for (; node && nodes[node].function == function; node = nodes[node].parent)
            repeats++;
        buffer_printf(text, "%*s", lines ? 11 : 0, "");
        label_append(text, tree->functions.items[function].name, NAME_WIDTH, false);
        if (repeats > 1)
            buffer_printf(text, " (%zu times)", repeats);
        buffer_append_byte(text, '\n');
    }
    if (node)
        buffer_printf(text, "%11s(%u more)\n", "", nodes[node].depth);
}

static void append_hot_paths(const struct tree *tree, struct buffer *text)
{
    uint32_t hottest[HOT_PATHS + 1] = {0};
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        size_t rank = HOT_PATHS;
        for (; rank && tree->self[node] > tree->self[hottest[rank - 1]]; rank--)
            hottest[rank] = hottest[rank - 1];
        hottest[rank] = node;
    }
    buffer_append_string(text, "\nHottest paths, each from its leaf to its callers:\n");
    for (size_t i = 0; i < HOT_PATHS && hottest[i]; i++)
        append_path(tree, hottest[i], text);
}

static void append_heading(const struct view *view, const char *summary, struct buffer *text)
{
    const struct tree *tree = view->tree;
    text_append_printable(text, tree->event);
    buffer_append_string(text, ": ");
    text_append_printable(text, tree_format_weight(tree, tree->total[0]).text);
    if (!string_equal(tree->unit, UNIT_SAMPLES) && !(view->event->flags & EVENT_AGGREGATED))
        buffer_printf(text, " in %s", format_weight((double)tree->samples, UNIT_SAMPLES, 0).text);
    if (tree->samples < view->event->count)
        buffer_append_string(text, ", after filtering");
    buffer_append_byte(text, '\n');
    if (*summary) {
        text_append_printable(text, summary);
        buffer_append_byte(text, '\n');
    }
}

struct error *print_report(const struct profile *profile, const struct view_options *options,
                           const struct report_style *style)
{
    /* A report reads from the leaves already. */
    struct view_options forward = *options;
    forward.reverse = false;
    cleanup(view_destroy_pointer) struct view *view = NULL;
    cleanup_vector function_rows rows = {0};
    cleanup_buffer struct buffer text = {0}, summary = {0};
    TRY(view_create(profile, &forward, &view));
    TRY(tree_function_rows(view->tree, &rows));
    TRY(describe_view_waiting(view, &summary));
    say_event_choice(profile, options->event);
    size_t limit = style->limit ? style->limit : style->json ? SIZE_MAX : DEFAULT_FUNCTIONS;
    rows.count = MIN(rows.count, limit);
    if (style->json) {
        append_json(view->tree, &rows, buffer_string(&summary), &text);
    } else {
        append_heading(view, buffer_string(&summary), &text);
        if (rows.count) {
            append_functions(view->tree, &rows, &text);
            append_hot_paths(view->tree, &text);
        }
    }
    return print_result(&text);
}

static struct error *report(const struct invocation *invocation)
{
    cleanup_console struct console console;
    cleanup_view_flags struct view_flags flags = {0};
    console_init(&console);
    TRY(view_flags_init(&flags, invocation, &console));
    uint64_t limit = 0;
    TRY(option_unsigned(invocation, "limit", 1, UINT32_MAX, &limit));
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(load_inputs(&flags, invocation->operands.items, invocation->operands.count, &profile));
    return print_report(profile, &flags.export.view,
                        &(struct report_style){option_given(invocation, "json"), limit});
}

static int run(const struct invocation *invocation)
{
    return exit_status_of(report(invocation));
}

static const struct option_group options = {
    "Output",
    (const struct option_row[]){
        {"json", 0, NULL, "print one JSON object, with every function"},
        {"limit", 'n', "N", "list N functions (default: 20)"},
        {0},
    },
};

const struct command report_command = {
    .name = "report",
    .operands = "FILE",
    .summary = "Print the hottest functions and paths.",
    .description =
        "Prints the hottest functions and paths of a profile of any format. Self is what "
        "a function spent in its own code; total includes what it called.",
    .examples =
        {
            {"wick report profile.wick", "The 20 hottest functions, and the 5 hottest paths."},
            {"wick report perf.data --focus parse -n 50", "Only what runs in or below parse."},
            {"wick report profile.wick --json", "Every function, for a script."},
        },
    .groups = {&options, &view_option_group, &input_option_group, &symbol_option_group},
    .run = run,
};
