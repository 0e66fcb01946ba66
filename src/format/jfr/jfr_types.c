#include "format/jfr/jfr_types.h"

#include "base/text.h"
#include "format/stream/span.h"

/* Of records within records, and of the metadata's elements. */
enum { DEEPEST_NESTING = 16 };

enum { STRING_NULL, STRING_EMPTY, STRING_KEY, STRING_UTF8, STRING_UTF16, STRING_LATIN1 };

static uint32_t join_surrogates(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);
}

static void read_utf16(struct cursor *cursor, struct buffer *text)
{
    uint32_t high = 0;
    for (uint64_t left = jfr_varint(cursor); left && !cursor->failed; left--) {
        uint32_t unit = (uint16_t)jfr_varint(cursor);
        if (!text)
            continue;
        bool is_high = (unit & 0xfc00) == 0xd800, is_low = (unit & 0xfc00) == 0xdc00;
        if (high && is_low)
            text_append_character(text, join_surrogates(high, unit));
        else if (high || is_low)
            text_append_character(text, REPLACEMENT_CHARACTER);
        if (!is_high && !is_low)
            text_append_character(text, unit);
        high = is_high ? unit : 0;
    }
}

/* The JVM's own UTF-8 writes a character past U+FFFF as two surrogates, of three bytes each. */
static void append_utf8(struct buffer *text, const uint8_t *at, const uint8_t *end)
{
    while (at < end) {
        if (end - at >= 6 && at[0] == 0xed && at[1] >> 4 == 0xa && at[3] == 0xed &&
            at[4] >> 4 == 0xb) {
            text_append_character(
                text, join_surrogates(at[1] * 64U + at[2] % 64U, at[4] * 64U + at[5] % 64U));
            at += 6;
        } else {
            buffer_append_byte(text, *at++);
        }
    }
}

bool jfr_read_string(struct cursor *cursor, struct buffer *text, uint64_t *key)
{
    uint8_t encoding = cursor_u8(cursor);
    if (encoding == STRING_KEY) {
        *key = jfr_varint(cursor);
    } else if (encoding == STRING_UTF16) {
        read_utf16(cursor, text);
    } else if (encoding == STRING_UTF8 || encoding == STRING_LATIN1) {
        uint64_t length = jfr_varint(cursor);
        const uint8_t *bytes = cursor_bytes(cursor, length);
        if (bytes && text && encoding == STRING_UTF8)
            append_utf8(text, bytes, bytes + length);
        for (size_t i = 0; bytes && text && encoding == STRING_LATIN1 && i < length; i++)
            text_append_character(text, bytes[i]);
    } else if (encoding != STRING_NULL && encoding != STRING_EMPTY) {
        cursor->failed = true;
    }
    return encoding == STRING_KEY;
}

/*
 * Frames are most of a recording, and finding a chunk's constants means stepping over them all. So
 * the bytes that end a varint are counted eight at a time, except where one may be nine bytes long.
 */
static void skip_varints(struct cursor *cursor, uint64_t records, uint32_t each)
{
    const uint64_t ones = 0x0101010101010101;
    size_t at = cursor->position, end = at + cursor_left(cursor);
    uint64_t left = MIN(records, end + 1) * each;
    for (unsigned length = 0; left && at < end;) {
        uint64_t ends = 0;
        if (left > 8 && end - at >= 8) {
            memcpy(&ends, cursor->data + at, 8);
            ends = ~ends >> 7 & ones;
        }
        if (ends && length + (unsigned)__builtin_ctzll(ends) / 8 <= 8) {
            left -= ends * ones >> 56;
            length = (unsigned)__builtin_clzll(ends) / 8;
            at += 8;
        } else {
            length = cursor->data[at++] >= 0x80 && length < 8 ? length + 1 : 0;
            left -= !length;
        }
    }
    cursor->position = at;
    cursor->failed |= left != 0;
}

/* Steps over COUNT values that are no records, and gives the last; see struct jfr_record. */
static uint64_t read_primitives(struct cursor *cursor, enum jfr_encoding encoding, uint64_t count)
{
    uint64_t value = 0, key;
    for (; count && !cursor->failed; count--) {
        value = cursor->position;
        if (encoding == JFR_VARINT)
            value = jfr_varint(cursor);
        else if (encoding == JFR_ONE_BYTE)
            value = cursor_u8(cursor);
        else if (encoding == JFR_STRING)
            jfr_read_string(cursor, NULL, &key);
        else if (encoding == JFR_FLOAT || encoding == JFR_DOUBLE)
            cursor_skip(cursor, encoding == JFR_FLOAT ? 4 : 8);
        else
            cursor->failed = true;
    }
    return value;
}

static enum jfr_encoding encoding_of(const struct jfr_types *types, const struct jfr_field *field)
{
    return field->is_key ? JFR_VARINT : types->types.items[field->type].encoding;
}

static void skip_records(const struct jfr_types *types, const struct jfr_type *type,
                         struct cursor *cursor, uint64_t count)
{
    struct level {
        const struct jfr_type *type;
        uint64_t left; /* records */
        uint32_t next_field;
    } levels[DEEPEST_NESTING];
    levels[0] = (struct level){type, count};
    for (size_t depth = 1; depth && !cursor->failed;) {
        struct level *level = &levels[depth - 1];
        uint32_t field_count = level->type->field_count;
        if (level->type->is_flat || !level->left || !field_count) {
            skip_varints(cursor, level->left, field_count);
            cursor->failed |= level->left && !field_count;
            depth--;
            continue;
        }
        const struct jfr_field *field =
            &types->fields.items[level->type->first_field + level->next_field];
        level->next_field = (level->next_field + 1) % field_count;
        level->left -= !level->next_field;
        count = field->is_array ? jfr_varint(cursor) : 1;
        if (encoding_of(types, field) == JFR_RECORD && depth < DEEPEST_NESTING)
            levels[depth++] = (struct level){&types->types.items[field->type], count};
        else
            read_primitives(cursor, encoding_of(types, field), count);
    }
}

static uint64_t read_field(const struct jfr_types *types, const struct jfr_field *field,
                           struct cursor *cursor)
{
    uint64_t start = cursor->position, count = field->is_array ? jfr_varint(cursor) : 1;
    if (encoding_of(types, field) == JFR_RECORD) {
        skip_records(types, &types->types.items[field->type], cursor, count);
        return start;
    }
    uint64_t value = read_primitives(cursor, encoding_of(types, field), count);
    return field->is_array ? start : value;
}

void jfr_read_record(const struct jfr_types *types, const struct jfr_type *type,
                     struct cursor *cursor, struct jfr_record *record)
{
    record->type = type;
    if (type->is_flat) {
        const struct jfr_field *fields = &types->fields.items[type->first_field];
        struct cursor local = *cursor;
        for (uint32_t i = 0; i < type->field_count && !local.failed; i++)
            record->values[fields[i].name] = jfr_varint(&local);
        *cursor = local;
    } else if (type->encoding == JFR_RECORD && type->field_count) {
        const struct jfr_field *fields = &types->fields.items[type->first_field];
        for (uint32_t i = 0; i < type->field_count && !cursor->failed; i++)
            record->values[fields[i].name] = read_field(types, &fields[i], cursor);
    } else {
        read_primitives(cursor, type->encoding, 1);
    }
    if (unlikely(cursor->failed))
        memset(record->values, 0, sizeof(record->values));
}

/* The metadata is a tree of elements with attributes, whose words are indexes in one list. */
struct parser {
    struct jfr_types *types;
    struct cursor *cursor;
    VECTOR(const char *) words;
    uint32_t type; /* the one whose fields are being read */
};

struct element {
    const char *tag, *name, *id, *type, *dimension, *is_key, *value;
};

static const char *read_word(struct parser *parser)
{
    uint64_t index = jfr_varint(parser->cursor);
    parser->cursor->failed |= index >= parser->words.count;
    return parser->cursor->failed ? "" : parser->words.items[index];
}

static struct element read_element(struct parser *parser)
{
    struct element element = {read_word(parser), "", "", "", "0", "", ""};
    const struct {
        const char *key, **value;
    } attributes[] = {
        {"name", &element.name},           {"id", &element.id},
        {"class", &element.type},          {"dimension", &element.dimension},
        {"constantPool", &element.is_key}, {"value", &element.value},
    };
    for (uint64_t left = jfr_varint(parser->cursor); left && !parser->cursor->failed; left--) {
        const char *key = read_word(parser), *value = read_word(parser);
        for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
            if (string_equal(key, attributes[i].key))
                *attributes[i].value = value;
    }
    return element;
}

/* A field may name its type before that is described. */
static struct error *intern_type(struct parser *parser, const char *id_text, uint32_t *index)
{
    enum { LONGEST_ID = 20 };
    struct jfr_types *types = parser->types;
    uint64_t id = 0;
    parser->cursor->failed |= !span_decimal(span_over(id_text, strnlen(id_text, LONGEST_ID)), &id);
    if (!map_find(&types->indexes, id)) {
        TRY_ALLOC(map_set(&types->indexes, id, types->types.count));
        TRY_ALLOC(vector_push(&types->types, (struct jfr_type){.name = ""}));
    }
    *index = (uint32_t)*map_find(&types->indexes, id);
    return NULL;
}

static enum jfr_pool pool_of_type(const char *name)
{
    static const struct {
        const char *name;
        enum jfr_pool pool;
    } pools[] = {
        {"Symbol", JFR_POOL_WORDS},          {"ThreadState", JFR_POOL_WORDS},
        {"Thread", JFR_POOL_THREADS},        {"Class", JFR_POOL_CLASSES},
        {"Method", JFR_POOL_METHODS},        {"StackTrace", JFR_POOL_STACKS},
        {"FrameType", JFR_POOL_FRAME_TYPES},
    };
    static const char *const packages[] = {"java.lang.", "jdk.types.", "com.oracle.jfr.types."};
    for (size_t i = 0; i < ARRAY_SIZE(packages); i++)
        for (size_t j = 0; starts_with(name, packages[i]) && j < ARRAY_SIZE(pools); j++)
            if (string_equal(name + strlen(packages[i]), pools[j].name))
                return pools[j].pool;
    return JFR_POOL_OTHER;
}

static struct error *add_type(struct parser *parser, const struct element *element)
{
    static const struct {
        const char *name;
        enum jfr_encoding encoding;
    } primitives[] = {
        {"long", JFR_VARINT},      {"int", JFR_VARINT},    {"short", JFR_VARINT},
        {"char", JFR_VARINT},      {"byte", JFR_ONE_BYTE}, {"float", JFR_FLOAT},
        {"boolean", JFR_ONE_BYTE}, {"double", JFR_DOUBLE}, {"java.lang.String", JFR_STRING},
    };
    TRY(intern_type(parser, element->id, &parser->type));
    struct jfr_type *type = &parser->types->types.items[parser->type];
    *type = (struct jfr_type){element->name, JFR_RECORD, pool_of_type(element->name),
                              (uint32_t)parser->types->fields.count};
    for (size_t i = 0; i < ARRAY_SIZE(primitives); i++)
        if (string_equal(element->name, primitives[i].name))
            type->encoding = primitives[i].encoding;
    return NULL;
}

static enum jfr_name name_of_field(const char *name)
{
    static const char *const names[JFR_NAME_COUNT] = {
        [JFR_START_TIME] = "startTime",
        [JFR_DURATION] = "duration",
        [JFR_THREAD] = "eventThread",
        [JFR_STACK_TRACE] = "stackTrace",
        [JFR_STATE] = "state",
        [JFR_SAMPLES] = "samples",
        [JFR_TIME_SPAN] = "timeSpan",
        [JFR_SAMPLING_PERIOD] = "samplingPeriod",
        [JFR_LOST_SAMPLES] = "lostSamples",
        [JFR_WEIGHT] = "weight",
        [JFR_SIZE] = "size",
        [JFR_ALLOCATION_SIZE] = "allocationSize",
        [JFR_TLAB_SIZE] = "tlabSize",
        [JFR_AMOUNT] = "amount",
        [JFR_PID] = "pid",
        [JFR_NAME] = "name",
        [JFR_VALUE] = "value",
        [JFR_OS_NAME] = "osName",
        [JFR_OS_THREAD_ID] = "osThreadId",
        [JFR_JAVA_NAME] = "javaName",
        [JFR_VIRTUAL] = "virtual",
        [JFR_TRUNCATED] = "truncated",
        [JFR_FRAMES] = "frames",
        [JFR_METHOD] = "method",
        [JFR_LINE_NUMBER] = "lineNumber",
        [JFR_TYPE] = "type",
    };
    if (string_equal(name, "sampledThread"))
        return JFR_THREAD;
    /* The one field of a symbol, and that of a frame's type. */
    if (string_equal(name, "string") || string_equal(name, "description"))
        return JFR_NAME;
    for (enum jfr_name i = JFR_UNUSED + 1; i < JFR_NAME_COUNT; i++)
        if (string_equal(name, names[i]))
            return i;
    return JFR_UNUSED;
}

static struct error *add_field(struct parser *parser, const struct element *element)
{
    struct jfr_types *types = parser->types;
    struct jfr_field field = {
        .name = (uint8_t)name_of_field(element->name),
        .is_key = string_equal(element->is_key, "true"),
        .is_array = !string_equal(element->dimension, "0"),
    };
    TRY(intern_type(parser, element->type, &field.type));
    TRY_ALLOC(vector_push(&types->fields, field));
    struct jfr_type *type = &types->types.items[parser->type];
    type->field_count++;
    if (type->encoding == JFR_RECORD)
        type->named[field.name] = (uint32_t)types->fields.count;
    return NULL;
}

/* The root holds "metadata", which holds each "class", whose "field"s have annotations. */
static struct error *read_tree(struct parser *parser)
{
    enum { CLASS_DEPTH = 2 };
    struct {
        uint64_t left; /* children */
        enum { IN_OTHER, IN_CLASS, IN_FIELD } kind;
    } parents[DEEPEST_NESTING + 1] = {{1}};
    for (size_t depth = 0; !parser->cursor->failed;) {
        while (depth && !parents[depth].left)
            depth--;
        if (!parents[depth].left--)
            break;
        struct element element = read_element(parser);
        parents[depth + 1].kind = IN_OTHER;
        if (depth == CLASS_DEPTH && string_equal(element.tag, "class")) {
            parents[depth + 1].kind = IN_CLASS;
            TRY(add_type(parser, &element));
        } else if (parents[depth].kind == IN_CLASS && string_equal(element.tag, "field")) {
            parents[depth + 1].kind = IN_FIELD;
            TRY(add_field(parser, &element));
        } else if (parents[depth].kind == IN_FIELD && string_equal(element.value, "TICKS")) {
            vector_last(&parser->types->fields)->is_in_ticks = true;
        }
        parents[++depth].left = jfr_varint(parser->cursor);
        parser->cursor->failed |= depth == DEEPEST_NESTING;
    }
    return NULL;
}

static struct error *read_words(struct parser *parser)
{
    struct string_table *strings = &parser->types->strings;
    cleanup_buffer struct buffer text = {0};
    for (uint64_t left = jfr_varint(parser->cursor), key; left && !parser->cursor->failed; left--) {
        buffer_clear(&text);
        jfr_read_string(parser->cursor, &text, &key);
        uint32_t id = string_table_intern(strings, buffer_string(&text), text.length);
        TRY_ALLOC(!text.failed && !strings->failed &&
                  vector_push(&parser->words, string_table_text(strings, id)));
    }
    return NULL;
}

static void find_flat_types(struct jfr_types *types)
{
    vector_for_each (type, &types->types) {
        type->is_flat = type->encoding == JFR_RECORD && type->field_count;
        for (uint32_t i = 0; i < type->field_count; i++) {
            const struct jfr_field *field = &types->fields.items[type->first_field + i];
            type->is_flat &= !field->is_array && encoding_of(types, field) == JFR_VARINT;
        }
    }
}

struct error *jfr_types_read(struct jfr_types *types, struct cursor *cursor)
{
    struct parser parser = {types, cursor};
    /* Its time, duration and number. */
    for (int i = 0; i < 3; i++)
        jfr_varint(cursor);
    struct error *error = read_words(&parser);
    if (!error)
        error = read_tree(&parser);
    vector_deinit(&parser.words);
    find_flat_types(types);
    return error;
}

void jfr_types_deinit(struct jfr_types *types)
{
    vector_deinit(&types->types);
    vector_deinit(&types->fields);
    map_deinit(&types->indexes);
    string_table_deinit(&types->strings);
}

const struct jfr_type *jfr_find_type(const struct jfr_types *types, uint64_t id)
{
    const uint64_t *index = map_find(&types->indexes, id);
    return index && types->types.items[*index].encoding ? &types->types.items[*index] : NULL;
}
