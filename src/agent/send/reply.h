/* Reads an HTTP reply: what it means for the request, and what the server said. */
#pragma once

#include "agent/protocol/protocol.h"

enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_REFUSED,     /* this request will never succeed */
    VERDICT_UNAVAILABLE, /* no request would have, just now */
    /* The fault may be the server's, the settings' or this request's, so others go first. */
    VERDICT_UNCLEAR,
};

struct reply {
    enum verdict verdict;
    unsigned status;      /* 0 if there was no reply */
    uint64_t retry_after; /* nanoseconds, or 0 */
    struct buffer words;  /* untrusted */
};

/* TEXT is the headers and the body as they came, and may be cut anywhere. REPLY is zeroed. */
void reply_read(struct reply *reply, const struct protocol *protocol, const char *text,
                size_t size);
