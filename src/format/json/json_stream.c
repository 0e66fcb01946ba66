#include "format/json/json_stream.h"

#include "base/input_limits.h"

/* Drops what was read, and at least doubles the rest, so that a long value is scanned few times. */
static void read_more(struct json_stream *stream)
{
    struct json_reader *json = &stream->json;
    size_t wanted = 2 * span_length(stream->rest) + 1, size;
    const char *bytes;
    if (wanted > 2 * LIMIT_DOCUMENT_BYTES) {
        json_fail(json, stream->rest, "one value is longer than the limit of %s",
                  format_bytes(LIMIT_DOCUMENT_BYTES).text);
        return;
    }
    wanted = MIN(wanted, LIMIT_DOCUMENT_BYTES + 1);
    struct span used = {json->document.start, stream->rest.start};
    json->origin = json_position_after(json->origin, used);
    input_consume(stream->input, span_length(used));
    json->error = input_peek(stream->input, wanted, &bytes, &size);
    stream->ended = json->error || size < wanted;
    stream->rest = json->document = json->error ? span_of("") : span_over(bytes, size);
}

char json_stream_peek(struct json_stream *stream)
{
    while (!stream->json.error) {
        stream->rest.start = json_skip_space(stream->rest.start, stream->rest.end);
        if (!span_empty(stream->rest))
            return *stream->rest.start;
        if (stream->ended)
            break;
        read_more(stream);
    }
    return 0;
}

bool json_stream_take(struct json_stream *stream, char byte)
{
    bool found = json_stream_peek(stream) == byte;
    if (found)
        stream->rest.start++;
    return found;
}

bool json_stream_value(struct json_stream *stream, struct span *value)
{
    for (json_stream_peek(stream); !stream->json.error; read_more(stream)) {
        const char *end = json_value_end(&stream->json, stream->rest);
        /* A number that reaches the end of the bytes at hand may go on. */
        if (end && (end < stream->rest.end || strchr("]}\"", end[-1]))) {
            *value = (struct span){stream->rest.start, end};
            stream->rest.start = end;
            return true;
        }
        if (stream->ended || stream->json.error)
            break;
    }
    stream->cut = !stream->json.error;
    return false;
}
