#include "format/perf_data/perf_header.h"

#include "base/input_limits.h"

#include <inttypes.h>

enum {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOST,
    FEATURE_RELEASE,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
};

enum {
    TYPE_ATTRIBUTE = 64,
    TYPE_TRACEPOINT_NAME,
    TYPE_BUILD_ID = 67,
    TYPE_EVENT_UPDATE = 78,
    TYPE_FEATURE = 80,
};

/* Positions among the one-bit fields of perf_event_attr. */
enum { FLAG_INHERIT = 1, FLAG_NO_USER = 4, FLAG_NO_KERNEL, FLAG_FREQUENCY = 10, FLAG_ID_ALL = 18 };

enum { UPDATE_NAME = 2, MISC_BUILD_ID_HAS_SIZE = 1 << 15, BUILD_ID_FIELD_SIZE = 24 };

void perf_header_deinit(struct perf_header *header)
{
    vector_deinit(&header->attributes);
    map_deinit(&header->ids);
    string_table_deinit(&header->paths);
    vector_deinit(&header->build_ids);
}

static void name_by_type(struct perf_attribute *attribute)
{
    static const char *const hardware[] = {
        "cycles",
        "instructions",
        "cache-references",
        "cache-misses",
        "branches",
        "branch-misses",
        "bus-cycles",
        "stalled-cycles-frontend",
        "stalled-cycles-backend",
        "ref-cycles",
    };
    static const char *const software[] = {
        "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
        "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
        "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
    };
    char *name = attribute->name;
    uint64_t config = attribute->config;
    const char *mode = attribute->user_only ? ":u" : attribute->kernel_only ? ":k" : "";
    if (attribute->type == PERF_TYPE_HARDWARE && (uint32_t)config < ARRAY_SIZE(hardware))
        snprintf(name, EVENT_TEXT_SIZE, "%s%s", hardware[(uint32_t)config], mode);
    else if (attribute->type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software))
        snprintf(name, EVENT_TEXT_SIZE, "%s%s", software[config], mode);
    else if (attribute->type == PERF_TYPE_TRACEPOINT)
        snprintf(name, EVENT_TEXT_SIZE, "tracepoint:%" PRIu64, config);
    else
        snprintf(name, EVENT_TEXT_SIZE, "%u/config=0x%" PRIx64 "/%s", attribute->type, config,
                 mode);
}

/* A big-endian compiler fills each byte of a bit field from the top. */
static bool flag_is_set(const uint8_t *flags, unsigned position, bool big_endian)
{
    return flags[position / 8] >> (big_endian ? 7 - position % 8 : position % 8) & 1;
}

struct error *perf_header_add_attribute(struct perf_header *header, struct cursor attr,
                                        struct cursor ids)
{
    bool big = header->big_endian;
    struct perf_attribute attribute = {.type = cursor_u32(&attr), .layout.big_endian = big};
    struct perf_layout *layout = &attribute.layout;
    cursor_u32(&attr);
    attribute.config = cursor_u64(&attr);
    uint64_t rate = cursor_u64(&attr);
    layout->sample_type = cursor_u64(&attr);
    layout->read_format = cursor_u64(&attr);
    const uint8_t *flags = cursor_bytes(&attr, sizeof(uint64_t));
    if (!flags)
        return cursor_check(&attr, "the description of an event");
    /* In the oldest versions these lie past the end, and so read as zero. */
    cursor_seek(&attr, offsetof(struct perf_event_attr, branch_sample_type));
    layout->branch_sample_type = cursor_u64(&attr);
    layout->user_register_mask = cursor_u64(&attr);

    bool by_frequency = flag_is_set(flags, FLAG_FREQUENCY, big);
    attribute.frequency = by_frequency ? rate : 0;
    layout->period = by_frequency ? 1 : rate;
    layout->sample_id_all = flag_is_set(flags, FLAG_ID_ALL, big);
    attribute.inherit = flag_is_set(flags, FLAG_INHERIT, big);
    attribute.user_only = flag_is_set(flags, FLAG_NO_KERNEL, big);
    attribute.kernel_only = flag_is_set(flags, FLAG_NO_USER, big);
    name_by_type(&attribute);

    if (header->attributes.count == LIMIT_EVENTS)
        return error_create(ERROR_INPUT, "it has more events than the limit of %u; record fewer",
                            LIMIT_EVENTS);
    while (cursor_left(&ids) >= sizeof(uint64_t))
        TRY_ALLOC(map_set(&header->ids, cursor_u64(&ids), header->attributes.count));
    TRY_ALLOC(vector_push(&header->attributes, attribute));
    return NULL;
}

/* FIELD holds text, and NULs after it. An empty one changes nothing. */
static void copy_text(struct cursor field, char *text, size_t size)
{
    size_t length = MIN(cursor_left(&field), size - 1);
    const uint8_t *bytes = cursor_bytes(&field, length);
    if (length && *bytes)
        snprintf(text, size, "%.*s", (int)length, (const char *)bytes);
}

static void read_text(struct cursor *section, char *text, size_t size)
{
    copy_text(cursor_slice(section, cursor_u32(section)), text, size);
}

static struct error *read_build_id(struct perf_header *header, struct cursor record)
{
    cursor_u32(&record);
    unsigned misc = cursor_u16(&record);
    cursor_skip(&record, sizeof(uint16_t) + sizeof(uint32_t)); /* the size, and a pid */
    const uint8_t *field = cursor_bytes(&record, BUILD_ID_FIELD_SIZE);
    const char *path = cursor_string(&record);
    if (record.failed || !*path || (misc & PERF_RECORD_MISC_CPUMODE_MASK) > PERF_RECORD_MISC_USER)
        return NULL;
    struct perf_build_id id = {.size = PERF_BUILD_ID_SIZE};
    if (misc & MISC_BUILD_ID_HAS_SIZE)
        id.size = MIN(field[PERF_BUILD_ID_SIZE], PERF_BUILD_ID_SIZE);
    else /* Older versions pad a shorter id with zeros. */
        while (id.size && memcmp(field + id.size - 4, "\0\0\0", 4) == 0)
            id.size -= 4;
    memcpy(id.bytes, field, id.size);

    uint32_t index = string_table_intern(&header->paths, path, strlen(path));
    TRY_ALLOC(index && vector_resize(&header->build_ids, string_table_count(&header->paths)));
    struct perf_build_id *known = &header->build_ids.items[index];
    id.ambiguous = known->size && memcmp(known, &id, sizeof(id)) != 0;
    *known = id;
    return NULL;
}

static struct error *read_build_ids(struct perf_header *header, struct cursor section)
{
    while (cursor_left(&section)) {
        struct cursor ahead = section;
        cursor_skip(&ahead, offsetof(struct perf_event_header, size));
        uint16_t size = cursor_u16(&ahead);
        if (size < PERF_HEADER_SIZE)
            break;
        TRY(read_build_id(header, cursor_slice(&section, size)));
    }
    return NULL;
}

static void read_event_names(struct perf_header *header, struct cursor section)
{
    uint32_t count = cursor_u32(&section), attr_size = cursor_u32(&section);
    for (size_t position = 0; position < count && !section.failed; position++) {
        cursor_skip(&section, attr_size);
        uint64_t id_count = cursor_u32(&section);
        struct cursor name = cursor_slice(&section, cursor_u32(&section));
        struct cursor ids = cursor_slice(&section, id_count * sizeof(uint64_t));
        const uint64_t *found = id_count ? map_find(&header->ids, cursor_u64(&ids)) : NULL;
        size_t index = found ? *found : position;
        if (index < header->attributes.count)
            copy_text(name, header->attributes.items[index].name, EVENT_TEXT_SIZE);
    }
}

bool perf_header_wants_feature(uint64_t feature)
{
    return feature == FEATURE_BUILD_ID || feature == FEATURE_HOST || feature == FEATURE_RELEASE ||
           feature == FEATURE_ARCHITECTURE || feature == FEATURE_EVENT_NAMES ||
           feature == FEATURE_DIRECTORY;
}

struct error *perf_header_add_feature(struct perf_header *header, uint64_t feature,
                                      struct cursor section)
{
    if (feature == FEATURE_BUILD_ID)
        return read_build_ids(header, section);
    if (feature == FEATURE_HOST)
        read_text(&section, header->host, sizeof(header->host));
    else if (feature == FEATURE_RELEASE)
        read_text(&section, header->release, sizeof(header->release));
    else if (feature == FEATURE_ARCHITECTURE)
        read_text(&section, header->architecture, sizeof(header->architecture));
    else if (feature == FEATURE_EVENT_NAMES)
        read_event_names(header, section);
    else if (feature == FEATURE_DIRECTORY)
        header->split = cursor_u64(&section) != 0;
    return NULL;
}

static struct error *read_attribute_record(struct perf_header *header, struct cursor body)
{
    struct cursor ahead = body;
    cursor_u32(&ahead);
    uint32_t size = cursor_u32(&ahead);
    struct cursor attr = cursor_slice(&body, size ? size : PERF_ATTR_SIZE_VER0);
    return perf_header_add_attribute(header, attr, body);
}

static void read_tracepoint_name(struct perf_header *header, struct cursor body)
{
    uint64_t config = cursor_u64(&body);
    vector_for_each (attribute, &header->attributes)
        if (attribute->type == PERF_TYPE_TRACEPOINT && attribute->config == config)
            copy_text(body, attribute->name, EVENT_TEXT_SIZE);
}

static void read_event_update(struct perf_header *header, struct cursor body)
{
    uint64_t what = cursor_u64(&body);
    const uint64_t *index = map_find(&header->ids, cursor_u64(&body));
    if (what == UPDATE_NAME && index)
        copy_text(body, header->attributes.items[*index].name, EVENT_TEXT_SIZE);
}

struct error *perf_header_add_record(struct perf_header *header, struct cursor record)
{
    struct cursor body = record;
    uint32_t type = cursor_u32(&body);
    cursor_u32(&body);
    if (type == TYPE_ATTRIBUTE)
        return read_attribute_record(header, body);
    if (type == TYPE_BUILD_ID)
        return read_build_id(header, record);
    if (type == TYPE_FEATURE) {
        uint64_t feature = cursor_u64(&body);
        return perf_header_add_feature(header, feature, body);
    }
    if (type == TYPE_TRACEPOINT_NAME)
        read_tracepoint_name(header, body);
    else if (type == TYPE_EVENT_UPDATE)
        read_event_update(header, body);
    return NULL;
}

const struct perf_attribute *perf_header_find_attribute(const struct perf_header *header,
                                                        uint64_t id)
{
    /* The records that perf makes up, for what ran before it started, have the id 0. */
    if (!id || header->attributes.count == 1)
        return header->attributes.items;
    const uint64_t *index = map_find(&header->ids, id);
    return index ? &header->attributes.items[*index] : NULL;
}

const struct perf_build_id *perf_header_find_build_id(const struct perf_header *header,
                                                      const char *path)
{
    uint32_t index = string_table_find(&header->paths, path, strlen(path));
    const struct perf_build_id *id = index ? &header->build_ids.items[index] : NULL;
    return id && id->size && !id->ambiguous ? id : NULL;
}
