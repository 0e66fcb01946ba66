#include "render/lock_table.h"

#include "base/text.h"
#include "query/table/locks.h"
#include "render/label.h"

#include <inttypes.h>

enum { NAME_WIDTH = 60 };

static void append_json(const lock_rows *rows, struct buffer *text)
{
    buffer_append_string(text, ", \"locks\": [");
    vector_for_each (row, rows) {
        text_append_member(text, row == rows->items ? "\n  {" : ",\n  {", "name", row->name);
        buffer_printf(text, ", \"total\": %" PRIu64, row->total);
        if (row->count)
            buffer_printf(text, ", \"count\": %" PRIu64 ", \"longest\": %" PRIu64, row->count,
                          row->longest);
        if (row->releaser) {
            text_append_member(text, ", ", "released_by", row->releaser);
            buffer_printf(text, ", \"released\": %" PRIu64, row->released);
        }
        buffer_append_byte(text, '}');
    }
    buffer_append_byte(text, ']');
}

/* Padded by characters, since a duration may hold a µ. */
static void append_cell(struct buffer *text, const char *cell)
{
    int width = 10;
    for (const char *at = cell; *at; at++)
        width += (*at & 0xc0) == 0x80;
    buffer_printf(text, "%*s", width, cell);
}

static void append_table(const lock_rows *rows, size_t left_out, struct buffer *text)
{
    buffer_printf(text, "\n%10s%10s%10s  %s\n", "waited", "waits", "longest", "lock");
    vector_for_each (row, rows) {
        append_cell(text, format_duration((double)row->total).text);
        append_cell(text, row->count ? format_count(row->count).text : "?");
        append_cell(text, row->count ? format_duration((double)row->longest).text : "?");
        buffer_append_string(text, "  ");
        label_append(text, row->name, NAME_WIDTH, false);
        if (row->releaser) {
            buffer_append_string(text, ", released by ");
            label_append(text, row->releaser, NAME_WIDTH, false);
            buffer_printf(text, " (%s)",
                          format_share((double)row->released, (double)row->total).text);
        }
        buffer_append_byte(text, '\n');
    }
    if (left_out)
        buffer_printf(text, "%32s(%s more)\n", "", format_count(left_out).text);
}

struct error *append_lock_table(const struct view *view, size_t limit, bool json,
                                struct buffer *text)
{
    cleanup_vector lock_rows rows = {0};
    if (!view_has_locks(view))
        return NULL;
    TRY(view_lock_rows(view, &rows));
    size_t left_out = rows.count - MIN(rows.count, limit);
    rows.count -= left_out;
    if (json)
        append_json(&rows, text);
    else if (rows.count)
        append_table(&rows, left_out, text);
    return NULL;
}
