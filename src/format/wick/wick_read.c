/* Takes the longest valid prefix of a .wick stream. */
#include "base/input_limits.h"
#include "format/import.h"
#include "format/wick/wick_blocks.h"
#include "model/provisional.h"

#include <inttypes.h>
#include <zstd.h>

enum outcome { BLOCK_APPLIED, STREAM_ENDED, STREAM_CUT, STREAM_DAMAGED };

struct reader {
    struct input *input;
    struct wick_decoder decoder;
    ZSTD_DCtx *decompressor;
    struct buffer payload;
    uint64_t sequence, expanded;
};

static void reader_deinit(struct reader *reader)
{
    wick_decoder_deinit(&reader->decoder);
    ZSTD_freeDCtx(reader->decompressor);
    buffer_deinit(&reader->payload);
}

static enum confidence detect(const struct input_head *head)
{
    size_t length = MIN(head->size, WICK_MAGIC_SIZE);
    bool enough = length == WICK_MAGIC_SIZE || (head->whole && length > 1);
    return enough && !memcmp(head->bytes, WICK_FILE_MAGIC, length) ? CONFIDENCE_CERTAIN
                                                                   : CONFIDENCE_NONE;
}

static struct error *peek_cursor(struct input *input, size_t wanted, struct cursor *cursor)
{
    const char *bytes;
    size_t size;
    TRY(input_peek(input, wanted, &bytes, &size));
    *cursor = cursor_over(bytes, size);
    return NULL;
}

static struct error *read_header(struct input *input)
{
    struct cursor cursor;
    TRY(peek_cursor(input, WICK_HEADER_SIZE, &cursor));
    cursor_skip(&cursor, WICK_MAGIC_SIZE);
    uint32_t version = cursor_u32(&cursor), complement = cursor_u32(&cursor);
    if (cursor.failed || version != ~complement || !version)
        return error_create(ERROR_INPUT, "its .wick header is %s; copy it again",
                            cursor.failed ? "cut short" : "damaged");
    if (version > WICK_FILE_VERSION)
        return error_create(ERROR_INPUT,
                            "it is in version %u of the .wick format, and this wick reads up to "
                            "version %d; use a newer wick",
                            version, WICK_FILE_VERSION);
    input_consume(input, WICK_HEADER_SIZE);
    return NULL;
}

static struct error *count_expansion(struct reader *reader, size_t size)
{
    reader->expanded += size;
    if (!expands_past_limit(input_offset(reader->input), reader->expanded))
        return NULL;
    return error_create(ERROR_INPUT, "its blocks expand more than the limit of %u times",
                        LIMIT_EXPANSION);
}

static struct error *read_block(struct reader *reader, enum outcome *outcome)
{
    struct cursor cursor;
    TRY(peek_cursor(reader->input, WICK_BLOCK_HEADER_SIZE, &cursor));
    uint32_t type = cursor_u32(&cursor), stored_size = cursor_u32(&cursor);
    uint32_t size = cursor_u32(&cursor);
    uint64_t checksum = cursor_u64(&cursor);
    *outcome = cursor.failed ? STREAM_CUT : STREAM_DAMAGED;
    if (cursor.failed || size > WICK_LARGEST_BLOCK || stored_size > ZSTD_compressBound(size))
        return NULL;

    TRY(peek_cursor(reader->input, WICK_BLOCK_HEADER_SIZE + (size_t)stored_size, &cursor));
    const uint8_t *header = cursor_bytes(&cursor, WICK_BLOCK_HEADER_SIZE);
    const uint8_t *stored = cursor_bytes(&cursor, stored_size);
    if (!header || !stored) {
        *outcome = STREAM_CUT;
        return NULL;
    }
    if (checksum != wick_block_checksum(reader->sequence++, header, stored, stored_size))
        return NULL;
    TRY(count_expansion(reader, size));
    TRY_ALLOC(buffer_reserve(&reader->payload, size));
    if (ZSTD_decompressDCtx(reader->decompressor, reader->payload.data, size, stored,
                            stored_size) != size)
        return NULL;
    TRY(wick_decoder_apply(&reader->decoder, type, reader->payload.data, size));
    if (reader->decoder.cursor.failed)
        return NULL;
    input_consume(reader->input, cursor.position);
    *outcome = type == BLOCK_END ? STREAM_ENDED : BLOCK_APPLIED;
    return NULL;
}

/* A cut can part samples from the State that follows them; the one before is of a shorter time. */
static void extend_to_last_sample(struct profile *profile)
{
    uint64_t stated_end = profile->end_time;
    vector_for_each (event, &profile->events)
        for (size_t i = 0; profile->start_time && i < event->count; i++)
            profile->end_time = MAX(profile->end_time, event->times[i]);
    vector_for_each (event, &profile->events)
        if (profile->end_time > stated_end)
            event->cpu_time = event->sampled_time = 0;
}

static struct error *note_ending(struct import *import, enum outcome outcome)
{
    cleanup_buffer struct buffer what = {0};
    uint64_t offset = input_offset(import->input);
    import->profile->truncated |= outcome != STREAM_ENDED;
    if (outcome == STREAM_DAMAGED) {
        buffer_printf(&what, "the block at byte %" PRIu64 " is damaged", offset);
        profile_set_problem(import->profile, "damaged", buffer_string(&what),
                            "copy the file again");
    }
    if (outcome != STREAM_ENDED)
        return NULL;
    struct cursor rest;
    TRY(peek_cursor(import->input, 1, &rest));
    if (rest.size) {
        buffer_printf(&what,
                      "more follows the recording's end at byte %" PRIu64 ", and was not read",
                      offset);
        profile_set_problem(import->profile, "trailing", buffer_string(&what),
                            "to merge recordings, name each file rather than join them");
    }
    return NULL;
}

static struct error *read_stream(struct import *import)
{
    TRY(read_header(import->input));
    cleanup(reader_deinit) struct reader reader = {import->input};
    TRY(wick_decoder_init(&reader.decoder, import->profile));
    TRY_ALLOC(reader.decompressor = ZSTD_createDCtx());
    enum outcome outcome = BLOCK_APPLIED;
    while (outcome == BLOCK_APPLIED) {
        TRY(read_block(&reader, &outcome));
        TRY(import_checkpoint(import));
    }
    /* What a whole file still held back is in the recording's next one. */
    if (outcome != STREAM_ENDED) {
        provisional_accept(import->profile);
        extend_to_last_sample(import->profile);
    }
    for (size_t event = 0; event < import->profile->events.count; event++)
        provisional_clear(import->profile, event);
    return note_ending(import, outcome);
}

const struct importer wick_file_importer = {"wick", ".wick", detect, read_stream};
