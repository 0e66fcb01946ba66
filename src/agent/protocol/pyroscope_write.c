/*
 * Pyroscope's push.v1.PushRequest: a series' labels, and a gzipped pprof profile. The samples have
 * no labels of their own, since the server would make a series of each value.
 */
#include "agent/protocol/messages.h"
#include "agent/protocol/protocol.h"
#include "format/pprof/pprof_schema.h"
#include "object/search.h"

enum { REQUEST_SERIES = 1 };
enum { SERIES_LABEL = 1, SERIES_SAMPLE };
enum { PAIR_NAME = 1, PAIR_VALUE };
enum { SAMPLE_PROFILE = 1, SAMPLE_ID };

static void write_mappings(struct messages *pprof)
{
    struct part *part = pprof->part;
    for (uint32_t id = 1; id < part->tables->modules.count; id++) {
        const struct module *module = &part->tables->modules.items[id];
        protobuf_append_number(&pprof->row, PPROF_MAPPING_ID, id);
        protobuf_append_number(&pprof->row, PPROF_MAPPING_FILE, module->path);
        protobuf_append_number(
            &pprof->row, PPROF_MAPPING_BUILD_ID,
            part_string(part, format_build_id(module->build_id, module->build_id_size).text));
        for (unsigned has = PPROF_MAPPING_HAS_FUNCTIONS; has <= PPROF_MAPPING_HAS_INLINES; has++)
            protobuf_append_number(&pprof->row, has, 1);
        protobuf_append_message(&pprof->document, PPROF_MAPPING, &pprof->row);
    }
}

static void write_code(struct messages *pprof)
{
    const struct part *part = pprof->part;
    for (uint32_t id = 1; id < part->tables->locations.count; id++) {
        const struct location *location = &part->tables->locations.items[id];
        protobuf_append_number(&pprof->row, PPROF_LOCATION_ID, id);
        protobuf_append_number(&pprof->row, PPROF_LOCATION_MAPPING, location->module);
        append_lines(pprof, PPROF_LOCATION_LINE, location);
        protobuf_append_message(&pprof->document, PPROF_LOCATION, &pprof->row);
    }
    for (size_t i = 0; i < part->functions.count; i++) {
        protobuf_append_number(&pprof->row, PPROF_FUNCTION_ID, i + 1);
        protobuf_append_number(&pprof->row, PPROF_FUNCTION_NAME, part->functions.items[i].name);
        protobuf_append_number(&pprof->row, PPROF_FUNCTION_FILE, part->functions.items[i].file);
        protobuf_append_message(&pprof->document, PPROF_FUNCTION, &pprof->row);
    }
}

static struct error *write_profile(struct part *part, struct buffer *gzipped)
{
    const struct profile_type *type = part->series.type;
    cleanup(messages_deinit) struct messages pprof = {part};
    struct buffer *document = &pprof.document;
    append_value_type(&pprof, document, PPROF_SAMPLE_TYPE, type->sample_type, type->sample_unit);
    append_value_type(&pprof, document, PPROF_PERIOD_TYPE, type->period_type, type->period_unit);
    protobuf_append_number(document, PPROF_PERIOD, part->series.period);
    protobuf_append_number(document, PPROF_TIME, part->series.date);
    protobuf_append_number(document, PPROF_DURATION, part->series.duration);
    vector_for_each (sample, &part->samples) {
        part_append_stack(part, sample->stack, &pprof.item);
        protobuf_append_message(&pprof.row, PPROF_SAMPLE_LOCATIONS, &pprof.item);
        protobuf_append_number(&pprof.row, PPROF_SAMPLE_VALUES, sample->weight);
        protobuf_append_message(document, PPROF_SAMPLE, &pprof.row);
    }
    write_mappings(&pprof);
    write_code(&pprof);
    append_strings(part, document, PPROF_STRING);
    TRY(profile_check(part->tables));
    return append_gzip(document, gzipped);
}

static void write_label(struct messages *push, const char *name, const char *value)
{
    append_text(&push->row, PAIR_NAME, name);
    append_text(&push->row, PAIR_VALUE, value);
    protobuf_append_message(&push->section, SERIES_LABEL, &push->row);
}

static struct error *write_request(struct part *part, struct buffer *body)
{
    const struct series *series = &part->series;
    cleanup(messages_deinit) struct messages push = {part};
    write_label(&push, "__name__", series->type->name);
    /* Or the server may take allocations for a running total, and subtract the last profile's. */
    write_label(&push, "__delta__", "false");
    write_label(&push, "service_name", series->service);
    write_label(&push, "host", series->host);
    for (size_t i = 0; i < series->label_count; i++)
        write_label(&push, series->labels[i].key, series->labels[i].value);

    TRY(write_profile(part, &push.item));
    protobuf_append_message(&push.row, SAMPLE_PROFILE, &push.item);
    for (size_t i = 0; i < sizeof(part->id); i++)
        buffer_printf(&push.item, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                      part->id[i]);
    protobuf_append_message(&push.row, SAMPLE_ID, &push.item);
    protobuf_append_message(&push.section, SERIES_SAMPLE, &push.row);
    protobuf_append_message(body, REQUEST_SERIES, &push.section);
    return buffer_check(body);
}

const struct protocol pyroscope_protocol = {
    .name = "pyroscope",
    .path = "/push.v1.PusherService/Push",
    .headers = {"Content-Type: application/proto"},
    .write = write_request,
};
