/* The wire format of Protocol Buffers, as far as pprof and the agent use it. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"

struct protobuf_field {
    uint64_t number;
    bool delimited; /* it has `bytes`; otherwise `value` */
    uint64_t value;
    struct cursor bytes; /* a string, a message or packed numbers */
};

/* False at the end of MESSAGE, and for a field that is cut or malformed, which fails MESSAGE. */
bool protobuf_next(struct cursor *message, struct protobuf_field *field);

/*
 * Sets VALUES[N] to the number in field N, or to 0, for each N below COUNT. False if the message is
 * malformed.
 */
must_check bool protobuf_read_numbers(struct cursor message, uint64_t *values, size_t count);

/* Appends the numbers of a repeated field, packed or not. More than LIMIT in all is an error. */
must_check struct error *protobuf_read_repeated(struct protobuf_field *field, size_t limit,
                                                const char *what, u64_vector *values);

/* Leaves a zero out, since that is what an absent field means. */
void protobuf_append_number(struct buffer *message, unsigned number, uint64_t value);
void protobuf_append_fixed64(struct buffer *message, unsigned number, uint64_t value);
void protobuf_append_bytes(struct buffer *message, unsigned number, const void *bytes, size_t size);
/* Moves the contents of INNER, and any failure, into a field of MESSAGE. */
void protobuf_append_message(struct buffer *message, unsigned number, struct buffer *inner);
