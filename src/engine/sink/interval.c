#include "engine/sink/interval.h"

#include "model/eviction.h"

struct interval *interval_create(enum interval_form form, unsigned serial)
{
    struct interval *interval = malloc(sizeof(*interval));
    if (interval)
        *interval = (struct interval){form, serial, .references = 1};
    return interval;
}

struct interval *interval_retain(struct interval *interval)
{
    atomic_fetch_add(&interval->references, 1);
    return interval;
}

void interval_destroy(struct interval *interval)
{
    if (!interval || atomic_fetch_sub(&interval->references, 1) > 1)
        return;
    buffer_deinit(&interval->stream);
    profile_destroy(interval->snapshot);
    free(interval);
}

size_t interval_bytes(const struct interval *interval)
{
    const struct profile *profile = interval->snapshot;
    return sizeof(*interval) + interval->stream.capacity +
           (profile ? profile_sample_bytes(profile) + profile_table_bytes(profile) : 0);
}
