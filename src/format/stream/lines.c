#include "format/stream/lines.h"

#include "base/input_limits.h"

#include <inttypes.h>

/* Small enough to stay in a core's cache between being read and being taken apart. */
enum { CHUNK_BYTES = 256 << 10, BYTES_TO_JUDGE = 4096 };

void line_reader_deinit(struct line_reader *reader)
{
    error_destroy(reader->error);
    buffer_deinit(&reader->chunk);
    buffer_deinit(&reader->carry);
}

/* Of a last line with no newline. Only perf's, with its module in brackets, is plainly whole. */
static bool may_be_cut(struct span line)
{
    return !span_empty(span_trim(line)) && !span_ends(line, ")") && !span_ends(line, "\r");
}

struct error *line_read_chunk(struct line_reader *reader, struct buffer *chunk, bool *too_long)
{
    struct input *input = reader->import->input;
    buffer_clear(chunk);
    buffer_append(chunk, reader->carry.data, reader->carry.length);
    buffer_clear(&reader->carry);
    for (;;) {
        size_t before = chunk->length;
        TRY(input_read(input, CHUNK_BYTES, chunk));
        struct span added = span_over(chunk->data + before, chunk->length - before);
        const char *first = span_find(added, '\n'), *last = span_find_last(added, '\n');
        *too_long = (size_t)((first ? first : added.end) - chunk->data) > LIMIT_LINE_BYTES;
        /* Where a compressed stream broke off, "main 12" may be what is left of "main 1234". */
        if (*too_long || (span_empty(added) && input_was_cut(input)))
            buffer_clear(chunk);
        if (span_empty(added))
            reader->may_be_cut |= may_be_cut(span_over(chunk->data, chunk->length));
        if (*too_long || span_empty(added))
            return buffer_check(chunk);
        if (last) {
            buffer_append(&reader->carry, last + 1, (size_t)(added.end - last - 1));
            chunk->length -= reader->carry.length;
            return error_first(buffer_check(chunk), buffer_check(&reader->carry));
        }
    }
}

static void report_skipped(struct line_reader *reader)
{
    if (reader->skipped == reader->skipped_reported)
        return;
    reader->skipped_reported = reader->skipped;
    char what[256];
    snprintf(what, sizeof(what), "skipped %s %s line %" PRIu64 ": %s",
             format_count(reader->skipped).text,
             reader->skipped == 1 ? "line that was not understood,"
                                  : "lines that were not understood; the first is",
             reader->first_skipped_number, reader->first_skipped);
    profile_set_problem(reader->import->profile, "skipped-lines", what, reader->expected);
}

struct error *line_checkpoint(struct line_reader *reader)
{
    report_skipped(reader);
    TRY(profile_check(reader->import->profile));
    return import_checkpoint(reader->import);
}

static struct error *next_chunk(struct line_reader *reader)
{
    bool too_long = false;
    TRY(line_checkpoint(reader));
    TRY(line_read_chunk(reader, &reader->chunk, &too_long));
    reader->rest = span_over(reader->chunk.data, reader->chunk.length);
    if (!span_empty(reader->rest))
        reader->unterminated = !span_ends(reader->rest, "\n");
    return too_long ? line_too_long(reader) : NULL;
}

bool line_next(struct line_reader *reader, struct span *line)
{
    if (span_empty(reader->rest) && !reader->error)
        reader->error = next_chunk(reader);
    if (span_empty(reader->rest) || reader->error)
        return false;
    reader->number++;
    *line = span_take_line(&reader->rest);
    return true;
}

void line_skip(struct line_reader *reader, struct span line)
{
    if (reader->unterminated)
        reader->import->profile->truncated = true;
    if (reader->skipped++)
        return;
    line = span_trim(line);
    size_t length = MIN(span_length(line), QUOTED_LINE_BYTES);
    while (length && length < span_length(line) && (line.start[length] & 0xc0) == 0x80)
        length--;
    reader->first_skipped_number = reader->number;
    snprintf(reader->first_skipped, sizeof(reader->first_skipped), "%.*s%s", (int)length,
             line.start, length < span_length(line) ? "..." : "");
}

struct error *line_too_long(const struct line_reader *reader)
{
    return error_create(ERROR_INPUT,
                        "line %" PRIu64 " is longer than the limit of %s; check that the file "
                        "has kept its line breaks",
                        reader->number + 1, format_bytes((double)LIMIT_LINE_BYTES).text);
}

struct error *line_too_deep(const struct line_reader *reader)
{
    return error_create(ERROR_INPUT,
                        "line %" PRIu64 ": a stack is deeper than the limit of %s frames; remove "
                        "that stack, or record fewer frames",
                        reader->number, format_count(LIMIT_STACK_DEPTH).text);
}

struct error *line_too_heavy(const struct line_reader *reader)
{
    return error_create(ERROR_INPUT,
                        "line %" PRIu64 ": the weight does not fit in 64 bits; write the weights "
                        "in a larger unit, or with fewer decimals",
                        reader->number);
}

static bool has_samples(const struct profile *profile)
{
    vector_for_each (event, &profile->events)
        if (event->count || event->expired)
            return true;
    return false;
}

struct error *line_reader_finish(struct line_reader *reader)
{
    if (reader->error)
        return TAKE(reader->error);
    report_skipped(reader);
    if (input_was_cut(reader->import->input))
        reader->import->profile->truncated = true;
    if (!reader->number && !reader->import->profile->truncated)
        return error_create(ERROR_INPUT,
                            "it is empty; check that the command which wrote it worked");
    if (reader->skipped && !reader->import->profile->truncated &&
        !has_samples(reader->import->profile))
        return error_create(ERROR_INPUT,
                            "it holds no stack, and line %" PRIu64 " was not understood: %s; %s",
                            reader->first_skipped_number, reader->first_skipped, reader->expected);
    if (reader->may_be_cut && !reader->import->profile->truncated)
        profile_set_problem(reader->import->profile, "last-line",
                            "the last line has no newline, so it may be cut short",
                            "if it is whole, end it with one");
    return profile_check(reader->import->profile);
}

bool head_is_text(const struct input_head *head)
{
    /* A name may hold a stray control byte; binary formats are full of them. */
    size_t judged = MIN(head->size, BYTES_TO_JUDGE), controls = 0;
    for (size_t i = 0; i < judged; i++)
        controls += (uint8_t)head->bytes[i] < '\t';
    return controls <= 2 + judged / 32;
}

struct span head_lines(const struct input_head *head)
{
    struct span text = span_over(head->bytes, head->size);
    const char *last = span_find_last(text, '\n');
    if (!head_is_text(head) || (!head->whole && !last))
        text.end = text.start;
    else if (!head->whole)
        text.end = last + 1;
    return text;
}
