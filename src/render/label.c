#include "render/label.h"

#include "base/text.h"

#include <ctype.h>
#include <utf8proc.h>

/* The character that starts TEXT: gives its bytes, and sets its columns. */
static size_t measure_character(const char *text, size_t *columns)
{
    *columns = 1;
    if ((uint8_t)*text < 0x80)
        return 1;
    uint32_t character;
    size_t used = text_decode(text, strnlen(text, 4), &character);
    *columns = (size_t)utf8proc_charwidth((utf8proc_int32_t)character);
    return used;
}

static size_t span_width(const char *text, const char *end)
{
    size_t width = 0;
    for (size_t columns; text < end; width += columns)
        text += measure_character(text, &columns);
    return width;
}

size_t label_width(const char *text)
{
    return span_width(text, text + strlen(text));
}

static void append_ascii(struct buffer *label, const char *name)
{
    for (size_t columns; *name; name += measure_character(name, &columns))
        buffer_append_byte(label, *name >= ' ' && *name <= '~' ? *name : '?');
}

static bool is_word_byte(char byte)
{
    return isalnum((uint8_t)byte) || byte == '_';
}

/* Whether AT, which follows "::", opens the arguments of Rust's `f::<T>`. */
static bool is_turbofish(const char *at)
{
    return *at == '<' && !starts_with(at, "<impl ");
}

/* Whether the "<" at AT opens arguments: not `operator<`, nor the start of `<T as Trait>::f`. */
static bool opens_arguments(const char *name, const char *at)
{
    static const char keyword[] = "operator";
    size_t length = sizeof(keyword) - 1, before = (size_t)(at - name);
    if (before >= length && memcmp(at - length, keyword, length) == 0)
        return false;
    return before && (is_word_byte(at[-1]) || (at[-1] == ':' && is_turbofish(at)));
}

/* The ">" that closes the "<" at OPEN, or NULL. */
static const char *closing_angle(const char *open)
{
    size_t depth = 0;
    for (const char *at = open; *at; at++) {
        if (*at == '<')
            depth++;
        else if (*at == '>' && at[-1] != '-' && --depth == 0)
            return at;
    }
    return NULL;
}

static void append_without_arguments(struct buffer *label, const char *name, const char *mark)
{
    bool balanced = true;
    for (const char *at = name; *at; at++) {
        buffer_append_byte(label, *at);
        if (!balanced || *at != '<' || !opens_arguments(name, at))
            continue;
        const char *close = closing_angle(at);
        balanced = close != NULL;
        if (close && close - at > 3) {
            buffer_append_string(label, mark);
            at = close - 1;
        }
    }
}

/* Rust's `<Type as Trait>::f` and `module::<impl Trait for Type>::f` become `Type::f`. */
static void append_without_trait(struct buffer *label, const char *name)
{
    const char *open = *name == '<' ? name : strstr(name, "::<impl ");
    open = open ? strchr(open, '<') : NULL;
    const char *close = open ? closing_angle(open) : NULL;
    if (close && starts_with(close, ">::")) {
        const char *type = open + (starts_with(open, "<impl ") ? strlen("<impl ") : 1);
        const char *implementer = memmem(type, (size_t)(close - type), " for ", strlen(" for "));
        type = implementer ? implementer + strlen(" for ") : type;
        const char *trait = memmem(type, (size_t)(close - type), " as ", strlen(" as "));
        buffer_append(label, type, (size_t)((trait ? trait : close) - type));
        name = close + 1;
    }
    buffer_append_string(label, name);
}

/* Whether what follows a dot is a name of its own, unlike the ends of `f.cold` and `libc.so.6`. */
static bool starts_member(const char *text)
{
    static const char *const suffixes[] = {"cold", "constprop", "isra", "llvm", "lto_priv", "part",
                                           "so",   "js",        "py",   "rb",   "abi0"};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        if (starts_with(text, suffixes[i]) && !is_word_byte(text[strlen(suffixes[i])]))
            return false;
    return isalpha((uint8_t)*text) || *text == '_' || *text == '(';
}

/* Arguments, closures and a lambda's call say nothing without the function that they are of. */
static bool belongs_to_name_before(const char *rest, bool after_lambda)
{
    return is_turbofish(rest) || *rest == '{' || (after_lambda && starts_with(rest, "operator()"));
}

/* What follows NAME's first namespace, package, class or folder; or NULL if it has none. */
static const char *after_namespace(const char *name)
{
    if (*name == '/' && name[strcspn(name + 1, "/ ") + 1] == '/')
        return strchr(name + 1, '/');
    size_t depth = 0;
    bool dotted = true; /* after a space or a colon, dots and slashes belong to a file's name */
    for (const char *at = name; *at; at++) {
        if (strchr("<([{", *at)) {
            depth++;
        } else if (strchr(">)]}", *at)) {
            depth -= depth > 0;
        } else if (depth == 0 && at[0] == ':' && at[1] == ':') {
            const char *rest = at + strspn(at, ":");
            if (!belongs_to_name_before(rest, at > name && at[-1] == '}'))
                return *rest ? rest : NULL;
            at = rest - 1;
        } else if (depth == 0 && dotted) {
            if (at > name && (*at == '/' || *at == '.') && starts_member(at + 1))
                return at + 1;
            dotted = !strchr(" :./", *at);
        }
    }
    return NULL;
}

/* Appends as much of TEXT's start as fits in WIDTH columns. */
static void append_start(struct buffer *label, const char *text, size_t width)
{
    const char *end = text;
    while (*end) {
        size_t columns, used = measure_character(end, &columns);
        if (columns > width)
            break;
        width -= columns;
        end += used;
    }
    buffer_append(label, text, (size_t)(end - text));
}

static void append_shortened(struct buffer *label, const char *name, size_t width, const char *mark)
{
    size_t needed = label_width(name), mark_width = label_width(mark);
    for (const char *rest; needed > width && (rest = after_namespace(name));) {
        needed -= span_width(name, rest);
        name = rest;
        if (needed + mark_width <= width)
            buffer_append_string(label, mark);
    }
    if (needed <= width) {
        buffer_append_string(label, name);
    } else if (width > mark_width) {
        append_start(label, name, width - mark_width);
        buffer_append_string(label, mark);
    } else {
        append_start(label, name, width);
    }
}

void label_append(struct buffer *label, const char *name, size_t width, bool ascii)
{
    size_t start = label->length;
    if (ascii)
        append_ascii(label, name);
    else
        text_append_printable(label, name);
    const char *whole = buffer_string(label);
    if (label->failed || label_width(whole + start) <= width)
        return;

    const char *mark = ascii ? ".." : "…";
    cleanup_buffer struct buffer brief = {0}, briefer = {0};
    append_without_arguments(&brief, whole + start, mark);
    label->length = start;
    bool fits = label_width(buffer_string(&brief)) <= width;
    (fits ? buffer_append_string : append_without_trait)(&briefer, buffer_string(&brief));
    append_shortened(label, buffer_string(&briefer), width, mark);
    label->failed |= brief.failed || briefer.failed;
}
