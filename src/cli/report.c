#include "cli/report.h"

#include "base/text.h"
#include "cli/record/summary.h"
#include "cli/view_flags.h"
#include "query/table/functions.h"
#include "query/table/waiting.h"
#include "render/file_list.h"
#include "render/label.h"
#include "render/lock_table.h"

enum { DEFAULT_ROWS = 20, HOT_PATHS = 5, DEFAULT_DEPTH = 12, NAME_WIDTH = 100 };

static void append_json(const struct tree *tree, const function_rows *rows, const char *summary,
                        const struct report_style *style, struct buffer *text)
{
    text_append_member(text, "{", "event", tree->event);
    if (style->rows_given)
        text_append_member(text, ", ", "by", row_kind_name(style->rows));
    text_append_member(text, ", ", "unit", tree->unit);
    buffer_append_string(text, ", \"total\": ");
    decimal_append(text, tree->total[0], tree->scale);
    buffer_append_string(text, ", \"samples\": ");
    buffer_append_decimal(text, tree->samples);
    if (tree->at_peak)
        append_json_peak(text, tree->total[0], tree->peak_time);
    if (*summary)
        text_append_member(text, ", ", "summary", summary);
    buffer_printf(text, ", \"%s\": [", style->rows_given ? "rows" : "functions");
    vector_for_each (row, rows) {
        const struct function *function = &tree->functions.items[row->function];
        text_append_member(text, row == rows->items ? "\n  {" : ",\n  {", "name", function->name);
        if (style->rows == ROWS_FUNCTION || style->rows == ROWS_LINE)
            text_append_member(text, ", ", "module", function->module);
        if (style->rows == ROWS_LINE && function->line && *function->file)
            text_append_member(text, ", ", "file", function->file);
        if (style->rows == ROWS_LINE && function->line)
            buffer_printf(text, ", \"line\": %u", function->line);
        buffer_append_string(text, ", \"self\": ");
        decimal_append(text, row->self, tree->scale);
        buffer_append_string(text, ", \"total\": ");
        decimal_append(text, row->total, tree->scale);
        buffer_append_byte(text, '}');
    }
    buffer_append_byte(text, ']');
}

static struct short_text share_of_all(const struct tree *tree, uint64_t weight)
{
    return format_share((double)weight, (double)tree->total[0]);
}

static void append_rows(const struct tree *tree, const function_rows *rows, enum row_kind kind,
                        struct buffer *text)
{
    int width = (int)strlen(tree_format_weight(tree, tree->total[0]).text) + 1;
    buffer_printf(text, "\n%7s %*s %7s  %s\n", "self", width, "", "total", row_kind_name(kind));
    vector_for_each (row, rows) {
        const struct function *function = &tree->functions.items[row->function];
        buffer_printf(text, "%7s %*s %7s  ", share_of_all(tree, row->self).text, width,
                      tree_format_weight(tree, row->self).text,
                      share_of_all(tree, row->total).text);
        if (kind == ROWS_LINE && function->line)
            text_append_printable(text, function->name);
        else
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
static void append_path(const struct tree *tree, uint32_t node, size_t depth, struct buffer *text)
{
    const struct node *nodes = tree->nodes.items;
    buffer_printf(text, "%7s  ", share_of_all(tree, tree->self[node]).text);
    for (size_t lines = 0; node && lines < depth; lines++) {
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

static void append_hot_paths(const struct tree *tree, size_t depth, struct buffer *text)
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
        append_path(tree, hottest[i], depth, text);
}

static void append_heading(const struct view *view, const char *summary, struct buffer *text)
{
    const struct tree *tree = view->tree;
    text_append_printable(text, tree->event);
    buffer_append_string(text, ": ");
    text_append_printable(text, tree_format_weight(tree, tree->total[0]).text);
    if (tree->at_peak)
        append_peak_time(text, tree->peak_time);
    else if (!string_equal(tree->unit, UNIT_SAMPLES) && !(view->event->flags & EVENT_AGGREGATED))
        buffer_printf(text, " in %s", format_weight((double)tree->samples, UNIT_SAMPLES, 0).text);
    if (tree->at_peak ? tree->total[0] != event_amount(view->event)
                      : tree->samples < view->event->count)
        buffer_append_string(text, ", after filtering");
    buffer_append_byte(text, '\n');
    if (*summary) {
        text_append_printable(text, summary);
        buffer_append_byte(text, '\n');
    }
}

/* Those that only some events have. */
static struct error *append_tables(const struct view *view, const struct view_options *options,
                                   size_t limit, bool json, struct buffer *text)
{
    if (options->group == GROUP_FILE)
        TRY(append_file_list(view, limit, json, text));
    return append_lock_table(view, limit, json, text);
}

struct error *print_report(const struct profile *profile, const struct view_options *options,
                           const struct report_style *style)
{
    cleanup(view_destroy_pointer) struct view *view = NULL, *other = NULL;
    cleanup_vector function_rows rows = {0};
    cleanup_buffer struct buffer text = {0}, summary = {0};
    TRY(view_create_for_rows(profile, options, ROWS_FUNCTION, &view));
    if (style->rows != ROWS_FUNCTION && view->event->count) {
        const char *lacking = rows_lack(profile, style->rows);
        if (lacking)
            return error_create(ERROR_INPUT,
                                "this profile (%s) has no %s, so --by %s can't apply; leave it out",
                                profile->format, lacking, row_kind_name(style->rows));
        TRY(view_create_for_rows(profile, options, style->rows, &other));
    }
    const struct tree *table = (other ?: view)->tree;
    TRY(tree_function_rows(table, &rows));
    TRY(describe_view_waiting(view, &summary));
    say_event_choice(profile, options->event);
    size_t limit = style->limit ? style->limit : style->json ? SIZE_MAX : DEFAULT_ROWS;
    rows.count = MIN(rows.count, limit);
    if (style->json) {
        append_json(table, &rows, buffer_string(&summary), style, &text);
        TRY(append_tables(view, options, limit, true, &text));
        buffer_append_string(&text, "}\n");
    } else {
        append_heading(view, buffer_string(&summary), &text);
        TRY(append_tables(view, options, limit, false, &text));
        if (rows.count) {
            append_rows(table, &rows, style->rows, &text);
            append_hot_paths(view->tree, style->depth ?: DEFAULT_DEPTH, &text);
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
    uint64_t limit = 0, depth = 0;
    TRY(option_unsigned(invocation, "limit", 1, UINT32_MAX, &limit));
    TRY(option_unsigned(invocation, "depth", 1, UINT32_MAX, &depth));
    int by = option_choice(invocation, "by");
    struct report_style style = {option_given(invocation, "json"), limit, depth,
                                 (enum row_kind)MAX(by, 0), by >= 0};
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(load_inputs(&flags, invocation->operands.items, invocation->operands.count, &profile));
    return print_report(profile, &flags.export.view, &style);
}

static int run(const struct invocation *invocation)
{
    return exit_status_of(report(invocation));
}

static const struct option_group options = {
    "Output",
    (const struct option_row[]){
        {"json", 0, NULL, "print one JSON object, with every row"},
        {"by", 0, "ROWS", "the table's rows (default: function)",
         "function|module|process|thread|line"},
        {"limit", 'n', "N", "list N rows (default: 20)"},
        {"depth", 0, "N", "print N frames of each path (default: 12)"},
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
            {"wick report profile.wick --by module", "Which programs and libraries took the time."},
            {"wick report profile.wick --json", "Every function, for a script."},
        },
    .groups = {&options, &view_option_group, &side_option_group, &input_option_group,
               &symbol_option_group},
    .run = run,
};
