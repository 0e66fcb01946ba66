/*
 * The requests that the server has not accepted yet, oldest first. Each is a file, which holds just
 * its body. One that finds no room on the disk is held in memory for a while, since the server may
 * well take it at once. The caller keeps two threads from calling at the same time.
 */
#pragma once

#include "agent/protocol/protocol.h"

struct spooled {
    uint64_t date;   /* of its interval */
    uint32_t number; /* tells apart the requests of one date */
    const struct protocol *protocol;
    uint64_t bytes;     /* that it takes on the disk */
    struct buffer held; /* its body, if it has no file */
    unsigned strikes;   /* for its failures, which send it behind the others */
    unsigned in_flight; /* while it is being sent, and must stay: its place in the batch, from 1 */
};

struct spool {
    char *path;
    int folder;
    uint64_t limit, bytes, held_bytes;
    VECTOR(struct spooled) requests;
    uint32_t next_number;
    uint64_t dropped_requests, dropped_intervals, last_dropped_date;
    int write_failure; /* the errno of the last write, or 0 */
};

/*
 * Takes up what an earlier agent left. With no PATH, DESTINATION chooses the folder. Call
 * spool_deinit whatever this gives.
 */
must_check struct error *spool_init(struct spool *spool, const char *path, uint64_t destination,
                                    uint64_t limit);
void spool_deinit(struct spool *spool);

/* Takes BODY over. To make room, it drops the oldest intervals, each whole. */
must_check struct error *spool_add(struct spool *spool, const struct protocol *protocol,
                                   uint64_t date, struct buffer *body);
/* A descriptor of its body, or -1 and errno. */
int spool_open(const struct spool *spool, const struct spooled *request);
/* Those after it move down. */
void spool_remove(struct spool *spool, struct spooled *request);
/* Before the agent ends: counts as dropped what is only in memory. */
void spool_drop_held(struct spool *spool);
