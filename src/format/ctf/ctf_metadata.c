#include "format/ctf/ctf_metadata.h"

#include "base/input_limits.h"

#include <ctype.h>

/* perf's samples, and a few kinds of event about tasks. */
enum { CLASS_LIMIT = LIMIT_EVENTS + 16, ALIGNMENT_LIMIT_BITS = 4096 };

/* A token is a word, a quoted string without its quotes, or one other byte. */
struct parser {
    struct ctf_metadata *metadata;
    const char *position, *end;
    size_t line;
    const char *token; /* interned; "" at the end and after a fault */
    uint32_t token_id;
    bool quoted, ended, big_endian, by_perf;
    const char *fault;
};

static void fail(struct parser *parser, const char *fault)
{
    if (!parser->fault)
        parser->fault = fault;
    parser->position = parser->end;
    parser->token = "";
    parser->ended = true;
}

static void move_to(struct parser *parser, const char *position)
{
    for (; parser->position < position; parser->position++)
        parser->line += *parser->position == '\n';
}

static void skip_blanks(struct parser *parser)
{
    while (parser->position < parser->end) {
        size_t left = (size_t)(parser->end - parser->position);
        if (left >= 2 && memcmp(parser->position, "/*", 2) == 0) {
            const char *close = memmem(parser->position + 2, left - 2, "*/", 2);
            move_to(parser, close ? close + 2 : parser->end);
        } else if ((unsigned char)*parser->position <= ' ') {
            move_to(parser, parser->position + 1);
        } else {
            return;
        }
    }
}

static bool is_word_byte(char byte)
{
    return (isascii(byte) && isalnum(byte)) || byte == '_' || byte == '.' || byte == '-';
}

static void advance(struct parser *parser)
{
    skip_blanks(parser);
    const char *start = parser->position, *stop = start, *end = parser->end;
    parser->ended = start == end;
    parser->quoted = start < end && *start == '"';
    if (parser->quoted) {
        for (stop = ++start; stop < end && *stop != '"'; stop++)
            stop += *stop == '\\' && stop + 1 < end;
    } else {
        while (stop < end && is_word_byte(*stop))
            stop++;
        stop += stop == start && stop < end;
    }
    struct string_table *strings = &parser->metadata->strings;
    parser->token_id = string_table_intern(strings, start, (size_t)(stop - start));
    parser->token = string_table_text(strings, parser->token_id);
    move_to(parser, stop + (parser->quoted && stop < end));
}

static const char *take(struct parser *parser)
{
    const char *token = parser->token;
    if (parser->ended)
        fail(parser, "it is cut short");
    advance(parser);
    return token;
}

static bool take_if(struct parser *parser, const char *token)
{
    bool matches = !parser->quoted && string_equal(parser->token, token);
    if (matches)
        advance(parser);
    return matches;
}

static void expect(struct parser *parser, const char *token)
{
    if (!take_if(parser, token))
        fail(parser, parser->ended ? "it is cut short" : "its syntax is not what perf writes");
}

/* False at the brace that ends a block, which is taken, and after a fault. */
static bool block_goes_on(struct parser *parser)
{
    if (parser->ended)
        fail(parser, "it is cut short");
    return !parser->fault && !take_if(parser, "}");
}

static const char *take_value(struct parser *parser)
{
    expect(parser, "=");
    const char *value = take(parser);
    expect(parser, ";");
    return value;
}

static uint32_t alignment_in_bytes(struct parser *parser, const char *text)
{
    uint64_t bits = strtoull(text, NULL, 0);
    if (bits > ALIGNMENT_LIMIT_BITS)
        fail(parser, "an alignment is too large");
    return (uint32_t)CLAMP(bits / 8, 1, ALIGNMENT_LIMIT_BITS / 8);
}

static bool is_big_endian(const struct parser *parser, const char *order)
{
    return string_equal(order, "native") ? parser->big_endian : !string_equal(order, "le");
}

static enum ctf_role role_of(const char *name, bool in_event)
{
    static const struct {
        const char *name;
        enum ctf_role role;
    } roles[] = {
        {"magic", CTF_MAGIC},
        {"content_size", CTF_CONTENT_BITS},
        {"packet_size", CTF_PACKET_BITS},
        {"cpu_id", CTF_CPU},
        {"id", CTF_ID},
        {"timestamp", CTF_TIME},
        {"perf_ip", CTF_IP},
        {"perf_pid", CTF_PID},
        {"perf_tid", CTF_TID},
        {"perf_period", CTF_PERIOD},
        {"perf_callchain", CTF_CHAIN},
        {"pid", CTF_PID},
        {"tid", CTF_TID},
        {"ppid", CTF_PARENT_PID},
        {"ptid", CTF_PARENT_TID},
        {"start", CTF_START},
        {"comm", CTF_TEXT},
        {"filename", CTF_TEXT},
    };
    for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
        if (string_equal(name, roles[i].name) && (roles[i].role >= CTF_IP) == in_event)
            return roles[i].role;
    return CTF_UNUSED;
}

static void parse_type(struct parser *parser, struct ctf_field *field)
{
    bool integer = take_if(parser, "integer");
    if (!integer && !take_if(parser, "string"))
        fail(parser,
             parser->ended ? "it is cut short" : "a field has a type that perf never writes");
    uint64_t bits = 0;
    for (bool open = take_if(parser, "{"); open && block_goes_on(parser);) {
        const char *key = take(parser), *value = take_value(parser);
        if (string_equal(key, "size"))
            bits = strtoull(value, NULL, 0);
        else if (string_equal(key, "align"))
            field->alignment = alignment_in_bytes(parser, value);
        else if (string_equal(key, "byte_order"))
            field->big_endian = is_big_endian(parser, value);
    }
    if (integer && (!bits || bits % 8 || bits > 64))
        fail(parser, "an integer is not 1 to 8 whole bytes");
    field->size = integer ? (uint8_t)(bits / 8) : 0;
}

static void parse_count(struct parser *parser, const struct ctf_struct *type,
                        struct ctf_field *field)
{
    uint32_t name = parser->token_id;
    const char *text = take(parser);
    expect(parser, "]");
    if (*text >= '0' && *text <= '9') {
        field->count = (uint32_t)MIN(strtoull(text, NULL, 0), UINT32_MAX);
        return;
    }
    for (size_t i = 0; i < type->fields.count; i++)
        if (type->fields.items[i].name == name)
            field->count_field = (int)i;
    if (field->count_field == CTF_SCALAR)
        fail(parser, "the length of an array is missing");
}

static struct error *parse_struct(struct parser *parser, bool in_event, struct ctf_struct *type)
{
    expect(parser, "struct");
    expect(parser, "{");
    while (block_goes_on(parser)) {
        struct ctf_field field = {.big_endian = parser->big_endian,
                                  .alignment = 1,
                                  .count = 1,
                                  .count_field = CTF_SCALAR};
        parse_type(parser, &field);
        field.name = parser->token_id;
        field.role = (uint8_t)role_of(take(parser), in_event);
        /* A tracepoint's own "pid" or "comm" comes after perf's fields, and is not the task's. */
        if (ctf_struct_has(type, field.role))
            field.role = CTF_UNUSED;
        if (take_if(parser, "["))
            parse_count(parser, type, &field);
        expect(parser, ";");
        if (type->fields.count == CTF_FIELD_LIMIT)
            fail(parser, "an event has too many fields");
        type->alignment = MAX(type->alignment, field.alignment);
        TRY_ALLOC(vector_push(&type->fields, field));
    }
    if (take_if(parser, "align")) {
        expect(parser, "(");
        uint32_t alignment = alignment_in_bytes(parser, take(parser));
        type->alignment = MAX(type->alignment, alignment);
        expect(parser, ")");
    }
    expect(parser, ";");
    return NULL;
}

static struct error *parse_definition(struct parser *parser, const char *key,
                                      struct ctf_event_class *class)
{
    struct ctf_metadata *metadata = parser->metadata;
    expect(parser, "=");
    if (class && string_equal(key, "fields"))
        return parse_struct(parser, true, &class->payload);
    if (string_equal(key, "packet.header"))
        return parse_struct(parser, false, &metadata->packet_header);
    if (string_equal(key, "packet.context"))
        return parse_struct(parser, false, &metadata->packet_context);
    if (string_equal(key, "event.header"))
        return parse_struct(parser, false, &metadata->event_header);
    fail(parser, "it defines a structure that perf never writes");
    return NULL;
}

static void assign(struct parser *parser, const char *key, const char *value,
                   struct ctf_event_class *class)
{
    struct ctf_metadata *metadata = parser->metadata;
    if (class && string_equal(key, "id"))
        class->id = strtoull(value, NULL, 0);
    else if (class && string_equal(key, "name"))
        class->name = value;
    else if (string_equal(key, "byte_order"))
        parser->big_endian = is_big_endian(parser, value);
    else if (string_equal(key, "host"))
        metadata->host = value;
    else if (string_equal(key, "release"))
        metadata->release = value;
    else if (string_equal(key, "machine"))
        metadata->architecture = value;
    else if (string_equal(key, "tracer_name"))
        parser->by_perf = string_equal(value, "perf");
    else if (string_equal(key, "freq") && !string_equal(value, "1000000000"))
        fail(parser, "its clock does not count nanoseconds");
}

static struct error *parse_block(struct parser *parser)
{
    struct ctf_metadata *metadata = parser->metadata;
    struct ctf_event_class *class = NULL;
    if (string_equal(take(parser), "event")) {
        if (metadata->classes.count == CLASS_LIMIT)
            fail(parser, "it has too many events");
        TRY_ALLOC(vector_push(&metadata->classes, (struct ctf_event_class){.name = ""}));
        class = vector_last(&metadata->classes);
    }
    expect(parser, "{");
    while (block_goes_on(parser)) {
        const char *key = take(parser);
        if (take_if(parser, ":"))
            TRY(parse_definition(parser, key, class));
        else
            assign(parser, key, take_value(parser), class);
    }
    expect(parser, ";");
    return NULL;
}

struct error *ctf_metadata_parse(const char *text, size_t size, struct ctf_metadata *metadata)
{
    struct parser parser = {metadata, text, text + size, .line = 1};
    metadata->host = metadata->release = metadata->architecture = "";
    for (advance(&parser); !parser.ended;)
        TRY(parse_block(&parser));
    TRY_ALLOC(!metadata->strings.failed);
    if (!parser.by_perf)
        fail(&parser, "it was not written by perf");
    if (!ctf_struct_has(&metadata->event_header, CTF_ID) ||
        !ctf_struct_has(&metadata->packet_context, CTF_CONTENT_BITS) ||
        !ctf_struct_has(&metadata->packet_context, CTF_PACKET_BITS))
        fail(&parser, "it does not describe its packets");
    if (!parser.fault)
        return NULL;
    return error_create(ERROR_INPUT,
                        "cannot read the CTF metadata at line %zu: %s; wick reads the folders that "
                        "`perf data convert --all --to-ctf FOLDER` makes",
                        parser.line, parser.fault);
}

void ctf_metadata_deinit(struct ctf_metadata *metadata)
{
    string_table_deinit(&metadata->strings);
    vector_deinit(&metadata->packet_header.fields);
    vector_deinit(&metadata->packet_context.fields);
    vector_deinit(&metadata->event_header.fields);
    vector_for_each (class, &metadata->classes)
        vector_deinit(&class->payload.fields);
    vector_deinit(&metadata->classes);
}

bool ctf_struct_has(const struct ctf_struct *type, enum ctf_role role)
{
    for (size_t i = 0; i < type->fields.count; i++)
        if (type->fields.items[i].role == role)
            return true;
    return false;
}
