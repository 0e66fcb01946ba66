/*
 * Growable bytes. A zeroed buffer is empty. Running out of memory is remembered, so that a writer
 * appends freely and calls buffer_check once.
 */
#pragma once

#include "base/error.h"

#include <stdarg.h>

struct buffer {
    char *data;
    size_t length, capacity;
    bool failed;
};

bool buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for EXTRA more bytes and a NUL. */
static inline bool buffer_reserve(struct buffer *buffer, size_t extra)
{
    return likely(extra < buffer->capacity - buffer->length) || buffer_grow(buffer, extra);
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    if (length && buffer_reserve(buffer, length)) {
        memcpy(buffer->data + buffer->length, bytes, length);
        buffer->length += length;
    }
}

static inline void buffer_append_byte(struct buffer *buffer, int byte)
{
    if (buffer_reserve(buffer, 1))
        buffer->data[buffer->length++] = (char)byte;
}

static inline void buffer_append_string(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

static inline void buffer_clear(struct buffer *buffer)
{
    buffer->length = 0;
}

void buffer_append_decimal(struct buffer *buffer, uint64_t value);
void buffer_append_varint(struct buffer *buffer, uint64_t value); /* unsigned LEB128 */
void buffer_append_little_endian(struct buffer *buffer, uint64_t value, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) printf_like(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) printf_like(2, 0);

/* Drops the first COUNT bytes. */
void buffer_consume(struct buffer *buffer, size_t count);

/* The contents as a C string, valid until the next change. Never NULL. */
const char *buffer_string(struct buffer *buffer);
/* The contents as a string to free, or NULL if memory ran out. Leaves the buffer empty. */
char *buffer_take_string(struct buffer *buffer);

must_check struct error *buffer_check(const struct buffer *buffer);
void buffer_deinit(struct buffer *buffer);
#define cleanup_buffer cleanup(buffer_deinit)

/* A formatted string to free, or NULL when memory runs out. */
char *string_printf(const char *format, ...) printf_like(1, 2);
