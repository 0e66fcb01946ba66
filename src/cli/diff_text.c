#include "cli/diff_text.h"

#include "base/search/ranking.h"
#include "base/text.h"
#include "bench/report/report.h"
#include "bench/report/words.h"
#include "render/label.h"

enum { NAME_WIDTH = 100 };

/* What a grouping's roots are called if they get a table, or NULL. */
static const char *listed_roots(const struct diff *diff, enum grouping group)
{
    return diff->tree->reversed  ? NULL
           : group == GROUP_FILE ? "file"
           : group == GROUP_LOCK ? "lock"
                                 : NULL;
}

/* The largest change first. */
static void rank_roots(const struct tree *tree, ranking *roots, struct buffer *text)
{
    const struct node *nodes = tree->nodes.items;
    for (uint32_t node = nodes[0].first_child; node; node = nodes[node].next_sibling) {
        uint64_t old = tree->old_total[node], new = tree->total[node];
        if (old || new)
            text->failed |=
                !vector_push(roots, (struct keyed){~(MAX(old, new) - MIN(old, new)), node});
    }
    text->failed |= !ranking_sort(roots);
}

static void append_roots_json(const struct tree *tree, const char *noun, size_t limit,
                              struct buffer *text)
{
    cleanup_vector ranking roots = {0};
    rank_roots(tree, &roots, text);
    buffer_printf(text, ", \"%ss\": [", noun);
    for (size_t i = 0; i < MIN(roots.count, limit); i++) {
        uint32_t node = roots.items[i].item;
        text_append_member(text, i ? ",\n  {" : "\n  {", "name", tree_function(tree, node)->name);
        buffer_append_string(text, ", \"old_total\": ");
        decimal_append(text, tree->old_total[node], tree->scale);
        buffer_append_string(text, ", \"new_total\": ");
        decimal_append(text, tree->total[node], tree->scale);
        buffer_printf(text, ", \"significant\": %s}",
                      tree->nodes.items[node].flags & NODE_SIGNIFICANT ? "true" : "false");
    }
    buffer_append_byte(text, ']');
}

void append_diff_json(const struct diff *diff, enum grouping group, size_t limit,
                      struct buffer *text)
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
    if (listed_roots(diff, group))
        append_roots_json(tree, listed_roots(diff, group), limit, text);
    buffer_append_string(text, "}\n");
}

static struct short_text format_amount(const struct diff *diff, uint64_t weight)
{
    return diff->normalized ? format_share((double)weight, (double)diff->tree->total[0])
                            : tree_format_weight(diff->tree, weight);
}

static int column_width(const struct diff *diff)
{
    uint64_t larger = MAX(diff->tree->total[0], diff->tree->old_total[0]);
    return (int)MAX(strlen(format_amount(diff, larger).text), 8) + 1;
}

static void append_columns(const struct diff *diff, const char *title, const char *noun,
                           struct buffer *text)
{
    int width = column_width(diff);
    buffer_printf(text, "\n%s\n%*s %*s %*s %7s  %s\n", title, width, "old", width, "new", width + 1,
                  "change", "", noun);
}

static void append_numbers(const struct diff *diff, const struct diff_function *function,
                           struct buffer *text)
{
    uint64_t old = function->old_self, new = function->new_self;
    int width = column_width(diff);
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
}

static void append_roots(const struct diff *diff, const char *noun, size_t limit, bool ascii,
                         struct buffer *text)
{
    const struct tree *tree = diff->tree;
    cleanup_vector ranking roots = {0};
    rank_roots(tree, &roots, text);
    for (size_t i = 0; i < MIN(roots.count, limit); i++) {
        uint32_t node = roots.items[i].item;
        uint64_t old = tree->old_total[node], new = tree->total[node];
        if (old == new)
            break;
        if (!i)
            append_columns(diff, "The largest changes:", noun, text);
        append_numbers(diff, &(struct diff_function){0, old, new, old, new}, text);
        label_append(text, tree_function(tree, node)->name, NAME_WIDTH, ascii);
        bool significant = tree->nodes.items[node].flags & NODE_SIGNIFICANT;
        buffer_append_string(text, significant ? "\n" : "  (within sampling noise)\n");
    }
}

/* Lists up to *LEFT of the changes that are significant, or of those that are not. */
static void append_table(const struct diff *diff, bool significant, bool ascii, size_t *left,
                         struct buffer *text)
{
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
            append_columns(diff,
                           significant ? "Changes in each function's own code:"
                                       : "Within sampling noise:",
                           "function", text);
        append_numbers(diff, function, text);
        label_append(text, function_name(diff, function), NAME_WIDTH, ascii);
        buffer_append_byte(text, '\n');
        --*left;
    }
    if (hidden)
        buffer_printf(text, "(%s more%s; -n lists them)\n", format_count(hidden).text,
                      significant ? "" : " within sampling noise");
    if (significant && !shown)
        buffer_append_string(text, "\nNo function changed by more than sampling noise.\n");
}

void append_diff_text(const struct diff *diff, enum grouping group, size_t limit, bool ascii,
                      struct buffer *text)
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
    if (listed_roots(diff, group))
        append_roots(diff, listed_roots(diff, group), limit, ascii, text);
    append_table(diff, true, ascii, &limit, text);
    append_table(diff, false, ascii, &limit, text);
}
