/*
 * What wick sets up for the library: its file and the channel, both in memory alone; the keeper,
 * a process that holds them open for the command to reach (library/keeper.c); and a thread that
 * hears the channel's bell. The kernel frees all of it when the last user has gone.
 */
#pragma once

#include "capture/preload/channel.h"
#include "capture/recording.h"

#include <pthread.h>

struct host {
    struct channel *channel; /* NULL until host_open */
    uint64_t library_inode;
    pid_t keeper;
    int lifeline, ready;
    pthread_t listener;
    bool listens;
    atomic_bool stopping;
};

/* HOST is zeroed. Call host_deinit whatever the outcome. */
must_check struct error *host_open(struct host *host, const struct identity *user);
void host_deinit(struct host *host);

/* Whether the library can be loaded into this command, and may be. */
bool host_suits_command(const struct child *child);
/* Sets up the command's environment, and lets ingest unwind and name the library's own code. */
must_check struct error *host_give_library(struct host *host, struct recording *recording);
bool host_is_library(const struct host *host, const struct map_record *map);

/* From now on the eventfd READY is written when the library rings. Does nothing a second time. */
must_check struct error *host_listen(struct host *host, int ready);
/* The library stops sampling, and passes itself on no further. */
void host_close(struct host *host);
