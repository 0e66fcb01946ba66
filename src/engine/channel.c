#include "engine/channel.h"

#include "base/clock.h"
#include "base/os/thread.h"
#include "model/copy.h"

#include <errno.h>
#include <sys/eventfd.h>

#define SNAPSHOT_INTERVAL (200 * MILLISECOND)
/* Copying a large profile takes at most one part in this many of the thread's time. */
#define SNAPSHOT_SHARE 10

struct error *channel_init(struct channel *channel, uint64_t window)
{
    *channel = (struct channel){.window = window, .running = true};
    channel->news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    channel->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (channel->news_fd >= 0 && channel->request_fd >= 0)
        return NULL;
    return error_from_errno(errno, "cannot make an eventfd");
}

void channel_deinit(struct channel *channel)
{
    close_pointer(&channel->news_fd);
    close_pointer(&channel->request_fd);
    profile_destroy(atomic_exchange(&channel->snapshot, NULL));
}

bool channel_wants_snapshot(const struct channel *channel)
{
    return !atomic_load(&channel->snapshot) && clock_now() >= channel->next_snapshot_time;
}

/* Changes whenever a viewer would show something else. */
static uint64_t state_of(const struct profile *profile)
{
    uint64_t state = hash_pair(profile->epoch, profile->renamed.count);
    vector_for_each (event, &profile->events)
        state = hash_pair(hash_pair(state, event->count),
                          hash_pair(event->expired + event->lost, event->total));
    vector_for_each (problem, &profile->problems)
        state = hash_pair(state, problem->what);
    return state;
}

struct error *channel_publish(struct channel *channel, const struct profile *profile, bool force)
{
    uint64_t state = state_of(profile), started = clock_now();
    channel->next_snapshot_time = started + SNAPSHOT_INTERVAL;
    if (!profile->events.count || (!force && state == channel->published_state))
        return NULL;
    struct profile *snapshot;
    TRY(profile_snapshot(profile, &snapshot));
    profile_destroy(atomic_exchange(&channel->snapshot, snapshot));
    wakeup_send(channel->news_fd);
    channel->published_state = state;
    uint64_t spent = clock_now() - started;
    channel->next_snapshot_time = started + MAX(SNAPSHOT_INTERVAL, spent * SNAPSHOT_SHARE);
    return NULL;
}
