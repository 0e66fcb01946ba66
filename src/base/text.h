/* Keeping untrusted names as text, wherever they are written. */
#pragma once

#include "base/buffer.h"

#define REPLACEMENT_CHARACTER 0xfffdU

/*
 * Decodes the character that starts TEXT, which is not empty, and gives its length in bytes. A byte
 * that is not UTF-8 has length 1 and decodes as U+FFFD.
 */
size_t text_decode(const char *text, size_t length, uint32_t *character);
void text_append_character(struct buffer *buffer, uint32_t character);

/* Whether a character would act on a terminal, or reorder or break the text around it. */
bool text_is_control(uint32_t character);

/* Valid UTF-8 with every control character as U+FFFD: safe on a terminal. */
void text_append_printable(struct buffer *buffer, const char *text);
/* The same, but newlines stay. */
void text_append_printable_lines(struct buffer *buffer, const char *text);
/* A JSON string with its quotes. `<`, `>` and `&` are escaped too, so it is safe in a script. */
void text_append_json(struct buffer *buffer, const char *text);
/* BEFORE, then a member of a JSON object whose value is a string, or null. */
void text_append_member(struct buffer *buffer, const char *before, const char *key,
                        const char *value);
/* XML or HTML text, safe between tags and in a quoted attribute. */
void text_append_xml(struct buffer *buffer, const char *text);
/* One word for a POSIX shell, quoted where it needs to be. */
void text_append_shell(struct buffer *buffer, const char *text);

/* How many edits turn one word into the other, for "did you mean". Looks at 128 bytes of each. */
size_t text_distance(const char *a, const char *b);
