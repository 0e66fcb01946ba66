#include "engine/follower.h"

#include "base/clock.h"
#include "format/import.h"
#include "model/eviction.h"

#define RETAIN_INTERVAL (200 * MILLISECOND)

/* A pipe may be endless, or may be a large file: this holds some ten million samples. */
enum { STREAM_BUDGET = 384 << 20 };

struct follower {
    struct channel *channel;
    struct profile *profile;
    struct retention retention;
    uint64_t next_retain;
};

static struct error *offer_snapshot(void *context)
{
    struct follower *follower = context;
    if (atomic_load(&follower->channel->stop))
        return error_create(ERROR_CANCELLED, "stopped");
    if (!channel_wants_snapshot(follower->channel))
        return NULL;
    return channel_publish(follower->channel, follower->profile, false);
}

/* The stream's own times are its clock: it may come from another machine, or from the past. */
static struct error *retain(struct follower *follower)
{
    uint64_t first, last;
    follower->retention.window = atomic_load(&follower->channel->window);
    if (!follower->retention.window && !follower->retention.budget)
        return NULL;
    profile_sort(follower->profile);
    if (!profile_time_span(follower->profile, &first, &last))
        return NULL;
    return profile_retain(follower->profile, &follower->retention, last);
}

static struct error *checkpoint(void *context)
{
    struct follower *follower = context;
    uint64_t now = clock_now();
    if (now >= follower->next_retain) {
        follower->next_retain = now + RETAIN_INTERVAL;
        TRY(retain(follower));
    }
    return offer_snapshot(follower);
}

/* Importers hold ids while they wait, so samples may expire here but nothing may be compacted. */
static struct error *while_waiting(void *context)
{
    struct follower *follower = context;
    uint64_t first, last, window = atomic_load(&follower->channel->window);
    if (window && channel_wants_snapshot(follower->channel) &&
        profile_time_span(follower->profile, &first, &last) && last - first > window)
        profile_expire(follower->profile, last - window);
    return offer_snapshot(follower);
}

struct error *follow_stream(const char *path, const struct load_options *options,
                            struct channel *channel, struct profile *profile)
{
    struct follower follower = {channel, profile};
    cleanup(input_destroy_pointer) struct input *input = NULL;
    TRY(input_open(path, &(struct input_options){options->reporter, while_waiting, &follower},
                   &input));
    if (input_is_pipe(input))
        follower.retention.budget = STREAM_BUDGET;
    struct import import = {input,      profile,  &options->symbols, options->reporter,
                            checkpoint, &follower};
    struct error *error = import_run(&import, options->importer);
    if (error && error->code != ERROR_CANCELLED)
        return error;
    error_destroy(error);
    return retain(&follower);
}
