#include "format/perf_data/perf_source.h"

#include "base/input_limits.h"

#include <errno.h>
#include <inttypes.h>

/* The types of the records that perf adds to the kernel's. */
enum {
    TYPE_FIRST_OF_PERF = 64,
    TYPE_TRACING_DATA = 66,
    TYPE_END_OF_ROUND = 68,
    TYPE_HARDWARE_TRACE = 71,
    TYPE_COMPRESSED = 81,
    TYPE_COMPRESSED_PADDED = 83,
};

void perf_source_deinit(struct perf_source *source)
{
    perf_window_close(source->queue, &source->plain);
    perf_window_close(source->queue, &source->unpacked);
    ZSTD_freeDStream(source->zstd);
}

struct error *perf_source_read_at(const struct perf_source *source, uint64_t offset, size_t wanted,
                                  void *bytes, size_t *size)
{
    wanted = offset < source->size ? MIN(wanted, source->size - offset) : 0;
    *size = source->memory ? wanted : 0;
    if (*size)
        memcpy(bytes, source->memory + offset, wanted);
    while (*size < wanted) {
        ssize_t count =
            pread(source->fd, (char *)bytes + *size, wanted - *size, (off_t)(offset + *size));
        if (count < 0 && errno != EINTR)
            return error_from_errno(errno, "cannot read byte %" PRIu64, offset + *size);
        if (count == 0)
            break;
        *size += (size_t)MAX(count, 0);
    }
    return NULL;
}

void perf_source_note_damage(struct perf_source *source, const char *damage, uint64_t offset)
{
    if (!source->damage) {
        source->damage = damage;
        source->damage_offset = offset;
    }
}

static uint64_t offset_of_next_record(const struct perf_source *source)
{
    return source->position - (source->plain.end - source->plain.start);
}

/* The whole record at the window's start, if there is one. */
static bool next_record(struct perf_source *source, const struct perf_window *window,
                        struct cursor *record, uint32_t *type)
{
    struct cursor rest = perf_header_cursor(source->header, window->block->bytes + window->start,
                                            window->end - window->start);
    struct cursor header = rest;
    *type = cursor_u32(&header);
    cursor_u16(&header);
    uint16_t size = cursor_u16(&header);
    if (!header.failed && (size < PERF_HEADER_SIZE || !*type || *type > UINT16_MAX))
        perf_source_note_damage(source, "is damaged", offset_of_next_record(source));
    *record = cursor_slice(&rest, size);
    return !source->damage && !header.failed && !record->failed;
}

/* For all but the records that hold others or that a payload follows. */
static struct error *handle_record(struct perf_source *source, const struct perf_window *window,
                                   struct cursor record, uint32_t type)
{
    if (type == TYPE_END_OF_ROUND)
        return perf_queue_end_round(source->queue);
    if (type >= TYPE_FIRST_OF_PERF)
        return perf_header_add_record(source->header, record);
    uint64_t time = perf_replay_time(source->replay, record.data, record.size);
    source->time = time ? time : source->time;
    return time ? perf_queue_push(source->queue, window, record.size, time)
                : perf_replay_record(source->replay, record.data, record.size);
}

/* All compressed records are parts of one zstd stream, and a record may lie across two. */
static struct error *unpack(struct perf_source *source, struct cursor packed)
{
    struct perf_window *window = &source->unpacked;
    size_t size = cursor_left(&packed);
    ZSTD_inBuffer in = {cursor_bytes(&packed, size), size, 0};
    if (!source->zstd)
        TRY_ALLOC(source->zstd = ZSTD_createDStream());
    do {
        TRY(perf_window_make_room(source->queue, window));
        ZSTD_outBuffer out = {window->block->bytes, PERF_BLOCK_SIZE, window->end};
        if (packed.failed || ZSTD_isError(ZSTD_decompressStream(source->zstd, &out, &in))) {
            perf_source_note_damage(source, "has damaged compressed data",
                                    offset_of_next_record(source));
            break;
        }
        source->unpacked_bytes += out.pos - window->end;
        window->end = out.pos;
        if (expands_past_limit(source->position, source->unpacked_bytes))
            return error_create(ERROR_INPUT,
                                "its compressed records expand more than the limit of %u times; "
                                "record without -z",
                                LIMIT_EXPANSION);
        struct cursor record;
        for (uint32_t type; next_record(source, window, &record, &type);
             window->start += record.size)
            TRY(handle_record(source, window, record, type));
    } while (!source->damage && (in.pos < in.size || window->end == PERF_BLOCK_SIZE));
    return NULL;
}

static struct error *cut_into_records(struct perf_source *source)
{
    struct perf_window *window = &source->plain;
    for (;;) {
        size_t passed = MIN(source->payload, window->end - window->start);
        window->start += passed;
        source->payload -= passed;
        struct cursor record;
        uint32_t type;
        if (!next_record(source, window, &record, &type))
            return NULL;
        struct cursor body = record;
        cursor_skip(&body, PERF_HEADER_SIZE);
        if (type == TYPE_COMPRESSED)
            TRY(unpack(source, body));
        else if (type == TYPE_COMPRESSED_PADDED)
            TRY(unpack(source, cursor_slice(&body, cursor_u64(&body))));
        else if (type == TYPE_HARDWARE_TRACE)
            source->payload = cursor_u64(&body);
        else if (type == TYPE_TRACING_DATA)
            source->payload = cursor_u32(&body);
        else
            TRY(handle_record(source, window, record, type));
        window->start += record.size;
    }
}

static struct error *read_from_stream(struct input *stream, size_t wanted, uint8_t *bytes,
                                      size_t *size)
{
    const char *available;
    TRY(input_peek(stream, 1, &available, size));
    *size = MIN(*size, wanted);
    if (*size)
        memcpy(bytes, available, *size);
    input_consume(stream, *size);
    return NULL;
}

struct error *perf_source_advance(struct perf_source *source)
{
    struct perf_window *window = &source->plain;
    TRY(perf_window_make_room(source->queue, window));
    size_t size = 0, room = MIN(PERF_BLOCK_SIZE - window->end, source->end - source->position);
    uint8_t *bytes = window->block->bytes + window->end;
    TRY(source->stream ? read_from_stream(source->stream, room, bytes, &size)
                       : perf_source_read_at(source, source->position, room, bytes, &size));
    source->position += size;
    window->end += size;
    TRY(cut_into_records(source));
    source->ended = !size || source->damage;
    bool whole = window->start == window->end && source->unpacked.start == source->unpacked.end &&
                 !source->payload && (source->position == source->end || source->end == UINT64_MAX);
    if (source->ended && !whole)
        perf_source_note_damage(source, "is cut short", offset_of_next_record(source));
    return NULL;
}
