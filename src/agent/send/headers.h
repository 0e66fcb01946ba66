/*
 * The user's HTTP headers, from a file of "Name: value" lines. Any value may be a credential, so no
 * message quotes one.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

/* A zeroed one has none. */
struct headers {
    VECTOR(char *) lines;
    bool from_pipe; /* which can't be read again */
};

/* Replaces HEADERS, or on an error leaves them as they were. */
must_check struct error *headers_read(struct headers *headers, const char *path);
void headers_deinit(struct headers *headers);

/* Appends TEXT, less each word of the headers' values: a server may quote what it was sent. */
void headers_redact(const struct headers *headers, const char *text, struct buffer *result);
