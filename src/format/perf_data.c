/* Reads perf.data, as a file or as the stream of `perf record -o -`, and cuts it into records. */
#include "base/input_limits.h"
#include "format/perf_queue.h"
#include "format/perf_replay.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zstd.h>

enum {
    MAGIC_SIZE = 8,
    STREAM_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    FEATURE_WORDS = 4,
    SECTION_LIMIT = 64 << 20,
};

/* The types of the records that perf adds to the kernel's. */
enum {
    TYPE_FIRST_OF_PERF = 64,
    TYPE_TRACING_DATA = 66,
    TYPE_END_OF_ROUND = 68,
    TYPE_HARDWARE_TRACE = 71,
    TYPE_COMPRESSED = 81,
    TYPE_COMPRESSED_PADDED = 83,
};

struct section {
    uint64_t offset, size;
};

struct reader {
    struct import *import;
    struct perf_header header;
    struct perf_replay *replay;
    struct perf_queue queue;

    /* Where the bytes are: a stream, else a descriptor, else memory. */
    bool streaming;
    int fd;
    const char *memory;
    uint64_t size;
    uint64_t position, end; /* of the records that are yet to be read */

    struct perf_window plain, unpacked;
    uint64_t payload; /* bytes to pass over before the next record */
    ZSTD_DStream *zstd;
    uint64_t unpacked_bytes;

    const char *damage; /* why reading stopped early, or NULL */
    uint64_t damage_offset;
};

static void reader_deinit(struct reader *reader)
{
    perf_window_close(&reader->queue, &reader->plain);
    perf_window_close(&reader->queue, &reader->unpacked);
    perf_queue_deinit(&reader->queue);
    perf_replay_destroy(reader->replay);
    perf_header_deinit(&reader->header);
    ZSTD_freeDStream(reader->zstd);
}

static struct cursor cursor_in_file_order(const struct reader *reader, const void *bytes,
                                          size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    cursor.big_endian = reader->header.big_endian;
    return cursor;
}

/* Gives fewer bytes than WANTED only at the end of the file. */
static struct error *read_at(struct reader *reader, uint64_t offset, size_t wanted, void *bytes,
                             size_t *size)
{
    wanted = offset < reader->size ? MIN(wanted, reader->size - offset) : 0;
    *size = reader->memory ? wanted : 0;
    if (*size)
        memcpy(bytes, reader->memory + offset, wanted);
    while (*size < wanted) {
        ssize_t count =
            pread(reader->fd, (char *)bytes + *size, wanted - *size, (off_t)(offset + *size));
        if (count < 0 && errno != EINTR)
            return error_from_errno(errno, "cannot read byte %" PRIu64, offset + *size);
        if (count == 0)
            break;
        *size += (size_t)MAX(count, 0);
    }
    return NULL;
}

/* The cursor, over STORAGE, has failed unless all of the section is there. */
static struct error *load_section(struct reader *reader, struct section section,
                                  struct buffer *storage, struct cursor *cursor)
{
    size_t size = 0;
    if (section.size <= MIN(reader->size, SECTION_LIMIT)) {
        TRY_ALLOC(buffer_reserve(storage, section.size));
        TRY(read_at(reader, section.offset, section.size, storage->data, &size));
    }
    *cursor = cursor_in_file_order(reader, storage->data, size);
    cursor->origin = section.offset;
    cursor->failed = size < section.size;
    return NULL;
}

static struct section read_section(struct cursor *cursor)
{
    struct section section = {.offset = cursor_u64(cursor)};
    section.size = cursor_u64(cursor);
    return section;
}

static void note_damage(struct reader *reader, const char *damage, uint64_t offset)
{
    if (!reader->damage) {
        reader->damage = damage;
        reader->damage_offset = offset;
    }
}

static uint64_t offset_of_next_record(const struct reader *reader)
{
    return reader->position - (reader->plain.end - reader->plain.start);
}

static struct error *deliver(void *context, const uint8_t *record, size_t size)
{
    struct reader *reader = context;
    return perf_replay_record(reader->replay, record, size);
}

/* The whole record at the window's start, if there is one. */
static bool next_record(struct reader *reader, const struct perf_window *window,
                        struct cursor *record, uint32_t *type)
{
    struct cursor rest = cursor_in_file_order(reader, window->block->bytes + window->start,
                                              window->end - window->start);
    struct cursor header = rest;
    *type = cursor_u32(&header);
    cursor_u16(&header);
    uint16_t size = cursor_u16(&header);
    if (!header.failed && (size < PERF_HEADER_SIZE || !*type || *type > UINT16_MAX))
        note_damage(reader, "is damaged", offset_of_next_record(reader));
    *record = cursor_slice(&rest, size);
    return !reader->damage && !header.failed && !record->failed;
}

/* For all but the records that hold others or that a payload follows. */
static struct error *handle_record(struct reader *reader, const struct perf_window *window,
                                   struct cursor record, uint32_t type)
{
    if (type == TYPE_END_OF_ROUND)
        return perf_queue_end_round(&reader->queue);
    if (type >= TYPE_FIRST_OF_PERF)
        return perf_header_add_record(&reader->header, record);
    uint64_t time = perf_replay_time(reader->replay, record.data, record.size);
    return time ? perf_queue_push(&reader->queue, window, record.size, time)
                : perf_replay_record(reader->replay, record.data, record.size);
}

/* All compressed records are parts of one zstd stream, and a record may lie across two. */
static struct error *unpack(struct reader *reader, struct cursor packed)
{
    struct perf_window *window = &reader->unpacked;
    size_t size = cursor_left(&packed);
    ZSTD_inBuffer in = {cursor_bytes(&packed, size), size, 0};
    if (!reader->zstd)
        TRY_ALLOC(reader->zstd = ZSTD_createDStream());
    do {
        TRY(perf_window_make_room(&reader->queue, window));
        ZSTD_outBuffer out = {window->block->bytes, PERF_BLOCK_SIZE, window->end};
        if (packed.failed || ZSTD_isError(ZSTD_decompressStream(reader->zstd, &out, &in))) {
            note_damage(reader, "has damaged compressed data", offset_of_next_record(reader));
            break;
        }
        reader->unpacked_bytes += out.pos - window->end;
        window->end = out.pos;
        if (reader->unpacked_bytes > LIMIT_EXPANSION_FREE_BYTES &&
            reader->unpacked_bytes / LIMIT_EXPANSION > reader->position)
            return error_create(ERROR_INPUT,
                                "its compressed records expand more than the limit of %u times; "
                                "record without -z",
                                LIMIT_EXPANSION);
        struct cursor record;
        for (uint32_t type; next_record(reader, window, &record, &type);
             window->start += record.size)
            TRY(handle_record(reader, window, record, type));
    } while (!reader->damage && (in.pos < in.size || window->end == PERF_BLOCK_SIZE));
    return NULL;
}

static struct error *cut_into_records(struct reader *reader)
{
    struct perf_window *window = &reader->plain;
    for (;;) {
        size_t passed = MIN(reader->payload, window->end - window->start);
        window->start += passed;
        reader->payload -= passed;
        struct cursor record;
        uint32_t type;
        if (!next_record(reader, window, &record, &type))
            return NULL;
        struct cursor body = record;
        cursor_skip(&body, PERF_HEADER_SIZE);
        if (type == TYPE_COMPRESSED)
            TRY(unpack(reader, body));
        else if (type == TYPE_COMPRESSED_PADDED)
            TRY(unpack(reader, cursor_slice(&body, cursor_u64(&body))));
        else if (type == TYPE_HARDWARE_TRACE)
            reader->payload = cursor_u64(&body);
        else if (type == TYPE_TRACING_DATA)
            reader->payload = cursor_u32(&body);
        else
            TRY(handle_record(reader, window, record, type));
        window->start += record.size;
    }
}

static struct error *read_from_stream(struct reader *reader, size_t room, uint8_t *bytes,
                                      size_t *size)
{
    const char *available;
    if (reader->import->checkpoint) {
        TRY(perf_replay_update(reader->replay));
        TRY(import_checkpoint(reader->import));
    }
    TRY(input_peek(reader->import->input, 1, &available, size));
    *size = MIN(*size, room);
    if (*size)
        memcpy(bytes, available, *size);
    input_consume(reader->import->input, *size);
    return NULL;
}

static struct error *read_records(struct reader *reader)
{
    struct perf_window *window = &reader->plain;
    while (!reader->damage && reader->position < reader->end) {
        TRY(perf_window_make_room(&reader->queue, window));
        size_t size, room = MIN(PERF_BLOCK_SIZE - window->end, reader->end - reader->position);
        uint8_t *bytes = window->block->bytes + window->end;
        if (reader->streaming) {
            TRY(read_from_stream(reader, room, bytes, &size));
        } else {
            TRY(read_at(reader, reader->position, room, bytes, &size));
            reporter_progress(reader->import->reporter, "reading samples", reader->position,
                              reader->size);
        }
        if (!size)
            break;
        reader->position += size;
        window->end += size;
        TRY(cut_into_records(reader));
    }
    bool whole = window->start == window->end && reader->unpacked.start == reader->unpacked.end &&
                 !reader->payload && !input_was_cut(reader->import->input);
    if (!whole || (reader->position < reader->end && reader->end != UINT64_MAX))
        note_damage(reader, "is cut short", offset_of_next_record(reader));
    return perf_queue_drain(&reader->queue);
}

static struct error *read_attributes(struct reader *reader, struct section section, uint64_t size)
{
    cleanup_buffer struct buffer table_storage = {0}, id_storage = {0};
    struct cursor table, ids;
    TRY(load_section(reader, section, &table_storage, &table));
    uint64_t id_bytes = 0;
    do {
        struct cursor attr = cursor_slice(&table, size - SECTION_SIZE);
        struct section id_section = read_section(&table);
        TRY(load_section(reader, id_section, &id_storage, &ids));
        id_bytes += ids.size;
        if (table.failed || ids.failed || id_bytes > reader->size)
            return error_create(ERROR_INPUT,
                                "the perf.data file is cut short or damaged in its list of events, "
                                "at byte %" PRIu64 "; copy or record it again",
                                MIN(table.origin + table.position, reader->size));
        TRY(perf_header_add_attribute(&reader->header, attr, ids));
    } while (cursor_left(&table));
    return NULL;
}

/* A table after the records has one section for each bit that is set. */
static struct error *read_features(struct reader *reader, struct cursor bitmap, bool *whole)
{
    uint64_t words[FEATURE_WORDS], count = 0;
    for (size_t i = 0; i < FEATURE_WORDS; i++) {
        words[i] = cursor_u64(&bitmap);
        count += (uint64_t)__builtin_popcountll(words[i]);
    }
    /* The bitmap is of longs. Some of the first eight features are in every file. */
    if (bitmap.big_endian && !(words[0] & UINT8_MAX))
        for (size_t i = 0; i < FEATURE_WORDS; i++)
            words[i] = words[i] << 32 | words[i] >> 32;

    cleanup_buffer struct buffer table_storage = {0}, storage = {0};
    struct cursor table, contents;
    TRY(load_section(reader, (struct section){reader->end, count * SECTION_SIZE}, &table_storage,
                     &table));
    *whole = !table.failed;
    for (unsigned feature = 0; feature < 64 * FEATURE_WORDS && !table.failed; feature++) {
        if (!(words[feature / 64] >> feature % 64 & 1))
            continue;
        struct section section = read_section(&table);
        if (section.offset > reader->size || section.size > reader->size - section.offset) {
            *whole = false;
        } else if (perf_header_wants_feature(feature)) {
            TRY(load_section(reader, section, &storage, &contents));
            TRY(perf_header_add_feature(&reader->header, feature, contents));
        }
    }
    return NULL;
}

/* The build ids come last but are needed first, so a file that can't be sought is held whole. */
static struct error *open_file(struct reader *reader)
{
    struct stat status;
    reader->fd = input_plain_fd(reader->import->input);
    if (reader->fd >= 0 && fstat(reader->fd, &status) == 0) {
        reader->size = (uint64_t)status.st_size;
        return NULL;
    }
    size_t size;
    struct error *error = input_peek_all(reader->import->input, &reader->memory, &size);
    if (error && error->code == ERROR_INPUT)
        return error_add_remedy(error, "a perf.data file of any size is read by its path, "
                                       "with no outer compression");
    reader->size = error ? 0 : size;
    return error;
}

static struct error *split_recording_error(void)
{
    return error_create(ERROR_INPUT,
                        "this recording is a folder, as `perf record --threads` and `--kcore` "
                        "make; join it with `perf inject -i FOLDER -o joined.data`");
}

static struct error *read_file_layout(struct reader *reader, uint64_t header_size)
{
    cleanup_buffer struct buffer storage = {0};
    struct cursor header;
    TRY(open_file(reader));
    TRY(load_section(reader, (struct section){0, MIN(header_size, FILE_HEADER_SIZE)}, &storage,
                     &header));
    cursor_skip(&header, STREAM_HEADER_SIZE);
    uint64_t attribute_size = cursor_u64(&header);
    struct section attributes = read_section(&header), data = read_section(&header);
    read_section(&header);
    if (header.failed || data.offset > INT64_MAX || data.size > INT64_MAX)
        return error_create(ERROR_INPUT, "the perf.data file is cut short or damaged in its "
                                         "header; copy or record it again");
    TRY(read_attributes(reader, attributes, attribute_size));

    /* perf writes the size and the features as it ends. */
    bool whole = false;
    reader->position = data.offset;
    reader->end = data.size ? data.offset + data.size : UINT64_MAX;
    if (data.size)
        TRY(read_features(reader, header, &whole));
    if (reader->header.split)
        return split_recording_error();
    TRY(read_records(reader));
    if (!whole)
        note_damage(reader, data.size ? "is cut short" : "was never finished by perf, and ends",
                    reader->size);
    return NULL;
}

static void report_problems(struct reader *reader)
{
    struct profile *profile = reader->import->profile;
    char what[256];
    if (reader->damage) {
        profile->truncated = true;
        snprintf(what, sizeof(what), "the perf.data file %s at byte %s; what came before was read",
                 reader->damage, format_count(reader->damage_offset).text);
        profile_set_problem(profile, "truncated", what,
                            "copy it again, or record again and let perf end by itself");
    }
    if (reader->queue.late) {
        snprintf(what, sizeof(what),
                 "%s records lie more than 256 MiB out of order, so some frames may be misnamed",
                 format_count(reader->queue.late).text);
        profile_set_problem(profile, "order", what, "record with a smaller `perf record -m`");
    }
}

static bool has_magic(const char *bytes, size_t size, bool big_endian)
{
    if (size < MAGIC_SIZE)
        return false;
    return big_endian ? memcmp(bytes, "2ELIFREP", MAGIC_SIZE) == 0
                      : memcmp(bytes, "PERFILE2", MAGIC_SIZE) == 0 ||
                            memcmp(bytes, "PERFFILE", MAGIC_SIZE) == 0;
}

static struct error *read_perf_data(struct import *import)
{
    if (input_is_directory(import->input))
        return split_recording_error();
    cleanup(reader_deinit) struct reader reader = {.import = import, .fd = -1};
    reader.queue = (struct perf_queue){.deliver = deliver, .context = &reader};
    const char *bytes;
    size_t size;
    TRY(input_peek(import->input, STREAM_HEADER_SIZE, &bytes, &size));
    reader.header.big_endian = has_magic(bytes, size, true);
    struct cursor start = cursor_in_file_order(&reader, bytes, size);
    cursor_skip(&start, MAGIC_SIZE);
    uint64_t header_size = cursor_u64(&start);
    TRY(perf_replay_create(import, &reader.header, &reader.replay));

    reader.streaming = header_size == STREAM_HEADER_SIZE;
    if (reader.streaming) {
        input_consume(import->input, STREAM_HEADER_SIZE);
        reader.position = STREAM_HEADER_SIZE;
        reader.end = UINT64_MAX;
    }
    struct error *error =
        reader.streaming ? read_records(&reader) : read_file_layout(&reader, header_size);
    reporter_progress(import->reporter, NULL, 0, 0);
    TRY(error);
    if (!reader.header.attributes.count)
        return error_create(ERROR_INPUT,
                            "the perf.data stream is cut short or damaged before its first event; "
                            "see what `perf record` printed, and record again");
    TRY(perf_replay_finish(reader.replay));
    report_problems(&reader);
    return profile_check(import->profile);
}

static enum confidence detect_perf_data(const struct input_head *head)
{
    if (head->directory) {
        struct stat status;
        cleanup_free char *part = string_printf("%s/data.0", head->directory);
        cleanup_free char *kernel = string_printf("%s/kcore_dir", head->directory);
        bool split = (part && stat(part, &status) == 0) || (kernel && stat(kernel, &status) == 0);
        return split ? CONFIDENCE_LIKELY : CONFIDENCE_NONE;
    }
    return has_magic(head->bytes, head->size, false) || has_magic(head->bytes, head->size, true)
               ? CONFIDENCE_CERTAIN
               : CONFIDENCE_NONE;
}

const struct importer perf_data_importer = {
    .name = "perf-data",
    .title = "perf.data",
    .detect = detect_perf_data,
    .read = read_perf_data,
    .names_addresses = true,
};
