/*
 * OpenTelemetry's ExportProfilesServiceRequest, as of schema 1.10: one resource with one profile,
 * and a dictionary. Row 0 of each of the dictionary's tables is blank, as it is in wick's.
 */
#include "agent/protocol/messages.h"
#include "agent/protocol/protocol.h"
#include "object/search.h"
#include "version.h"

enum { REQUEST_RESOURCE_PROFILES = 1, REQUEST_DICTIONARY };
enum { OWNER = 1, OWNED }; /* ResourceProfiles and ScopeProfiles are laid out alike */
enum { RESOURCE_ATTRIBUTE = 1 };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE };
enum { VALUE_STRING = 1 };
enum { SCOPE_NAME = 1, SCOPE_VERSION };
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_TIME,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_ID,
};
enum { SAMPLE_STACK = 1, SAMPLE_VALUES = 4 };
enum { MAPPINGS = 1, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS };
enum { MAPPING_FILE = 4, MAPPING_ATTRIBUTES };
enum { LOCATION_MAPPING = 1, LOCATION_LINE = 3 };
enum { FUNCTION_NAME = 1, FUNCTION_FILE = 3 };
enum { STACK_LOCATIONS = 1 };
enum { RESPONSE_PARTIAL_SUCCESS = 1 };
enum { PARTIAL_REJECTED = 1, PARTIAL_MESSAGE };

/*
 * Into `section`. Servers know CPU time as a count of samples, each worth the period. wick weighs
 * each sample by the time that really passed, which only a period of one nanosecond keeps exact.
 */
static void write_profile(struct messages *otlp)
{
    const struct part *part = otlp->part;
    const struct profile_type *type = part->series.type;
    struct buffer *profile = &otlp->section;
    bool counted = string_equal(type->name, "process_cpu");
    uint64_t period = counted ? 1 : MAX(part->series.period, 1);
    append_value_type(otlp, profile, PROFILE_SAMPLE_TYPE, counted ? "samples" : type->sample_type,
                      counted ? "count" : type->sample_unit);
    for (size_t i = 0; i < part->samples.count; i++) {
        protobuf_append_number(&otlp->row, SAMPLE_STACK, i + 1);
        buffer_append_varint(&otlp->item, part->samples.items[i].weight);
        protobuf_append_message(&otlp->row, SAMPLE_VALUES, &otlp->item);
        protobuf_append_message(profile, PROFILE_SAMPLE, &otlp->row);
    }
    protobuf_append_fixed64(profile, PROFILE_TIME, part->series.date);
    protobuf_append_number(profile, PROFILE_DURATION, part->series.duration);
    /* Pyroscope takes an absent type for no type at all, but an empty one for off-CPU time's. */
    append_value_type(otlp, profile, PROFILE_PERIOD_TYPE, type->period_type, type->period_unit);
    protobuf_append_number(profile, PROFILE_PERIOD, *type->period_type ? period : 0);
    protobuf_append_bytes(profile, PROFILE_ID, part->id, sizeof(part->id));
}

/* Into `section`. */
static void write_attribute(struct messages *otlp, const char *key, const char *value)
{
    append_text(&otlp->row, ATTRIBUTE_KEY, key);
    append_text(&otlp->item, VALUE_STRING, value);
    protobuf_append_message(&otlp->row, ATTRIBUTE_VALUE, &otlp->item);
    protobuf_append_message(&otlp->section, RESOURCE_ATTRIBUTE, &otlp->row);
}

static void write_resource_profiles(struct messages *otlp)
{
    const struct series *series = &otlp->part->series;
    cleanup_buffer struct buffer resource = {0}, scope = {0};
    write_attribute(otlp, "service.name", series->service);
    write_attribute(otlp, "host.name", series->host);
    for (size_t i = 0; i < series->label_count; i++)
        write_attribute(otlp, series->labels[i].key, series->labels[i].value);
    protobuf_append_message(&resource, OWNER, &otlp->section);
    append_text(&otlp->section, SCOPE_NAME, "wick");
    append_text(&otlp->section, SCOPE_VERSION, WICK_VERSION);
    protobuf_append_message(&scope, OWNER, &otlp->section);
    write_profile(otlp);
    protobuf_append_message(&scope, OWNED, &otlp->section);
    protobuf_append_message(&resource, OWNED, &scope);
    protobuf_append_message(&otlp->document, REQUEST_RESOURCE_PROFILES, &resource);
}

/* A build id is an attribute of its mapping. */
static void write_mappings(struct messages *otlp)
{
    struct part *part = otlp->part;
    size_t attributes = 0;
    for (uint32_t id = 1; id < part->tables->modules.count; id++) {
        const struct module *module = &part->tables->modules.items[id];
        if (module->build_id_size) {
            protobuf_append_number(&otlp->row, ATTRIBUTE_KEY,
                                   part_string(part, "process.executable.build_id.gnu"));
            append_text(&otlp->item, VALUE_STRING,
                        format_build_id(module->build_id, module->build_id_size).text);
            protobuf_append_message(&otlp->row, ATTRIBUTE_VALUE, &otlp->item);
            protobuf_append_message(&otlp->section, ATTRIBUTES, &otlp->row);
            buffer_append_varint(&otlp->item, ++attributes);
            protobuf_append_message(&otlp->row, MAPPING_ATTRIBUTES, &otlp->item);
        }
        protobuf_append_number(&otlp->row, MAPPING_FILE, module->path);
        protobuf_append_message(&otlp->section, MAPPINGS, &otlp->row);
    }
}

static void write_dictionary(struct messages *otlp)
{
    const struct part *part = otlp->part;
    struct buffer *dictionary = &otlp->section;
    for (unsigned table = MAPPINGS; table <= STACKS; table++)
        if (table != STRINGS)
            protobuf_append_message(dictionary, table, &otlp->row);
    write_mappings(otlp);
    for (uint32_t id = 1; id < part->tables->locations.count; id++) {
        const struct location *location = &part->tables->locations.items[id];
        protobuf_append_number(&otlp->row, LOCATION_MAPPING, location->module);
        append_lines(otlp, LOCATION_LINE, location);
        protobuf_append_message(dictionary, LOCATIONS, &otlp->row);
    }
    vector_for_each (function, &part->functions) {
        protobuf_append_number(&otlp->row, FUNCTION_NAME, function->name);
        protobuf_append_number(&otlp->row, FUNCTION_FILE, function->file);
        protobuf_append_message(dictionary, FUNCTIONS, &otlp->row);
    }
    vector_for_each (sample, &part->samples) {
        part_append_stack(part, sample->stack, &otlp->item);
        protobuf_append_message(&otlp->row, STACK_LOCATIONS, &otlp->item);
        protobuf_append_message(dictionary, STACKS, &otlp->row);
    }
    append_strings(part, dictionary, STRINGS);
    protobuf_append_message(&otlp->document, REQUEST_DICTIONARY, dictionary);
}

static struct error *write_request(struct part *part, struct buffer *body)
{
    cleanup(messages_deinit) struct messages otlp = {part};
    write_resource_profiles(&otlp);
    write_dictionary(&otlp);
    TRY(profile_check(part->tables));
    return append_gzip(&otlp.document, body);
}

static bool was_rejected(struct cursor response, struct buffer *words)
{
    struct cursor message = {0};
    bool rejected = false;
    for (struct protobuf_field outer, field; protobuf_next(&response, &outer);)
        while (outer.number == RESPONSE_PARTIAL_SUCCESS && protobuf_next(&outer.bytes, &field)) {
            rejected |= field.number == PARTIAL_REJECTED && field.value;
            message = field.number == PARTIAL_MESSAGE ? field.bytes : message;
        }
    if (rejected)
        buffer_append(words, message.data, message.size);
    return rejected;
}

const struct protocol otlp_protocol = {
    .name = "otlp",
    .path = "/v1development/profiles",
    .headers = {"Content-Type: application/x-protobuf", "Content-Encoding: gzip"},
    .write = write_request,
    .was_rejected = was_rejected,
};
