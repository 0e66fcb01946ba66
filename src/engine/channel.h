/*
 * All that a session's thread and its caller share: requests go one way, as atomic flags, and
 * snapshots of the profile go the other. An eventfd for each direction wakes the receiver.
 */
#pragma once

#include "model/profile.h"

#include <pthread.h>
#include <stdatomic.h>

struct channel {
    int news_fd;    /* to the caller */
    int request_fd; /* to the thread */

    /* Requests, which a signal handler may make. */
    atomic_bool stop, save;
    atomic_int stop_signal, signal;
    atomic_uint_fast64_t window;

    atomic_bool running, triggered;
    _Atomic(struct profile *) snapshot; /* whoever swaps it out owns it */

    /* The thread's own. */
    uint64_t next_snapshot_time, published_state;
};

/* Call channel_deinit whatever this gives. */
must_check struct error *channel_init(struct channel *channel, uint64_t window);
void channel_deinit(struct channel *channel);

/* Whether the last snapshot has been taken, and it is time for another. */
bool channel_wants_snapshot(const struct channel *channel);
/* Offers a snapshot, unless the profile is as it was; with FORCE, even then. */
must_check struct error *channel_publish(struct channel *channel, const struct profile *profile,
                                         bool force);
