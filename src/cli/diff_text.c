#include "cli/diff_text.h"

#include "base/text.h"
#include "bench/report/report.h"
#include "bench/report/words.h"
#include "render/label.h"

enum { NAME_WIDTH = 100 };

void append_diff_json(const struct diff *diff, size_t limit, struct buffer *text)
{
    const struct tree *tree = diff->tree;
    text_append_member(text, "{", "event", tree->event);
    text_append_member(text, ", ", "unit", tree->unit);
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

void append_diff_text(const struct diff *diff, size_t limit, bool ascii, struct buffer *text)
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
