#include "base/text.h"

#include <utf8proc.h>

size_t text_decode(const char *text, size_t length, uint32_t *character)
{
    *character = (uint8_t)text[0];
    if (*character < 0x80)
        return 1;
    utf8proc_int32_t decoded;
    utf8proc_ssize_t used =
        utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)MIN(length, 4), &decoded);
    *character = used > 0 ? (uint32_t)decoded : REPLACEMENT_CHARACTER;
    return used > 0 ? (size_t)used : 1;
}

void text_append_character(struct buffer *buffer, uint32_t character)
{
    if (character < 0x80) {
        buffer_append_byte(buffer, (int)character);
        return;
    }
    if (character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        character = REPLACEMENT_CHARACTER;
    uint8_t bytes[4];
    buffer_append(buffer, bytes, (size_t)utf8proc_encode_char((utf8proc_int32_t)character, bytes));
}

bool text_is_control(uint32_t character)
{
    if (character < 0xa0)
        return character < 0x20 || character >= 0x7f;
    return (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069) || character == 0xfffe ||
           character == 0xffff;
}

/* Printable ASCII that every notation here takes as it is. */
static inline bool is_never_escaped(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '&' && byte != '\'' &&
           byte != '<' && byte != '>' && byte != '\\';
}

/* ESCAPE writes a character in its own way and gives true, or leaves it to the default. */
static inline void append_escaped(struct buffer *buffer, const char *text,
                                  bool (*escape)(struct buffer *, uint32_t))
{
    for (const char *end = text + strlen(text); text < end;) {
        const char *plain = text;
        while (is_never_escaped(*text))
            text++;
        buffer_append(buffer, plain, (size_t)(text - plain));
        if (text == end)
            break;
        uint32_t character;
        text += text_decode(text, (size_t)(end - text), &character);
        if (escape && escape(buffer, character))
            continue;
        text_append_character(buffer,
                              text_is_control(character) ? REPLACEMENT_CHARACTER : character);
    }
}

void text_append_printable(struct buffer *buffer, const char *text)
{
    append_escaped(buffer, text, NULL);
}

static bool keep_newline(struct buffer *buffer, uint32_t character)
{
    if (character == '\n')
        buffer_append_byte(buffer, '\n');
    return character == '\n';
}

void text_append_printable_lines(struct buffer *buffer, const char *text)
{
    append_escaped(buffer, text, keep_newline);
}

static bool escape_json(struct buffer *buffer, uint32_t character)
{
    if (character == '"' || character == '\\')
        buffer_printf(buffer, "\\%c", (int)character);
    else if (text_is_control(character) || character == '<' || character == '>' || character == '&')
        buffer_printf(buffer, "\\u%04x", character);
    else
        return false;
    return true;
}

void text_append_json(struct buffer *buffer, const char *text)
{
    buffer_append_byte(buffer, '"');
    append_escaped(buffer, text, escape_json);
    buffer_append_byte(buffer, '"');
}

void text_append_member(struct buffer *buffer, const char *before, const char *key,
                        const char *value)
{
    buffer_printf(buffer, "%s\"%s\": ", before, key);
    if (value)
        text_append_json(buffer, value);
    else
        buffer_append_string(buffer, "null");
}

static bool escape_xml(struct buffer *buffer, uint32_t character)
{
    const char *entity = character == '<'    ? "&lt;"
                         : character == '>'  ? "&gt;"
                         : character == '&'  ? "&amp;"
                         : character == '"'  ? "&quot;"
                         : character == '\'' ? "&#39;"
                                             : NULL;
    if (entity)
        buffer_append_string(buffer, entity);
    return entity != NULL;
}

void text_append_xml(struct buffer *buffer, const char *text)
{
    append_escaped(buffer, text, escape_xml);
}

void text_append_shell(struct buffer *buffer, const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%";
    if (*text && !text[strspn(text, plain)]) {
        buffer_append_string(buffer, text);
        return;
    }
    buffer_append_byte(buffer, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buffer_append_string(buffer, "'\\''");
        else
            buffer_append_byte(buffer, *text);
    }
    buffer_append_byte(buffer, '\'');
}

size_t text_distance(const char *a, const char *b)
{
    enum { LONGEST = 128 };
    size_t a_length = strnlen(a, LONGEST), b_length = strnlen(b, LONGEST);
    size_t row[LONGEST + 1] = {0};
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = diagonal + (a[i - 1] != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}
