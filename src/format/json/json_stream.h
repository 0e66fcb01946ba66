/*
 * Reads JSON that is too large to hold. The caller steps through the outer brackets, and takes what
 * lies between them one whole value at a time; only that value is in memory.
 */
#pragma once

#include "format/json/json_reader.h"

/* Zeroed but for `json.title` and `input`, it is ready. Deinit `json` at the end. */
struct json_stream {
    struct json_reader json; /* its `document` is the part of the input that is at hand */
    struct input *input;
    struct span rest; /* of that part */
    bool ended;       /* no more will come */
    bool cut;         /* the input ended inside a value */
};

/* The next byte after white space, which stays unread; or 0 at the end or after a fault. */
char json_stream_peek(struct json_stream *stream);
/* Steps over the next byte if it is this one. */
bool json_stream_take(struct json_stream *stream, char byte);
/* The next value, which lasts until the next call. False after a fault, or if it sets `cut`. */
bool json_stream_value(struct json_stream *stream, struct span *value);
