#include "bench/json_text.h"

#define SPACES " \t\r\n"

/* The length of the string that TEXT starts, with its quotes; an open one ends with its line. */
static size_t string_length(const char *text)
{
    size_t length = 1;
    while (text[length] && text[length] != '"' && text[length] != '\n')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length + (text[length] == '"');
}

static size_t comment_length(const char *text)
{
    if (*text == '#' || starts_with(text, "//"))
        return strcspn(text, "\n");
    const char *end = starts_with(text, "/*") ? strstr(text + 2, "*/") : NULL;
    return end ? (size_t)(end + 2 - text) : 0;
}

void json_text_relax(char *text)
{
    for (char *at = text; *at; at++)
        if (*at == '\r' && at[1] != '\n')
            *at = '\n';
    char *comma = NULL;
    for (char *at = text; *at;) {
        size_t comment = comment_length(at);
        for (size_t i = 0; i < comment; i++)
            at[i] = at[i] == '\n' ? '\n' : ' ';
        if (comma && (*at == '}' || *at == ']'))
            *comma = ' ';
        if (!strchr(SPACES, *at))
            comma = *at == ',' ? at : NULL;
        at += comment ? comment : *at == '"' ? string_length(at) : 1;
    }
}

/* Goes past the next MARK that is outside every string and bracket. */
static struct json_place pass(struct json_place place, char mark)
{
    for (long depth = 0; *place.at && depth >= 0;) {
        char character = *place.at;
        place.at += character == '"' ? string_length(place.at) : 1;
        if (character == mark && depth == 0)
            break;
        place.line += character == '\n';
        depth += (character == '{' || character == '[') - (character == '}' || character == ']');
    }
    for (; *place.at && strchr(SPACES, *place.at); place.at++)
        place.line += *place.at == '\n';
    return place;
}

struct json_place json_first_key(struct json_place object)
{
    return pass(object, '{');
}

struct json_place json_value_of(struct json_place key)
{
    return pass(key, ':');
}

struct json_place json_next_key(struct json_place key)
{
    return pass(key, ',');
}
