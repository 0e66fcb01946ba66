/* Writes pprof's profile.proto in gzip: one sample for each event, thread, stack and label set. */
#include "base/text.h"
#include "format/export.h"
#include "format/export_tables.h"
#include "format/pprof/pprof_schema.h"
#include "format/pprof/protobuf.h"
#include "model/labels.h"
#include "object/search.h"
#include "query/view.h"

#include <inttypes.h>
#include <zlib.h>

enum { CHUNK_SIZE = 1 << 16 };

struct writer {
    const struct profile *profile;
    struct output *output;
    struct export_tables tables;
    struct string_table strings;
    z_stream gzip;
    /* Messages being built, from the outermost in. */
    struct buffer document, row, part;
    struct buffer text;
};

static void writer_deinit(struct writer *writer)
{
    export_tables_deinit(&writer->tables);
    string_table_deinit(&writer->strings);
    deflateEnd(&writer->gzip);
    buffer_deinit(&writer->document);
    buffer_deinit(&writer->row);
    buffer_deinit(&writer->part);
    buffer_deinit(&writer->text);
}

static void compress_document(struct writer *writer, int flush)
{
    struct buffer *out = &writer->output->buffer;
    z_stream *gzip = &writer->gzip;
    gzip->next_in = (Bytef *)writer->document.data;
    gzip->avail_in = (uInt)writer->document.length;
    while (buffer_reserve(out, CHUNK_SIZE)) {
        gzip->next_out = (Bytef *)out->data + out->length;
        gzip->avail_out = CHUNK_SIZE;
        deflate(gzip, flush);
        out->length += CHUNK_SIZE - gzip->avail_out;
        if (gzip->avail_out)
            break;
    }
    buffer_clear(&writer->document);
    output_spill(writer->output);
}

static void end_row(struct writer *writer, enum pprof_profile_field table)
{
    protobuf_append_message(&writer->document, table, &writer->row);
    if (writer->document.length >= CHUNK_SIZE)
        compress_document(writer, Z_NO_FLUSH);
}

static void append_string(struct writer *writer, struct buffer *message, unsigned field,
                          const char *text)
{
    protobuf_append_number(message, field,
                           string_table_intern(&writer->strings, text, strlen(text)));
}

/* pprof has only integers, so fractional weights are counted in a smaller unit: "count/1000". */
static void write_type(struct writer *writer, const struct event *event,
                       enum pprof_profile_field table)
{
    bool plain = string_equal(event->name, UNIT_SAMPLES) && string_equal(event->unit, UNIT_SAMPLES);
    buffer_clear(&writer->text);
    buffer_append_string(&writer->text, plain ? "count" : event->unit);
    if (event->scale)
        buffer_printf(&writer->text, "/%" PRIu64, power_of_ten(event->scale));
    append_string(writer, &writer->row, PPROF_TYPE_NAME, event->name);
    append_string(writer, &writer->row, PPROF_TYPE_UNIT, buffer_string(&writer->text));
    end_row(writer, table);
}

static void append_label(struct writer *writer, const char *key, const struct label *label)
{
    const struct profile *profile = writer->profile;
    append_string(writer, &writer->part, PPROF_LABEL_KEY, key);
    append_string(writer, &writer->part, PPROF_LABEL_TEXT, profile_string(profile, label->text));
    protobuf_append_number(&writer->part, PPROF_LABEL_NUMBER, (uint64_t)label->number);
    append_string(writer, &writer->part, PPROF_LABEL_UNIT, profile_string(profile, label->unit));
    protobuf_append_message(&writer->row, PPROF_SAMPLE_LABEL, &writer->part);
}

static void append_if_known(struct writer *writer, const char *key, uint32_t text, uint32_t number)
{
    if (text || number)
        append_label(writer, key, &(struct label){.text = text, .number = number});
}

static void write_sample(struct writer *writer, const struct track *track, uint32_t stack,
                         uint32_t labels, uint64_t weight)
{
    const struct profile *profile = writer->profile;
    for (; stack; stack = profile->stacks.items[stack].parent)
        buffer_append_varint(&writer->part, profile->stacks.items[stack].location);
    protobuf_append_message(&writer->row, PPROF_SAMPLE_LOCATIONS, &writer->part);
    for (size_t event = 0; event < profile->events.count; event++)
        buffer_append_varint(&writer->part, event == track->event ? weight : 0);
    protobuf_append_message(&writer->row, PPROF_SAMPLE_VALUES, &writer->part);

    const struct thread *thread = &profile->threads.items[track->thread];
    append_if_known(writer, "thread", thread->name, 0);
    append_if_known(writer, "process", thread->process_name, 0);
    append_if_known(writer, "pid", 0, thread->pid);
    append_if_known(writer, "tid", 0, thread->tid);
    if (profile->events.count > 1)
        append_if_known(writer, PPROF_EVENT_LABEL, 0, track->event + 1);
    labels_for_each (label, profile, labels)
        append_label(writer, profile_string(profile, label->key), label);
    labels_for_each (label, profile, thread->labels)
        if (!labels_find(profile, labels, profile_string(profile, label->key)))
            append_label(writer, profile_string(profile, label->key), label);
    end_row(writer, PPROF_SAMPLE);
}

static struct error *write_track(struct writer *writer, const struct track *track)
{
    const struct event *event = &writer->profile->events.items[track->event];
    cleanup(map_deinit) struct map weights = {0};
    for (size_t i = 0; i < track->samples.count; i++) {
        uint32_t sample = track->samples.items[i];
        uint64_t *weight =
            map_insert(&weights, pack_pair(event_labels(event, sample), event->stacks[sample]));
        TRY_ALLOC(weight);
        *weight += event->weights[sample];
    }
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&weights, &position));)
        write_sample(writer, track, (uint32_t)slot->key, (uint32_t)(slot->key >> 32), slot->value);
    return NULL;
}

struct address_range {
    uint64_t start, limit;
};

/* Each mapping starts at its own offset, so that a location's address is its offset in the file. */
static void write_mapping(struct writer *writer, uint32_t id, struct address_range range)
{
    const struct module *module = &writer->profile->modules.items[id];
    struct buffer *row = &writer->row;
    protobuf_append_number(row, PPROF_MAPPING_ID, id);
    protobuf_append_number(row, PPROF_MAPPING_START, range.start);
    protobuf_append_number(row, PPROF_MAPPING_LIMIT, range.limit);
    protobuf_append_number(row, PPROF_MAPPING_OFFSET, range.start);
    append_string(writer, row, PPROF_MAPPING_FILE, profile_string(writer->profile, module->path));
    append_string(writer, row, PPROF_MAPPING_BUILD_ID,
                  format_build_id(module->build_id, module->build_id_size).text);
    /* These keep pprof from replacing the names with those of whatever file is at that path. */
    for (unsigned field = PPROF_MAPPING_HAS_FUNCTIONS; field <= PPROF_MAPPING_HAS_INLINES; field++)
        protobuf_append_number(row, field, 1);
    end_row(writer, PPROF_MAPPING);
}

static struct error *write_mappings(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    cleanup_free struct address_range *ranges = calloc(profile->modules.count, sizeof(*ranges));
    TRY_ALLOC(ranges);
    vector_for_each (frame, &writer->tables.frames) {
        const struct location *location = &profile->locations.items[frame->location];
        struct address_range *range = &ranges[location->module];
        if (!location->has_address)
            continue;
        uint64_t page = location->address & ~UINT64_C(0xfff);
        range->start = range->limit ? MIN(range->start, page) : page;
        range->limit = MAX(range->limit, location->address + 1);
    }
    /* pprof takes the first mapping for the main program. */
    for (int programs = 1; programs >= 0; programs--)
        for (uint32_t id = 1; id < profile->modules.count; id++)
            if (writer->tables.module_reached.items[id] &&
                (profile->modules.items[id].kind == FRAME_USER) == programs)
                write_mapping(writer, id, ranges[id]);
    return NULL;
}

static void write_location(struct writer *writer, uint32_t id, struct frame_range range)
{
    const struct location *location = &writer->profile->locations.items[id];
    protobuf_append_number(&writer->row, PPROF_LOCATION_ID, id);
    protobuf_append_number(&writer->row, PPROF_LOCATION_MAPPING, location->module);
    protobuf_append_number(&writer->row, PPROF_LOCATION_ADDRESS,
                           location->has_address ? location->address : 0);
    for (uint32_t i = range.count; i--;) {
        const struct exported_frame *frame = &writer->tables.frames.items[range.first + i];
        protobuf_append_number(&writer->part, PPROF_LINE_FUNCTION, frame->function + 1);
        protobuf_append_number(&writer->part, PPROF_LINE_NUMBER, frame->line);
        protobuf_append_message(&writer->row, PPROF_LOCATION_LINE, &writer->part);
    }
    end_row(writer, PPROF_LOCATION);
}

static void write_code(struct writer *writer)
{
    const struct export_tables *tables = &writer->tables;
    for (uint32_t id = 1; id < tables->locations.count; id++)
        if (tables->locations.items[id].count)
            write_location(writer, id, tables->locations.items[id]);
    for (size_t i = 0; i < tables->functions.count; i++) {
        const struct exported_function *function = &tables->functions.items[i];
        protobuf_append_number(&writer->row, PPROF_FUNCTION_ID, i + 1);
        append_string(writer, &writer->row, PPROF_FUNCTION_NAME,
                      exported_function_name(writer->profile, function));
        append_string(writer, &writer->row, PPROF_FUNCTION_FILE,
                      exported_function_file(writer->profile, function));
        end_row(writer, PPROF_FUNCTION);
    }
}

static void write_summary(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct buffer *document = &writer->document;
    protobuf_append_number(document, PPROF_DURATION, profile_duration(profile));
    protobuf_append_number(document, PPROF_TIME, profile_start_date(profile));
    if (!profile->events.count)
        return;
    const struct event *event = &profile->events.items[view_default_event(profile)];
    write_type(writer, event, PPROF_PERIOD_TYPE);
    protobuf_append_number(document, PPROF_PERIOD, event->period);
    append_string(writer, document, PPROF_DEFAULT_SAMPLE_TYPE, event->name);
}

/* Protocol Buffers readers refuse a string that is not UTF-8. */
static void write_strings(struct writer *writer)
{
    for (uint32_t id = 0; id < string_table_count(&writer->strings); id++) {
        const char *text = string_table_text(&writer->strings, id);
        for (size_t left = string_table_length(&writer->strings, id); left;) {
            uint32_t character;
            size_t length = text_decode(text, left, &character);
            text_append_character(&writer->row, character);
            text += length;
            left -= length;
        }
        end_row(writer, PPROF_STRING);
    }
}

struct error *write_pprof(const struct profile *profile, struct output *output)
{
    enum { GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8 };
    for (size_t i = 0; i < profile->events.count; i++)
        if (profile->events.items[i].total > INT64_MAX)
            return error_create(ERROR_INPUT,
                                "the total of event %s is too large for pprof's signed 64-bit "
                                "values; write it as folded text or a .wick file",
                                profile->events.items[i].name);
    cleanup(writer_deinit) struct writer writer = {.profile = profile, .output = output};
    TRY_ALLOC(deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                           MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK);
    TRY(export_tables_init(profile, &writer.tables));
    for (size_t i = 0; i < profile->events.count; i++)
        write_type(&writer, &profile->events.items[i], PPROF_SAMPLE_TYPE);
    write_summary(&writer);
    vector_for_each (track, &writer.tables.tracks)
        TRY(write_track(&writer, track));
    TRY(write_mappings(&writer));
    write_code(&writer);
    write_strings(&writer);
    TRY_ALLOC(!writer.strings.failed && !writer.text.failed && !writer.document.failed);
    compress_document(&writer, Z_FINISH);
    return buffer_check(&output->buffer);
}
