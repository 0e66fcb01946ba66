#include "agent/protocol/messages.h"

#include "format/pprof/pprof_schema.h"

#include <zlib.h>

void messages_deinit(struct messages *messages)
{
    buffer_deinit(&messages->document);
    buffer_deinit(&messages->section);
    buffer_deinit(&messages->row);
    buffer_deinit(&messages->item);
}

void append_text(struct buffer *message, unsigned field, const char *text)
{
    protobuf_append_bytes(message, field, text, strlen(text));
}

void append_value_type(struct messages *messages, struct buffer *message, unsigned field,
                       const char *type, const char *unit)
{
    protobuf_append_number(&messages->item, PPROF_TYPE_NAME, part_string(messages->part, type));
    protobuf_append_number(&messages->item, PPROF_TYPE_UNIT, part_string(messages->part, unit));
    protobuf_append_message(message, field, &messages->item);
}

void append_lines(struct messages *messages, unsigned field, const struct location *location)
{
    const struct part *part = messages->part;
    for (size_t i = location->frame_count; i--;) {
        const struct frame *frame = &part->tables->frames.items[location->first_frame + i];
        protobuf_append_number(&messages->item, PPROF_LINE_FUNCTION, part_function_of(part, frame));
        protobuf_append_number(&messages->item, PPROF_LINE_NUMBER, frame->line);
        protobuf_append_message(&messages->row, field, &messages->item);
    }
}

void append_strings(const struct part *part, struct buffer *message, unsigned field)
{
    for (uint32_t id = 0; id < string_table_count(&part->tables->strings); id++)
        append_text(message, field, profile_string(part->tables, id));
}

struct error *append_gzip(const struct buffer *plain, struct buffer *compressed)
{
    enum { GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8 };
    z_stream gzip = {.next_in = (Bytef *)plain->data, .avail_in = (uInt)plain->length};
    TRY(buffer_check(plain));
    TRY_ALLOC(deflateInit2(&gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                           Z_DEFAULT_STRATEGY) == Z_OK);
    gzip.avail_out = (uInt)deflateBound(&gzip, plain->length);
    if (buffer_reserve(compressed, gzip.avail_out)) {
        gzip.next_out = (Bytef *)compressed->data + compressed->length;
        deflate(&gzip, Z_FINISH);
        compressed->length += gzip.total_out;
    }
    deflateEnd(&gzip);
    return buffer_check(compressed);
}
