#include "compat/name_attributes.h"

#include "base/text.h"

#include <ctype.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

enum field { TITLE, HREF, TARGET, ID, CLASS, G_EXTRA, A_EXTRA, FIELD_COUNT };
static const char *const field_keys[FIELD_COUNT] = {
    "title=", "href=", "target=", "id=", "class=", "g_extra=", "a_extra="};

/* The length of the entity that starts TEXT, or 0. */
static size_t read_entity(const char *text, uint32_t *character)
{
    static const struct {
        const char *text;
        uint8_t character;
    } named[] = {{"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}};
    for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
        *character = named[i].character;
        if (starts_with(text, named[i].text))
            return strlen(named[i].text);
    }
    if (!starts_with(text, "&#"))
        return 0;
    bool hexadecimal = text[2] == 'x';
    const char *digits = text + 2 + hexadecimal;
    char *end;
    unsigned long number = strtoul(digits, &end, hexadecimal ? 16 : 10);
    *character = (uint32_t)MIN(number, UINT32_MAX);
    return isxdigit((uint8_t)*digits) && number && *end == ';' ? (size_t)(end + 1 - text) : 0;
}

void append_without_entities(struct buffer *plain, const char *text)
{
    while (*text) {
        uint32_t character;
        size_t length = *text == '&' ? read_entity(text, &character) : 0;
        if (length)
            text_append_character(plain, character);
        else
            buffer_append_byte(plain, *text);
        text += MAX(length, 1);
    }
}

static void append_value(struct buffer *xml, const char *value)
{
    cleanup_buffer struct buffer plain = {0};
    append_without_entities(&plain, value);
    text_append_xml(xml, buffer_string(&plain));
    xml->failed |= plain.failed;
}

/* XML allows an attribute once, so the first stays. */
static void append_attribute(struct buffer *tag, const char *name, const char *value)
{
    if (!value)
        return;
    size_t start = tag->length;
    buffer_printf(tag, " %s=\"", name);
    const char *text = buffer_string(tag);
    if (tag->failed || strstr(text, text + start) != text + start) {
        tag->length = start;
        return;
    }
    append_value(tag, value);
    buffer_append_byte(tag, '"');
}

/* Other prefixes than these would need a namespace that the picture does not declare. */
static size_t attribute_name_length(const char *text)
{
    size_t prefix =
        starts_with(text, "xlink:") || starts_with(text, "xml:") ? strcspn(text, ":") + 1 : 0;
    if (!strspn(text + prefix, LETTERS))
        return 0;
    return prefix + strspn(text + prefix, LETTERS "0123456789-.");
}

static struct error *append_extra(struct buffer *tag, char *extra)
{
    while (extra && *(extra += strspn(extra, " "))) {
        size_t length = attribute_name_length(extra);
        char *equals = extra + length + strspn(extra + length, " ");
        char *quote = *equals == '=' ? equals + 1 + strspn(equals + 1, " ") : NULL;
        char *end = quote && (*quote == '"' || *quote == '\'') ? strchr(quote + 1, *quote) : NULL;
        if (!length || !end)
            return error_create(ERROR_INPUT, "'%s' is not an XML attribute; write name=\"value\"",
                                extra);
        extra[length] = *end = '\0';
        append_attribute(tag, extra, quote + 1);
        extra = end + 1;
    }
    return NULL;
}

static struct error *make_markup(struct arena *arena, char **fields, struct frame_markup *markup)
{
    cleanup_buffer struct buffer xml = {0};
    buffer_append_string(&xml, fields[HREF] ? "<a" : "<g");
    if (fields[HREF]) {
        append_attribute(&xml, "xlink:href", fields[HREF]);
        append_attribute(&xml, "target", fields[TARGET] ? fields[TARGET] : "_top");
        TRY(append_extra(&xml, fields[A_EXTRA]));
    }
    append_attribute(&xml, "id", fields[ID]);
    append_attribute(&xml, "class", fields[CLASS]);
    TRY(append_extra(&xml, fields[G_EXTRA]));
    buffer_append_byte(&xml, '>');
    *markup = (struct frame_markup){arena_copy_string(arena, buffer_string(&xml)),
                                    fields[HREF] ? "</a>" : "</g>"};
    TRY_ALLOC(markup->opening);
    if (fields[TITLE]) {
        buffer_clear(&xml);
        append_value(&xml, fields[TITLE]);
        markup->title = arena_copy_string(arena, buffer_string(&xml));
        TRY_ALLOC(markup->title);
    }
    return buffer_check(&xml);
}

static struct error *parse_line(struct name_attributes *attributes, char *line)
{
    const char *name = strsep(&line, "\t");
    if (!line)
        return error_create(
            ERROR_INPUT, "no tab follows the function's name; write NAME, a tab, then key=value");
    char *fields[FIELD_COUNT] = {0};
    for (char *pair; (pair = strsep(&line, "\t"));)
        for (size_t field = 0; field < FIELD_COUNT; field++)
            if (starts_with(pair, field_keys[field]) && pair[strlen(field_keys[field])])
                fields[field] = pair + strlen(field_keys[field]);

    size_t id = string_table_intern(&attributes->names, name, strlen(name));
    TRY_ALLOC(!attributes->names.failed &&
              vector_resize(&attributes->markups, MAX(attributes->markups.count, id + 1)));
    return make_markup(&attributes->arena, fields, &attributes->markups.items[id]);
}

struct error *name_attributes_parse(struct name_attributes *attributes, char *text)
{
    size_t number = 1;
    for (char *line; (line = strsep(&text, "\n")); number++) {
        line[strcspn(line, "\r")] = '\0';
        if (!line[strspn(line, " \t")] || (*line == '#' && !strchr(line, '\t')))
            continue;
        struct error *error = parse_line(attributes, line);
        if (error)
            return error_wrap(error, "line %zu", number);
    }
    return NULL;
}

const struct frame_markup *name_attributes_find(const void *context, const char *name)
{
    const struct name_attributes *attributes = context;
    if (!attributes->markups.count)
        return NULL;
    uint32_t id = string_table_find(&attributes->names, name, strlen(name));
    const struct frame_markup *markup = &attributes->markups.items[id];
    return (id || !*name) && markup->opening ? markup : NULL;
}

void name_attributes_deinit(struct name_attributes *attributes)
{
    string_table_deinit(&attributes->names);
    vector_deinit(&attributes->markups);
    arena_deinit(&attributes->arena);
}
