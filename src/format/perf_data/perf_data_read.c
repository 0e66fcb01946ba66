/*
 * Reads perf.data: a file, the stream of `perf record -o -`, or the folder of `perf record
 * --threads`, in which "data" is such a file and "data.0" onwards hold only records.
 */
#include "format/perf_data/perf_source.h"
#include "object/untrusted.h"

#include <errno.h>
#include <inttypes.h>

enum {
    MAGIC_SIZE = 8,
    STREAM_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    FEATURE_WORDS = 4,
    SECTION_LIMIT = 64 << 20,
    PART_LIMIT = 8192,
};

struct section {
    uint64_t offset, size;
};

struct reader {
    struct import *import;
    const char *folder; /* or NULL */
    struct perf_header header;
    struct perf_replay *replay;
    struct perf_queue queue;
    struct perf_source main;
    VECTOR(struct perf_source) parts;
};

static void reader_deinit(struct reader *reader)
{
    if (reader->folder)
        close_pointer(&reader->main.fd);
    perf_source_deinit(&reader->main);
    vector_for_each (part, &reader->parts) {
        close_pointer(&part->fd);
        perf_source_deinit(part);
    }
    vector_deinit(&reader->parts);
    perf_queue_deinit(&reader->queue);
    perf_replay_destroy(reader->replay);
    perf_header_deinit(&reader->header);
}

static struct perf_source new_source(struct reader *reader)
{
    return (struct perf_source){&reader->header, reader->replay, &reader->queue, .fd = -1,
                                .end = UINT64_MAX};
}

static bool has_magic(const char *bytes, size_t size, const char *magic)
{
    return size >= MAGIC_SIZE && memcmp(bytes, magic, MAGIC_SIZE) == 0;
}

static bool is_big_endian(const char *bytes, size_t size)
{
    return has_magic(bytes, size, "2ELIFREP");
}

static bool holds(const char *folder, const char *name)
{
    cleanup_free char *path = string_printf("%s/%s", folder, name);
    return path && access(path, F_OK) == 0;
}

/* The cursor, over STORAGE, has failed unless all of the section is there. */
static struct error *load_section(struct reader *reader, struct section section,
                                  struct buffer *storage, struct cursor *cursor)
{
    size_t size = 0;
    if (section.size <= MIN(reader->main.size, SECTION_LIMIT)) {
        TRY_ALLOC(buffer_reserve(storage, section.size));
        TRY(perf_source_read_at(&reader->main, section.offset, section.size, storage->data, &size));
    }
    *cursor = perf_header_cursor(&reader->header, storage->data, size);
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

static struct error *deliver(void *replay, const uint8_t *record, size_t size)
{
    return perf_replay_record(replay, record, size);
}

/* Reads on in whichever source is furthest behind, so that few records wait in the queue. */
static struct error *read_records(struct reader *reader)
{
    for (;;) {
        struct perf_source *next = reader->main.ended ? NULL : &reader->main;
        uint64_t done = reader->main.position, size = reader->main.size;
        vector_for_each (part, &reader->parts) {
            done += part->position;
            size += part->size;
            if (!part->ended && (!next || (next != &reader->main && part->time < next->time)))
                next = part;
        }
        if (!next)
            return perf_queue_drain(&reader->queue);
        if (!next->stream) {
            reporter_progress(reader->import->reporter, "reading samples", done, size);
        } else if (reader->import->checkpoint) {
            TRY(perf_replay_update(reader->replay));
            TRY(import_checkpoint(reader->import));
        }
        TRY(perf_source_advance(next));
    }
}

static struct error *read_attributes(struct reader *reader, struct section section, uint64_t size)
{
    cleanup_buffer struct buffer table_storage = {0}, id_storage = {0};
    struct cursor table = {0}, ids = {0};
    TRY(load_section(reader, section, &table_storage, &table));
    uint64_t id_bytes = 0;
    do {
        struct cursor attr = cursor_slice(&table, size - SECTION_SIZE);
        struct section id_section = read_section(&table);
        TRY(load_section(reader, id_section, &id_storage, &ids));
        id_bytes += ids.size;
        if (table.failed || ids.failed || id_bytes > reader->main.size)
            return error_create(ERROR_INPUT,
                                "the perf.data file is cut short or damaged in its list of events, "
                                "at byte %" PRIu64 "; copy or record it again",
                                MIN(table.origin + table.position, reader->main.size));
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
    TRY(load_section(reader, (struct section){reader->main.end, count * SECTION_SIZE},
                     &table_storage, &table));
    *whole = !table.failed;
    for (unsigned feature = 0; feature < 64 * FEATURE_WORDS && !table.failed; feature++) {
        if (!(words[feature / 64] >> feature % 64 & 1))
            continue;
        struct section section = read_section(&table);
        if (section.offset > reader->main.size ||
            section.size > reader->main.size - section.offset) {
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
    reader->main.fd = input_plain_fd(reader->import->input);
    if (reader->main.fd >= 0 && fstat(reader->main.fd, &status) == 0) {
        reader->main.size = (uint64_t)status.st_size;
        return NULL;
    }
    size_t size;
    struct error *error = input_peek_all(reader->import->input, &reader->main.memory, &size);
    if (error && error->code == ERROR_INPUT)
        return error_add_remedy(error, "a perf.data file of any size is read by its path, "
                                       "with no outer compression");
    reader->main.size = error ? 0 : size;
    return error;
}

static struct error *open_in_folder(const char *folder, const char *name,
                                    struct perf_source *source)
{
    cleanup_free char *path = string_printf("%s/%s", folder, name);
    struct stat status;
    TRY_ALLOC(path);
    TRY(untrusted_open(path, NULL, &source->fd, &status));
    source->size = (uint64_t)status.st_size;
    return NULL;
}

static struct error *open_parts(struct reader *reader)
{
    if (!reader->folder)
        return error_create(ERROR_INPUT, "its samples lie in the files beside it, as `perf record "
                                         "--threads` leaves them; give the folder");
    while (reader->parts.count < PART_LIMIT) {
        char name[32];
        snprintf(name, sizeof(name), "data.%zu", reader->parts.count);
        TRY_ALLOC(vector_push(&reader->parts, new_source(reader)));
        struct error *error = open_in_folder(reader->folder, name, vector_last(&reader->parts));
        if (error && error->number == ENOENT && reader->parts.count > 1) {
            reader->parts.count--;
            error_destroy(error);
            return NULL;
        }
        TRY(error);
    }
    return error_create(ERROR_INPUT, "it has more data files than the limit of %d", PART_LIMIT);
}

static struct error *read_file_layout(struct reader *reader)
{
    cleanup_buffer struct buffer storage = {0};
    struct cursor header;
    TRY(reader->folder ? open_in_folder(reader->folder, "data", &reader->main) : open_file(reader));
    TRY(load_section(reader, (struct section){0, FILE_HEADER_SIZE}, &storage, &header));
    header.big_endian = reader->header.big_endian = is_big_endian(storage.data, header.size);
    cursor_skip(&header, MAGIC_SIZE);
    bool has_features = cursor_u64(&header) >= FILE_HEADER_SIZE;
    uint64_t attribute_size = cursor_u64(&header);
    struct section attributes = read_section(&header), data = read_section(&header);
    read_section(&header);
    if (header.failed || data.offset > INT64_MAX || data.size > INT64_MAX)
        return error_create(ERROR_INPUT, "the perf.data file is cut short or damaged in its "
                                         "header; copy or record it again");
    TRY(read_attributes(reader, attributes, attribute_size));

    /* perf writes the size and the features as it ends. */
    bool whole = data.size;
    reader->main.position = data.offset;
    reader->main.end = data.size ? data.offset + data.size : UINT64_MAX;
    if (data.size && has_features)
        TRY(read_features(reader, header, &whole));
    /* An unfinished recording does not say that it has parts. */
    if (reader->header.split || (reader->folder && holds(reader->folder, "data.0")))
        TRY(open_parts(reader));
    TRY(read_records(reader));
    if (!whole)
        perf_source_note_damage(&reader->main,
                                data.size ? "is cut short" : "was never finished by perf, and ends",
                                reader->main.size);
    return NULL;
}

static void report_problems(struct reader *reader)
{
    struct profile *profile = reader->import->profile;
    char what[256];
    const struct perf_source *source = &reader->main;
    vector_for_each (part, &reader->parts)
        source = source->damage ? source : part;
    if (source->damage) {
        profile->truncated = true;
        snprintf(what, sizeof(what), "the perf.data file %s at byte %s; what came before was read",
                 source->damage, format_count(source->damage_offset).text);
        profile_set_problem(profile, PROBLEM_CUT, what,
                            "copy it again, or record again and let perf end by itself");
    }
    if (reader->queue.late) {
        snprintf(what, sizeof(what),
                 "%s records lie more than 256 MiB out of order, so some frames may be misnamed",
                 format_count(reader->queue.late).text);
        profile_set_problem(profile, "order", what, "record with a smaller `perf record -m`");
    }
}

static struct error *read_input(struct reader *reader)
{
    struct input *input = reader->import->input;
    if (reader->folder)
        return read_file_layout(reader);
    const char *bytes;
    size_t size;
    TRY(input_peek(input, STREAM_HEADER_SIZE, &bytes, &size));
    reader->header.big_endian = is_big_endian(bytes, size);
    struct cursor start = perf_header_cursor(&reader->header, bytes, size);
    cursor_skip(&start, MAGIC_SIZE);
    if (cursor_u64(&start) != STREAM_HEADER_SIZE)
        return read_file_layout(reader);
    input_consume(input, STREAM_HEADER_SIZE);
    reader->main.stream = input;
    reader->main.position = STREAM_HEADER_SIZE;
    return read_records(reader);
}

static struct error *read_perf_data(struct import *import)
{
    cleanup(reader_deinit) struct reader reader = {.import = import};
    TRY(perf_replay_create(import, &reader.header, &reader.replay));
    reader.queue = (struct perf_queue){.deliver = deliver, .context = reader.replay};
    reader.main = new_source(&reader);
    reader.folder = input_is_directory(import->input) ? input_name(import->input) : NULL;
    TRY(read_input(&reader));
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
    if (head->directory)
        return holds(head->directory, "data.0") || holds(head->directory, "kcore_dir")
                   ? CONFIDENCE_LIKELY
                   : CONFIDENCE_NONE;
    bool known = has_magic(head->bytes, head->size, "PERFILE2") ||
                 has_magic(head->bytes, head->size, "PERFFILE") ||
                 is_big_endian(head->bytes, head->size);
    return known ? CONFIDENCE_CERTAIN : CONFIDENCE_NONE;
}

const struct importer perf_data_importer = {
    .name = "perf-data",
    .title = "perf.data",
    .detect = detect_perf_data,
    .read = read_perf_data,
    .names_addresses = true,
};
