#include "render/file_list.h"

#include "base/text.h"
#include "query/table/files.h"
#include "render/label.h"

static void append_json(const struct tree *tree, const file_rows *rows, struct buffer *text)
{
    buffer_append_string(text, ", \"files\": [");
    vector_for_each (row, rows) {
        text_append_member(text, row == rows->items ? "\n  {" : ",\n  {", "name", row->name);
        buffer_append_string(text, ", \"total\": ");
        decimal_append(text, row->total, tree->scale);
        for (size_t i = 0; i < FILE_OPERATION_COUNT; i++) {
            buffer_printf(text, ", \"%s\": ", file_operations[i]);
            decimal_append(text, row->by_operation[i], tree->scale);
        }
        buffer_append_byte(text, '}');
    }
    buffer_append_byte(text, ']');
}

/* Padded by columns, since a duration may hold a µ. */
static void append_cell(struct buffer *text, const char *cell, size_t width)
{
    buffer_printf(text, "%*s", (int)(width - MIN(width - 1, label_width(cell))), "");
    text_append_printable(text, cell);
}

/* An operation that no row has gets no column. */
static void append_table(const struct tree *tree, const file_rows *rows, struct buffer *text)
{
    enum { SHARE_WIDTH = 7, NARROWEST = 10 };
    size_t width = MAX(NARROWEST, label_width(tree_format_weight(tree, tree->total[0]).text) + 2);
    bool shown[FILE_OPERATION_COUNT] = {0};
    buffer_printf(text, "\n%*s", SHARE_WIDTH, "total");
    for (size_t i = 0; i < FILE_OPERATION_COUNT; i++) {
        vector_for_each (row, rows)
            shown[i] |= row->by_operation[i] != 0;
        if (shown[i])
            append_cell(text, file_operations[i], width);
    }
    buffer_append_string(text, "  file\n");
    vector_for_each (row, rows) {
        buffer_printf(text, "%*s", SHARE_WIDTH,
                      format_share((double)row->total, (double)tree->total[0]).text);
        for (size_t i = 0; i < FILE_OPERATION_COUNT; i++) {
            struct short_text weight = tree_format_weight(tree, row->by_operation[i]);
            if (shown[i])
                append_cell(text, row->by_operation[i] ? weight.text : "-", width);
        }
        buffer_append_string(text, "  ");
        text_append_printable(text, row->name);
        buffer_append_byte(text, '\n');
    }
}

struct error *append_file_list(const struct view *view, size_t limit, bool json,
                               struct buffer *text)
{
    cleanup_vector file_rows rows = {0};
    TRY(view_file_rows(view, &rows));
    size_t left_out = rows.count - MIN(rows.count, limit);
    rows.count -= left_out;
    if (json)
        append_json(view->tree, &rows, text);
    else if (rows.count)
        append_table(view->tree, &rows, text);
    if (left_out && !json)
        buffer_printf(text, "%9s(%s more)\n", "", format_count(left_out).text);
    return NULL;
}
