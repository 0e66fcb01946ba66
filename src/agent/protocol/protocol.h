/* A protocol says how a part becomes the body of an HTTP request, and where that goes. */
#pragma once

#include "agent/protocol/part.h"
#include "base/cursor.h"

struct protocol {
    const char *name;
    const char *path;       /* below the server's base URL */
    const char *headers[3]; /* ends with NULL */
    struct error *(*write)(struct part *part, struct buffer *body);
    /*
     * Given the body of a reply that says "success": whether the server left some of the part out
     * after all. If so, it appends the server's words. May be NULL.
     */
    bool (*was_rejected)(struct cursor reply, struct buffer *words);
};

extern const struct protocol pyroscope_protocol, otlp_protocol;

/* Or NULL. */
const struct protocol *protocol_named(const char *name);
