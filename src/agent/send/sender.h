/*
 * Empties the spool into the server, on a thread of its own. After a failure it pauses, for longer
 * each time, and then tries one request before it sends more. It says what goes wrong, but does not
 * repeat itself.
 */
#pragma once

#include "agent/protocol/protocol.h"
#include "base/reporter.h"

struct sender_options {
    const char *url;
    const char *header_file; /* or NULL; it is read again for each batch */
    const char *spool;       /* or NULL */
    uint64_t spool_size;
    const struct reporter *reporter; /* is called on any thread */
};

/* Counts of requests, but for the one that says otherwise. */
struct sender_totals {
    uint64_t sent, sent_bytes, refused, dropped, dropped_intervals, waiting;
    const char *spool; /* lives as long as the sender */
};

struct sender;

/*
 * Checks all the options, which must outlive it. Nothing is sent until sender_start. Call
 * sender_destroy whatever this gives.
 */
must_check struct error *sender_create(const struct sender_options *options,
                                       struct sender **result);
must_check struct error *sender_start(struct sender *sender);
/* Takes BODY over, and spools it. Never waits for the network. */
must_check struct error *sender_add(struct sender *sender, const struct protocol *protocol,
                                    uint64_t date, struct buffer *body);
/* Has what was added go out. Requests that go together cost less. */
void sender_wake(struct sender *sender);
/* The size of the smallest body that the server has called too large, or SIZE_MAX. */
size_t sender_too_large(struct sender *sender);
/* Sends what it can in a few seconds, and leaves the rest in the spool. */
struct sender_totals sender_finish(struct sender *sender);
void sender_destroy(struct sender *sender);
