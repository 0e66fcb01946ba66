#include "base/search/pattern_syntax.h"

#include <ctype.h>

enum { DEEPEST_GROUP = 200 };

struct translator {
    const char *at;
    struct buffer *out;
    const char *fault;
};

static void append_literal(struct buffer *out, char byte)
{
    buffer_printf(out, isalnum((uint8_t)byte) ? "%c" : "\\x%02x", (uint8_t)byte);
}

/* One character between brackets, which may be written as [.x.] or [=x=]. */
static char take_list_character(struct translator *self)
{
    const char *at = self->at;
    if (at[0] != '[' || (at[1] != '.' && at[1] != '='))
        return *self->at++;
    if (!at[2] || at[3] != at[1] || at[4] != ']') {
        self->fault = "[. and [= must enclose one character";
        return 0;
    }
    self->at += strlen("[.x.]");
    return at[2];
}

/* Copies [:alpha:] and the like, or \d, \s or \w, if that comes next. */
static bool translate_class(struct translator *self)
{
    const char *at = self->at;
    size_t length = 0;
    if (at[0] == '\\' && at[1] && strchr("dsw", at[1])) {
        length = 2;
    } else if (starts_with(at, "[:")) {
        size_t letters = strspn(at + 2, "abcdefghijklmnopqrstuvwxyz");
        if (starts_with(at + 2 + letters, ":]"))
            length = letters + strlen("[::]");
        else
            self->fault = "[: must be followed by a class's name and :]";
    }
    buffer_append(self->out, at, length);
    self->at += length;
    return length || self->fault;
}

/* What follows a [. Here a backslash is a character like any other, and so is a leading ]. */
static void translate_list(struct translator *self)
{
    buffer_append_string(self->out, *self->at == '^' ? "[^" : "[");
    self->at += *self->at == '^';
    for (const char *first = self->at;
         *self->at && !self->fault && (*self->at != ']' || self->at == first);) {
        if (translate_class(self))
            continue;
        self->at += starts_with(self->at, "\\\\"); /* so that [\\d] is no digit */
        append_literal(self->out, take_list_character(self));
        if (self->at[0] == '-' && self->at[1] && self->at[1] != ']') {
            self->at++;
            buffer_append_byte(self->out, '-');
            append_literal(self->out, take_list_character(self));
        }
    }
    if (*self->at == ']')
        buffer_append_byte(self->out, *self->at++);
    else if (!self->fault)
        self->fault = "a [ has no ]";
}

/* Translates an operator that matches a position, such as ^ or \<, if one comes next. */
static bool translate_anchor(struct translator *self)
{
    static const char *const anchors[][2] = {
        {"^", "\\A"},   {"$", "\\z"},   {"\\`", "\\A"},        {"\\'", "\\z"},
        {"\\b", "\\b"}, {"\\B", "\\B"}, {"\\<", "\\b(?=\\w)"}, {"\\>", "\\b(?!\\w)"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(anchors); i++) {
        if (starts_with(self->at, anchors[i][0])) {
            buffer_append_string(self->out, anchors[i][1]);
            self->at += strlen(anchors[i][0]);
            return true;
        }
    }
    return false;
}

/* A character, a set of characters or a back-reference. */
static void translate_atom(struct translator *self)
{
    char first = *self->at++;
    if (first == '[')
        translate_list(self);
    else if (first == '.')
        buffer_append_byte(self->out, '.');
    else if (strchr("*+?{", first))
        self->fault = "a repeat has nothing before it";
    else if (first != '\\')
        append_literal(self->out, first);
    else if (!*self->at)
        self->fault = "it ends in a backslash";
    else if (strchr("dDsSwW", *self->at))
        buffer_printf(self->out, "\\%c", *self->at++);
    else if (strchr("123456789", *self->at))
        buffer_printf(self->out, "\\g{%c}", *self->at++);
    else
        append_literal(self->out, *self->at++);
}

/* {2}, {2,}, {2,3} or {,3}. */
static void translate_interval(struct translator *self)
{
    static const char digits[] = "0123456789";
    const char *inside = self->at + 1, *end = inside + strspn(inside, digits);
    if (*end == ',')
        end += 1 + strspn(end + 1, digits);
    if (*end != '}' || end == inside) {
        self->fault = "a { must be followed by counts and a }";
        return;
    }
    buffer_append_string(self->out, *inside == ',' ? "{0" : "{");
    buffer_append(self->out, inside, (size_t)(end + 1 - inside));
    self->at = end + 1;
}

static void enclose_from(struct buffer *out, size_t start)
{
    size_t length = out->length - start;
    buffer_append_string(out, "(?:");
    if (out->failed)
        return;
    memmove(out->data + start + 3, out->data + start, length);
    memcpy(out->data + start, "(?:", 3);
    buffer_append_byte(out, ')');
}

/*
 * The repeats of what was translated from START on. In POSIX one repeat after another repeats the
 * repeat, where in PCRE2 a+? is lazy and a++ possessive.
 */
static void translate_repeats(struct translator *self, size_t start, bool is_atom)
{
    struct buffer *out = self->out;
    for (size_t count = 0; !self->fault && *self->at && strchr("*+?{", *self->at); count++) {
        if (count > DEEPEST_GROUP)
            self->fault = "too many repeats follow each other";
        if (count)
            enclose_from(out, start);
        if (*self->at == '{') {
            translate_interval(self);
            continue;
        }
        /* A run of these comes to one of them. */
        char repeat = *self->at;
        for (; *self->at && strchr("*+?", *self->at); self->at++)
            if (*self->at != repeat)
                repeat = '*';
        /* PCRE2's automaton keeps a state for each length that a+ has matched, but one for aa*. */
        size_t length = out->length - start;
        if (repeat == '+' && is_atom && !count && buffer_reserve(out, length)) {
            buffer_append(out, out->data + start, length);
            repeat = '*';
        }
        buffer_append_byte(out, repeat);
    }
}

const char *pattern_translate(const char *expression, struct buffer *translated)
{
    struct translator self = {expression, translated};
    size_t group_starts[DEEPEST_GROUP], depth = 0;
    while (*self.at && !self.fault) {
        size_t start = translated->length;
        if (*self.at == '(' && depth == DEEPEST_GROUP)
            return "its parentheses are nested too deeply";
        if (*self.at == '(')
            group_starts[depth++] = start;
        if (*self.at == '(' || *self.at == '|') {
            buffer_append_byte(translated, *self.at++);
        } else if (*self.at == ')' && depth) { /* one that closes nothing is a character */
            buffer_append_byte(translated, *self.at++);
            translate_repeats(&self, group_starts[--depth], false);
        } else if (!translate_anchor(&self)) {
            translate_atom(&self);
            translate_repeats(&self, start, true);
        }
    }
    return self.fault ?: depth ? "a ( has no )" : NULL;
}
