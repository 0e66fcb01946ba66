/* A span points at part of a text without copying it. Text importers parse with these helpers. */
#pragma once

#include "base/util.h"

struct span {
    const char *start, *end;
};

static inline struct span span_over(const char *start, size_t length)
{
    return (struct span){start, start ? start + length : NULL};
}

static inline struct span span_of(const char *string)
{
    return span_over(string, strlen(string));
}

static inline size_t span_length(struct span span)
{
    return (size_t)(span.end - span.start);
}

static inline bool span_empty(struct span span)
{
    return span.start == span.end;
}

static inline bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool is_letter(char byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static inline bool is_hex_digit(char byte)
{
    return is_digit(byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'f');
}

static inline struct span span_trim_start(struct span span)
{
    while (span.start < span.end && is_blank(*span.start))
        span.start++;
    return span;
}

static inline struct span span_trim_end(struct span span)
{
    while (span.start < span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

static inline struct span span_trim(struct span span)
{
    return span_trim_start(span_trim_end(span));
}

static inline bool span_starts(struct span span, const char *prefix)
{
    size_t length = strlen(prefix);
    return span_length(span) >= length && !memcmp(span.start, prefix, length);
}

static inline bool span_ends(struct span span, const char *suffix)
{
    size_t length = strlen(suffix);
    return span_length(span) >= length && !memcmp(span.end - length, suffix, length);
}

/* In SHAPE, such as "00:00:00", a 0 stands for any digit. */
static inline bool span_starts_like(struct span span, const char *shape)
{
    for (; *shape; shape++, span.start++)
        if (span_empty(span) || (*shape == '0' ? !is_digit(*span.start) : *span.start != *shape))
            return false;
    return true;
}

/* WORD is not empty. */
static inline bool span_is(struct span span, const char *word)
{
    return span_length(span) == strlen(word) && span_starts(span, word);
}

/* These remove the text if it is there. */
static inline bool span_drop_start(struct span *span, const char *prefix)
{
    bool found = span_starts(*span, prefix);
    if (found)
        span->start += strlen(prefix);
    return found;
}

static inline bool span_drop_end(struct span *span, const char *suffix)
{
    bool found = span_ends(*span, suffix);
    if (found)
        span->end -= strlen(suffix);
    return found;
}

/* These give NULL if it is not there. */
static inline const char *span_find(struct span span, char byte)
{
    return span_empty(span) ? NULL : memchr(span.start, byte, span_length(span));
}

static inline const char *span_find_last(struct span span, char byte)
{
    return span_empty(span) ? NULL : memrchr(span.start, byte, span_length(span));
}

static inline const char *span_search(struct span span, const char *text)
{
    if (!span.start || span.start >= span.end)
        return NULL;
    return memmem(span.start, span_length(span), text, strlen(text));
}

/* Removes the first word, with the blanks before it, and gives it. */
static inline struct span span_take_word(struct span *span)
{
    *span = span_trim_start(*span);
    const char *start = span->start;
    while (span->start < span->end && !is_blank(*span->start))
        span->start++;
    return (struct span){start, span->start};
}

/* The word that follows the first LABEL, or nothing. */
static inline struct span span_word_after(struct span span, const char *label)
{
    const char *found = span_search(span, label);
    span.start = found ? found + strlen(label) : span.end;
    return span_take_word(&span);
}

/* Removes the last word of a span that ends in one, with the blanks before it, and gives it. */
static inline struct span span_take_last_word(struct span *span)
{
    struct span word = {span->end, span->end};
    while (word.start > span->start && !is_blank(word.start[-1]))
        word.start--;
    *span = span_trim_end((struct span){span->start, word.start});
    return word;
}

/* Removes the first line, and gives it without a byte-order mark, its ending or final blanks. */
static inline struct span span_take_line(struct span *text)
{
    const char *newline = span_find(*text, '\n');
    struct span line = {text->start, newline ? newline : text->end};
    text->start = newline ? newline + 1 : text->end;
    while (line.start < line.end && (is_blank(line.end[-1]) || line.end[-1] == '\r'))
        line.end--;
    span_drop_start(&line, "\xef\xbb\xbf");
    return line;
}

/* These read the whole span, which must fit in 64 bits. */
static inline bool span_decimal(struct span span, uint64_t *result)
{
    uint64_t value = 0;
    for (const char *at = span.start; at < span.end; at++)
        if (!is_digit(*at) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *at - '0', &value))
            return false;
    *result = value;
    return !span_empty(span);
}

static inline bool span_hex(struct span span, uint64_t *result)
{
    if (span_empty(span) || span_length(span) > 16)
        return false;
    uint64_t value = 0;
    for (const char *at = span.start; at < span.end; at++) {
        if (!is_hex_digit(*at))
            return false;
        value = value << 4 | (uint64_t)((*at & 0xf) + (*at > '9' ? 9 : 0));
    }
    *result = value;
    return true;
}
