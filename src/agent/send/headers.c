#include "agent/send/headers.h"

#include "format/stream/input.h"
#include "format/stream/span.h"

enum { LARGEST_FILE = 32 << 10, SHORTEST_SECRET = 4 };

static const char *fault_of_line(struct span line)
{
    static const char *const own[] = {"Content-Type", "Content-Length", "Content-Encoding",
                                      "Transfer-Encoding"};
    const char *colon = span_find(line, ':');
    if (!colon || colon == line.start)
        return "write each header as `Name: value`";
    for (const char *at = line.start; at < line.end; at++) {
        if (((unsigned char)*at < ' ' && *at != '\t') || *at == 0x7f)
            return "a header can't hold a control character";
        if (at < colon && !is_letter(*at) && !is_digit(*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return "write each header as `Name: value`, with no space or quote in the name";
    }
    size_t length = (size_t)(colon - line.start);
    for (size_t i = 0; i < ARRAY_SIZE(own); i++)
        if (strlen(own[i]) == length && strncasecmp(own[i], line.start, length) == 0)
            return "wick itself describes what it sends; remove this header";
    return colon + 1 == line.end ? "the header has no value" : NULL;
}

struct error *headers_read(struct headers *headers, const char *path)
{
    cleanup(input_destroy_pointer) struct input *input = NULL;
    const char *bytes;
    size_t size;
    TRY(input_open(path, NULL, &input));
    TRY(input_peek(input, LARGEST_FILE + 1, &bytes, &size));
    if (size > LARGEST_FILE)
        return error_create(ERROR_USAGE, "%s is past the limit of 32 KiB for headers", path);
    cleanup(headers_deinit) struct headers read = {.from_pipe = input_is_pipe(input) ||
                                                                string_equal(path, "-")};
    struct span text = span_over(bytes, size);
    for (size_t number = 1; !span_empty(text); number++) {
        struct span line = span_trim(span_take_line(&text));
        if (span_empty(line) || span_starts(line, "#"))
            continue;
        const char *fault = fault_of_line(line);
        if (fault)
            return error_create(ERROR_USAGE, "%s, line %zu: %s", path, number, fault);
        TRY_ALLOC(vector_push(&read.lines, NULL));
        TRY_ALLOC(*vector_last(&read.lines) = strndup(line.start, span_length(line)));
    }
    if (input_is_directory(input))
        return error_create(ERROR_USAGE, "%s is a folder, and no file of headers", path);
    /* A file that is being written again is empty for a moment. */
    if (!size && headers->lines.count)
        return NULL;
    struct headers earlier = *headers;
    *headers = read;
    read = earlier;
    return NULL;
}

void headers_deinit(struct headers *headers)
{
    vector_for_each (line, &headers->lines)
        free(*line);
    vector_deinit(&headers->lines);
}

/* The length of the longest word of a value that TEXT starts with, or 0. */
static size_t secret_at(const struct headers *headers, const char *text)
{
    static const char apart[] = " \t,;\"";
    size_t longest = 0;
    vector_for_each (line, &headers->lines) {
        for (const char *word = strchr(*line, ':') + 1; *(word += strspn(word, apart));) {
            size_t length = strcspn(word, apart), same = 0;
            while (same < length && word[same] == text[same])
                same++;
            /* A server may quote only the start of a long one. */
            if (same >= SHORTEST_SECRET && (same == length || same >= 3 * SHORTEST_SECRET))
                longest = MAX(longest, same);
            word += length;
        }
    }
    return longest;
}

void headers_redact(const struct headers *headers, const char *text, struct buffer *result)
{
    while (*text) {
        size_t length = secret_at(headers, text);
        if (length)
            buffer_append_string(result, "[hidden]");
        else
            buffer_append_byte(result, *text);
        text += MAX(length, 1);
    }
}
