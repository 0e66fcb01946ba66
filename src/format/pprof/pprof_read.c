/* Reads pprof's profile.proto. Its tables refer to each other in any order, so each has a pass. */
#include "base/input_limits.h"
#include "format/code_names.h"
#include "format/import.h"
#include "format/pprof/pprof_drop.h"
#include "format/pprof/pprof_schema.h"
#include "format/pprof/pprof_types.h"
#include "format/pprof/protobuf.h"
#include "model/labels.h"
#include "symbol/demangle.h"

#include <inttypes.h>

struct mapping {
    uint64_t start, offset;
    uint32_t module;
};

struct reader {
    struct profile *profile;
    const struct reporter *reporter;
    struct cursor document;
    u32_vector strings; /* the file's index to the profile's id */
    struct sample_types types;
    VECTOR(struct mapping) mappings;
    /* By the file's ids: */
    struct map mapping_ids; /* an index in `mappings` */
    struct map functions;   /* a name and a file */
    struct map locations;   /* an enum dropped and the profile's location */
    struct drop_rule drop_rule;
    bool some_untimed, some_without_cpu;

    VECTOR(struct frame) frames;
    VECTOR(struct label) labels;
    u64_vector path, values;
    struct buffer text;
};

static void reader_deinit(struct reader *reader)
{
    vector_deinit(&reader->strings);
    vector_deinit(&reader->types.list);
    vector_deinit(&reader->mappings);
    map_deinit(&reader->mapping_ids);
    map_deinit(&reader->functions);
    map_deinit(&reader->locations);
    drop_rule_deinit(&reader->drop_rule);
    vector_deinit(&reader->frames);
    vector_deinit(&reader->labels);
    vector_deinit(&reader->path);
    vector_deinit(&reader->values);
    buffer_deinit(&reader->text);
}

static struct error *damaged(const struct cursor *message, const char *what)
{
    return error_create(ERROR_INPUT,
                        "the pprof profile is cut short or damaged at byte %" PRIu64
                        ": %s; fetch or write it again",
                        message->origin + message->position, what);
}

static struct error *find_string(const struct reader *reader, const struct cursor *message,
                                 uint64_t index, uint32_t *id)
{
    if (index >= reader->strings.count)
        return damaged(message, "a string is missing");
    *id = reader->strings.items[index];
    return NULL;
}

static struct error *read_string(struct reader *reader, struct cursor message)
{
    uint32_t id = profile_intern_text(reader->profile, (const char *)message.data, message.size);
    TRY_ALLOC(vector_push(&reader->strings, id));
    return NULL;
}

static struct error *read_sample_type(struct reader *reader, struct cursor message)
{
    uint64_t fields[PPROF_TYPE_FIELDS];
    uint32_t name_id = 0, unit_id = 0;
    if (!protobuf_read_numbers(message, fields, ARRAY_SIZE(fields)))
        return damaged(&message, "a sample type is malformed");
    TRY(find_string(reader, &message, fields[PPROF_TYPE_NAME], &name_id));
    TRY(find_string(reader, &message, fields[PPROF_TYPE_UNIT], &unit_id));
    return sample_types_add(&reader->types, name_id, unit_id);
}

static struct error *find_negatives(struct reader *reader, struct cursor message)
{
    reader->values.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);)
        if (field.number == PPROF_SAMPLE_VALUES)
            TRY(protobuf_read_repeated(&field, LIMIT_EVENTS, "a list of values", &reader->values));
    sample_types_note_negatives(&reader->types, &reader->values);
    return NULL;
}

static struct error *read_mapping(struct reader *reader, struct cursor message)
{
    struct profile *profile = reader->profile;
    uint64_t fields[PPROF_MAPPING_FIELDS];
    struct module module = {0};
    uint32_t build_id = 0;
    if (!protobuf_read_numbers(message, fields, ARRAY_SIZE(fields)))
        return damaged(&message, "a mapping is malformed");
    TRY(find_string(reader, &message, fields[PPROF_MAPPING_FILE], &module.path));
    TRY(find_string(reader, &message, fields[PPROF_MAPPING_BUILD_ID], &build_id));
    module.kind = (uint8_t)kind_of_module_path(profile_string(profile, module.path));
    module.build_id_size = build_id_from_text(profile_string(profile, build_id), module.build_id);
    struct mapping mapping = {0};
    if (module.path || module.build_id_size)
        mapping.module = profile_intern_module(profile, &module);
    /* Kernel and JIT code keep the addresses that they ran at. */
    if (mapping.module && module.kind != FRAME_KERNEL && module.kind != FRAME_JIT) {
        mapping.start = fields[PPROF_MAPPING_START];
        mapping.offset = fields[PPROF_MAPPING_OFFSET];
    }
    TRY_ALLOC(map_set(&reader->mapping_ids, fields[PPROF_MAPPING_ID], reader->mappings.count));
    TRY_ALLOC(vector_push(&reader->mappings, mapping));
    return NULL;
}

static uint32_t intern_text(struct reader *reader)
{
    uint32_t id = profile_intern_string(reader->profile, buffer_string(&reader->text));
    buffer_clear(&reader->text);
    return id;
}

static struct error *read_function(struct reader *reader, struct cursor message)
{
    uint64_t fields[PPROF_FUNCTION_FIELDS];
    uint32_t name = 0, symbol_id = 0, file = 0;
    if (!protobuf_read_numbers(message, fields, ARRAY_SIZE(fields)))
        return damaged(&message, "a function is malformed");
    TRY(find_string(reader, &message, fields[PPROF_FUNCTION_NAME], &name));
    TRY(find_string(reader, &message, fields[PPROF_FUNCTION_SYMBOL], &symbol_id));
    TRY(find_string(reader, &message, fields[PPROF_FUNCTION_FILE], &file));
    const char *symbol = profile_string(reader->profile, symbol_id);
    if (starts_with(symbol, "_Z") || starts_with(symbol, "_R")) {
        demangle_append(&reader->text, symbol, strlen(symbol));
        name = intern_text(reader);
    } else if (!name) {
        name = symbol_id;
    }
    TRY(drop_rule_judge(&reader->drop_rule, reader->profile, name));
    TRY_ALLOC(map_set(&reader->functions, fields[PPROF_FUNCTION_ID], pack_pair(name, file)));
    return NULL;
}

/* Leaves the named lines of a location in `frames`, the real function first. */
static struct error *read_lines(struct reader *reader, struct cursor message, enum frame_kind kind)
{
    reader->frames.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        uint64_t line[PPROF_LINE_FIELDS];
        if (field.number != PPROF_LOCATION_LINE)
            continue;
        if (!protobuf_read_numbers(field.bytes, line, ARRAY_SIZE(line)))
            return damaged(&field.bytes, "a line is malformed");
        const uint64_t *function = map_find(&reader->functions, line[PPROF_LINE_FUNCTION]);
        if (!function && line[PPROF_LINE_FUNCTION])
            return damaged(&field.bytes, "a line's function is missing");
        if (!function || !(*function >> 32))
            continue;
        if (reader->frames.count == UINT16_MAX)
            return damaged(&field.bytes, "a location has more than 65,535 inlined functions");
        struct frame frame = frame_from_name(reader->profile, (uint32_t)(*function >> 32),
                                             (uint32_t)*function, kind);
        frame.line = line[PPROF_LINE_NUMBER] <= UINT32_MAX ? (uint32_t)line[PPROF_LINE_NUMBER] : 0;
        frame.flags = FRAME_INLINED;
        TRY_ALLOC(vector_push(&reader->frames, frame));
    }
    struct frame *frames = reader->frames.items;
    for (size_t low = 0, high = reader->frames.count; low + 1 < high; low++, high--) {
        struct frame swapped = frames[low];
        frames[low] = frames[high - 1];
        frames[high - 1] = swapped;
    }
    if (reader->frames.count)
        frames[0].flags = 0;
    return NULL;
}

static bool is_address_name(const char *name, const char *module)
{
    return *module && starts_with(name, module) && starts_with(name + strlen(module), "+0x");
}

/* Code without a name keeps its address, so that it can be named later. */
static uint32_t intern_location(struct reader *reader, uint32_t module, uint64_t address)
{
    struct profile *profile = reader->profile;
    const char *module_name = profile_module_name(profile, module);
    struct frame frame = {.kind = profile->modules.items[module].kind, .flags = FRAME_UNNAMED};
    if (reader->frames.count) {
        frame.name = reader->frames.items[0].name;
        if (reader->frames.count > 1 || !address ||
            !is_address_name(profile_string(profile, frame.name), module_name))
            return profile_intern_named(profile, module, reader->frames.items,
                                        reader->frames.count);
    } else {
        buffer_printf(&reader->text, "%s%s0x%" PRIx64, module_name, *module_name ? "+" : "",
                      address);
        frame.name = intern_text(reader);
    }
    if (!module)
        return profile_intern_named(profile, 0, &frame, 1);
    uint32_t location = profile_intern_location(profile, module, address, 0);
    if (location)
        profile_set_frames(profile, location, &frame, 1, NAMING_SETTLED);
    return location;
}

static struct error *read_location(struct reader *reader, struct cursor message)
{
    uint64_t fields[PPROF_LOCATION_FIELDS];
    if (!protobuf_read_numbers(message, fields, ARRAY_SIZE(fields)))
        return damaged(&message, "a location is malformed");
    const uint64_t *index = map_find(&reader->mapping_ids, fields[PPROF_LOCATION_MAPPING]);
    struct mapping mapping = index ? reader->mappings.items[*index] : (struct mapping){0};
    TRY(read_lines(reader, message, reader->profile->modules.items[mapping.module].kind));
    uint64_t address = fields[PPROF_LOCATION_ADDRESS];
    if (address >= mapping.start)
        address = address - mapping.start + mapping.offset;
    enum dropped dropped =
        drop_rule_cut(&reader->drop_rule, reader->frames.items, &reader->frames.count);
    uint32_t location = intern_location(reader, mapping.module, address);
    TRY_ALLOC(map_set(&reader->locations, fields[PPROF_LOCATION_ID], pack_pair(dropped, location)));
    return NULL;
}

/* The labels for which the model has a field. */
enum known_label { THREAD, PROCESS, PID, TID, TIME, CPU, EVENT, BASE, LABEL_COUNT };

struct known_labels {
    uint32_t texts[LABEL_COUNT];
    uint64_t numbers[LABEL_COUNT];
    bool present[LABEL_COUNT];
};

static struct error *read_label(struct reader *reader, struct cursor message,
                                struct known_labels *labels)
{
    /* Writers have never agreed on these. */
    static const struct {
        const char *key;
        enum known_label label;
    } known[] = {
        {"thread", THREAD},
        {"thread_name", THREAD},
        {"thread name", THREAD},
        {"thread.name", THREAD},
        {"thread_comm", THREAD},
        {"process", PROCESS},
        {"comm", PROCESS},
        {"pid", PID},
        {"process_id", PID},
        {"process.pid", PID},
        {"tid", TID},
        {"thread_id", TID},
        {"thread id", TID},
        {"thread.id", TID},
        {"timestamp_ns", TIME},
        {"end_timestamp_ns", TIME},
        {"cpu", CPU},
        {PPROF_EVENT_LABEL, EVENT},
        {"pprof::base", BASE}, /* marks the old profile's samples, as their sign does */
    };
    uint64_t fields[PPROF_LABEL_FIELDS];
    uint32_t key = 0, text = 0, unit = 0;
    if (!protobuf_read_numbers(message, fields, ARRAY_SIZE(fields)))
        return damaged(&message, "a label is malformed");
    TRY(find_string(reader, &message, fields[PPROF_LABEL_KEY], &key));
    TRY(find_string(reader, &message, fields[PPROF_LABEL_TEXT], &text));
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (!string_equal(profile_string(reader->profile, key), known[i].key))
            continue;
        enum known_label label = known[i].label;
        labels->present[label] = true;
        labels->texts[label] = text;
        labels->numbers[label] = text ? strtoull(profile_string(reader->profile, text), NULL, 10)
                                      : fields[PPROF_LABEL_NUMBER];
        return NULL;
    }
    TRY(find_string(reader, &message, fields[PPROF_LABEL_UNIT], &unit));
    struct label other = {.key = key, .text = text};
    if (!text) {
        other.unit = unit;
        other.number = (int64_t)fields[PPROF_LABEL_NUMBER];
    }
    /* One past the limit is enough to have the sample refused. */
    TRY_ALLOC(reader->labels.count > LIMIT_LABELS || vector_push(&reader->labels, other));
    return NULL;
}

static void apply_labels(struct reader *reader, const struct known_labels *labels,
                         struct sample *sample)
{
    struct thread thread = {
        .pid = (uint32_t)labels->numbers[PID],
        .tid = (uint32_t)labels->numbers[labels->present[TID] ? TID : PID],
        .name = labels->texts[labels->texts[THREAD] ? THREAD : PROCESS],
        .process_name = labels->texts[PROCESS],
    };
    if (thread.pid || thread.tid || thread.name)
        sample->thread = profile_intern_thread(reader->profile, &thread);
    sample->labels = labels_intern(reader->profile, reader->labels.items, reader->labels.count);
    sample->time = labels->numbers[TIME];
    reader->some_untimed |= !labels->present[TIME];
    sample->cpu =
        labels->present[CPU] ? (uint16_t)MIN(labels->numbers[CPU], CPU_UNKNOWN) : CPU_UNKNOWN;
    reader->some_without_cpu |= !labels->present[CPU];
}

/* As in pprof, nothing is dropped until a location has been kept, so that no stack is left empty.
 */
static struct error *intern_path(struct reader *reader, const struct cursor *message,
                                 uint32_t *stack)
{
    bool may_drop = false;
    for (size_t i = reader->path.count; i--;) {
        const uint64_t *location = map_find(&reader->locations, reader->path.items[i]);
        if (!location)
            return damaged(message, "a sample's location is missing");
        enum dropped dropped = (enum dropped)(*location >> 32);
        if (!may_drop || dropped != DROPPED_ALL)
            *stack = profile_intern_stack(reader->profile, *stack, (uint32_t)*location);
        if (may_drop && dropped)
            break;
        may_drop |= !dropped;
    }
    return NULL;
}

static struct error *read_sample(struct reader *reader, struct cursor message)
{
    struct known_labels labels = {0};
    reader->path.count = reader->values.count = reader->labels.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number == PPROF_SAMPLE_LOCATIONS)
            TRY(protobuf_read_repeated(&field, LIMIT_STACK_DEPTH, "a stack", &reader->path));
        else if (field.number == PPROF_SAMPLE_VALUES)
            TRY(protobuf_read_repeated(&field, LIMIT_EVENTS, "a list of values", &reader->values));
        else if (field.number == PPROF_SAMPLE_LABEL)
            TRY(read_label(reader, field.bytes, &labels));
    }
    if (message.failed || reader->values.count != reader->types.list.count)
        return damaged(&message, "a sample lacks one value for each sample type");
    struct sample sample = {0};
    TRY(intern_path(reader, &message, &sample.stack));
    apply_labels(reader, &labels, &sample);
    reporter_progress(reader->reporter, "reading samples", message.origin, reader->document.size);
    return sample_types_add_values(&reader->types, sample, &reader->values, labels.numbers[EVENT]);
}

static struct error *read_table(struct reader *reader, enum pprof_profile_field table,
                                struct error *(*read_row)(struct reader *, struct cursor))
{
    struct cursor document = reader->document;
    for (struct protobuf_field field; protobuf_next(&document, &field);)
        if (field.number == table && field.delimited)
            TRY(read_row(reader, field.bytes));
    if (document.failed)
        return damaged(&document, "a field has no end");
    return profile_check(reader->profile);
}

/* The period is that of the event which the period's type names. */
static struct error *read_period_type(struct reader *reader, struct cursor message)
{
    uint64_t type[PPROF_TYPE_FIELDS], fields[PPROF_FIELDS];
    uint32_t name = 0;
    if (!protobuf_read_numbers(message, type, ARRAY_SIZE(type)) ||
        !protobuf_read_numbers(reader->document, fields, ARRAY_SIZE(fields)))
        return damaged(&message, "the period's type is malformed");
    TRY(find_string(reader, &message, type[PPROF_TYPE_NAME], &name));
    if (fields[PPROF_PERIOD] <= UINT32_MAX)
        sample_types_set_period(&reader->types, name, fields[PPROF_PERIOD]);
    return NULL;
}

/* What the file says of how it is to be shown: which frames to drop, and which sample type. */
static struct error *read_preferences(struct reader *reader)
{
    struct profile *profile = reader->profile;
    struct cursor *document = &reader->document;
    uint64_t fields[PPROF_FIELDS];
    uint32_t drop = 0, keep = 0, name = 0;
    if (!protobuf_read_numbers(*document, fields, ARRAY_SIZE(fields)))
        return damaged(document, "a field has no end");
    TRY(find_string(reader, document, fields[PPROF_DROP_FRAMES], &drop));
    TRY(find_string(reader, document, fields[PPROF_KEEP_FRAMES], &keep));
    TRY(find_string(reader, document, fields[PPROF_DEFAULT_SAMPLE_TYPE], &name));
    sample_types_prefer(&reader->types, name);
    return drop_rule_init(&reader->drop_rule, profile, profile_string(profile, drop),
                          profile_string(profile, keep));
}

static void describe_recording(struct reader *reader)
{
    struct profile *profile = reader->profile;
    vector_for_each (event, &profile->events) {
        event->flags |= reader->some_untimed ? EVENT_AGGREGATED : EVENT_TIMED;
        event->flags |= reader->some_without_cpu ? 0 : EVENT_HAS_CPU;
        if (reader->some_untimed)
            event_forget_times(event);
    }
    uint64_t fields[PPROF_FIELDS];
    if (!protobuf_read_numbers(reader->document, fields, ARRAY_SIZE(fields)) ||
        (fields[PPROF_TIME] | fields[PPROF_DURATION]) > INT64_MAX)
        return;
    /* No sample has a time, so the clock may start anywhere but at 0, which means unknown. */
    if (reader->some_untimed || !profile->events.items[0].count) {
        profile->start_time = fields[PPROF_DURATION] != 0;
        profile->end_time = profile->start_time + fields[PPROF_DURATION];
    }
    if (fields[PPROF_TIME]) {
        buffer_append_decimal(&reader->text, fields[PPROF_TIME]);
        profile_set_attribute(profile, ATTRIBUTE_STARTED, buffer_string(&reader->text));
    }
}

static struct error *read_pprof(struct import *import)
{
    const char *bytes;
    size_t size;
    TRY(input_peek_all(import->input, &bytes, &size));
    cleanup(reader_deinit) struct reader reader = {
        .profile = import->profile,
        .reporter = import->reporter,
        .document = cursor_over(bytes, size),
        .types.profile = import->profile,
    };
    TRY(read_table(&reader, PPROF_STRING, read_string));
    TRY(read_table(&reader, PPROF_SAMPLE, find_negatives));
    TRY(read_table(&reader, PPROF_SAMPLE_TYPE, read_sample_type));
    if (!reader.types.list.count)
        return damaged(&reader.document, "it has no sample type");
    TRY(read_preferences(&reader));
    TRY(read_table(&reader, PPROF_MAPPING, read_mapping));
    TRY(read_table(&reader, PPROF_FUNCTION, read_function));
    TRY(read_table(&reader, PPROF_LOCATION, read_location));
    TRY(read_table(&reader, PPROF_SAMPLE, read_sample));
    struct cursor document = reader.document, period_type = {0};
    for (struct protobuf_field field; protobuf_next(&document, &field);)
        if (field.number == PPROF_PERIOD_TYPE)
            period_type = field.bytes;
    TRY(read_period_type(&reader, period_type));
    TRY(sample_types_explain_negatives(&reader.types));
    describe_recording(&reader);
    return buffer_check(&reader.text);
}

static bool fits_schema(const struct protobuf_field *field)
{
    uint64_t unused;
    if (field->number == PPROF_STRING)
        return field->delimited;
    if (field->number < PPROF_STRING || field->number == PPROF_PERIOD_TYPE)
        return field->delimited && protobuf_read_numbers(field->bytes, &unused, 1);
    return field->number == PPROF_COMMENT || (field->number < PPROF_FIELDS && !field->delimited);
}

/* A sample type is only numbers. OpenTelemetry's profiles have messages in that field. */
static bool holds_message(struct cursor message)
{
    struct protobuf_field first;
    return protobuf_next(&message, &first) && first.delimited;
}

/* There is no magic number: the fields must fit the schema, and hold bytes that text never does. */
static enum confidence detect_pprof(const struct input_head *head)
{
    enum { ENOUGH_FIELDS = 16 };
    struct cursor document = cursor_over(head->bytes, head->size);
    size_t fields = 0, end = 0;
    bool has_type = false, binary = false;
    for (struct protobuf_field field; fields < ENOUGH_FIELDS && protobuf_next(&document, &field);
         fields++) {
        if (!fits_schema(&field) ||
            (field.number == PPROF_SAMPLE_TYPE && holds_message(field.bytes)))
            return CONFIDENCE_NONE;
        has_type |= field.number == PPROF_SAMPLE_TYPE && field.bytes.size;
        end = document.position;
    }
    for (size_t i = 0; i < end; i++)
        binary |= (unsigned char)head->bytes[i] < '\t';
    if (!binary || (!has_type && fields < 3))
        return CONFIDENCE_NONE;
    return has_type && fields >= 3 ? CONFIDENCE_CERTAIN : CONFIDENCE_WEAK;
}

const struct importer pprof_importer = {
    .name = "pprof",
    .title = "pprof",
    .detect = detect_pprof,
    .read = read_pprof,
};
