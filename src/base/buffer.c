#include "base/buffer.h"

#include "base/vector.h"

bool buffer_grow(struct buffer *buffer, size_t extra)
{
    if (extra > SIZE_MAX / 4 ||
        !array_grow(&buffer->data, &buffer->capacity, MAX(buffer->length + extra + 1, 64), 1)) {
        buffer->failed = true;
        return false;
    }
    return true;
}

void buffer_append_decimal(struct buffer *buffer, uint64_t value)
{
    char digits[20];
    size_t start = sizeof(digits);
    do {
        digits[--start] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    buffer_append(buffer, digits + start, sizeof(digits) - start);
}

void buffer_append_varint(struct buffer *buffer, uint64_t value)
{
    if (!buffer_reserve(buffer, 10))
        return;
    for (; value >= 0x80; value >>= 7)
        buffer->data[buffer->length++] = (char)(value | 0x80);
    buffer->data[buffer->length++] = (char)value;
}

void buffer_append_little_endian(struct buffer *buffer, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        buffer_append_byte(buffer, (int)(value & 0xff));
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    size_t wanted = 64;
    while (buffer_reserve(buffer, wanted)) {
        size_t room = buffer->capacity - buffer->length;
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf(buffer->data + buffer->length, room, format, copy);
        va_end(copy);
        if (length < 0) {
            buffer->failed = true;
            return;
        }
        wanted = (size_t)length;
        if (wanted < room) {
            buffer->length += wanted;
            return;
        }
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_consume(struct buffer *buffer, size_t count)
{
    if (count && count < buffer->length)
        memmove(buffer->data, buffer->data + count, buffer->length - count);
    buffer->length -= MIN(count, buffer->length);
}

const char *buffer_string(struct buffer *buffer)
{
    if (!buffer_reserve(buffer, 0))
        return "";
    buffer->data[buffer->length] = '\0';
    return buffer->data;
}

char *buffer_take_string(struct buffer *buffer)
{
    buffer_string(buffer);
    char *text = buffer->failed ? NULL : TAKE(buffer->data);
    buffer_deinit(buffer);
    return text;
}

struct error *buffer_check(const struct buffer *buffer)
{
    return buffer->failed ? error_no_memory() : NULL;
}

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

char *string_printf(const char *format, ...)
{
    struct buffer buffer = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&buffer, format, arguments);
    va_end(arguments);
    return buffer_take_string(&buffer);
}
