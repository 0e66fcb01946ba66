#include "format/pprof/protobuf.h"

enum { WIRE_VARINT, WIRE_FIXED64, WIRE_DELIMITED, WIRE_FIXED32 = 5 };

bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    *field = (struct protobuf_field){0};
    if (!cursor_left(message))
        return false;
    uint64_t key = cursor_uleb(message);
    field->number = key >> 3;
    switch (key & 7) {
    case WIRE_VARINT:
        field->value = cursor_uleb(message);
        break;
    case WIRE_FIXED64:
        field->value = cursor_u64(message);
        break;
    case WIRE_FIXED32:
        field->value = cursor_u32(message);
        break;
    case WIRE_DELIMITED:
        field->delimited = true;
        field->bytes = cursor_slice(message, cursor_uleb(message));
        break;
    default:
        message->failed = true;
    }
    if (!field->number)
        message->failed = true;
    return !message->failed;
}

bool protobuf_read_numbers(struct cursor message, uint64_t *values, size_t count)
{
    memset(values, 0, count * sizeof(*values));
    for (struct protobuf_field field; protobuf_next(&message, &field);)
        if (field.number < count)
            values[field.number] = field.value;
    return !message.failed;
}

struct error *protobuf_read_repeated(struct protobuf_field *field, size_t limit, const char *what,
                                     u64_vector *values)
{
    if (!field->delimited)
        TRY_ALLOC(vector_push(values, field->value));
    while (cursor_left(&field->bytes) && values->count <= limit)
        TRY_ALLOC(vector_push(values, cursor_uleb(&field->bytes)));
    if (values->count > limit)
        return error_create(ERROR_INPUT, "%s is longer than the limit of %zu", what, limit);
    return cursor_check(&field->bytes, what);
}

void protobuf_append_number(struct buffer *message, unsigned number, uint64_t value)
{
    if (!value)
        return;
    buffer_append_varint(message, number << 3 | WIRE_VARINT);
    buffer_append_varint(message, value);
}

void protobuf_append_fixed64(struct buffer *message, unsigned number, uint64_t value)
{
    buffer_append_varint(message, number << 3 | WIRE_FIXED64);
    buffer_append_little_endian(message, value, sizeof(value));
}

void protobuf_append_bytes(struct buffer *message, unsigned number, const void *bytes, size_t size)
{
    buffer_append_varint(message, number << 3 | WIRE_DELIMITED);
    buffer_append_varint(message, size);
    buffer_append(message, bytes, size);
}

void protobuf_append_message(struct buffer *message, unsigned number, struct buffer *inner)
{
    protobuf_append_bytes(message, number, inner->data, inner->length);
    message->failed |= inner->failed;
    buffer_clear(inner);
}
