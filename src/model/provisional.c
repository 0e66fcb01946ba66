#include "model/provisional.h"

#include "base/clock.h"

#define SHORTEST_SLICE (20 * MILLISECOND)
/* Slices grow beyond this many, so that a small file can't ask for much memory. */
enum { MOST_SLICES = 1 << 20 };

void provisional_add(struct profile *profile, size_t index, const struct sample *sample)
{
    profile->out_of_memory |= !vector_resize(&profile->provisional, profile->events.count) ||
                              !vector_push(&profile->provisional.items[index], *sample);
}

void provisional_clear(struct profile *profile, size_t index)
{
    if (index < profile->provisional.count)
        profile->provisional.items[index].count = 0;
}

sample_vector provisional_of(const struct profile *profile, size_t index)
{
    return index < profile->provisional.count ? profile->provisional.items[index]
                                              : (sample_vector){0};
}

static void add_slices(struct profile *profile, size_t index, struct sample whole, uint64_t length)
{
    struct sample slice = whole;
    for (uint64_t left = whole.weight; left;) {
        slice.weight = MIN(left, length);
        left -= slice.weight;
        slice.time = whole.time - MIN(left, whole.time);
        profile_add_sample(profile, index, &slice);
    }
}

void provisional_accept(struct profile *profile)
{
    uint64_t length = 0;
    vector_for_each (samples, &profile->provisional)
        vector_for_each (sample, samples)
            length += MIN(sample->weight / MOST_SLICES, UINT64_MAX - length);
    vector_for_each (samples, &profile->provisional) {
        size_t index = (size_t)(samples - profile->provisional.items);
        vector_for_each (sample, samples)
            add_slices(profile, index, *sample, MAX(length, SHORTEST_SLICE));
        samples->count = 0;
    }
}
