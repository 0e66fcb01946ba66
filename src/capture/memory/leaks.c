#include "capture/memory/leaks.h"

void leaks_deinit(struct leaks *leaks)
{
    vector_deinit(&leaks->by_origin);
}

struct error *leaks_change(struct leaks *leaks, uint32_t origin,
                           const uint64_t amounts[MEASURE_COUNT], int sign)
{
    TRY_ALLOC(vector_resize(&leaks->by_origin, leaks->origins->references.count));
    uint64_t *sums = leaks->by_origin.items[origin].amounts;
    if (!sums[MEASURE_BYTES])
        origins_retain(leaks->origins, origin);
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
        sums[measure] += amounts[measure] * (uint64_t)sign;
    if (!sums[MEASURE_BYTES])
        origins_release(leaks->origins, origin);
    double blocks = (double)amounts[MEASURE_BLOCKS];
    leaks->blocks += sign * blocks;
    leaks->squares += sign * blocks * blocks;
    leaks->changed = true;
    return NULL;
}

void leaks_write(const struct leaks *leaks, enum measure measure, size_t index, uint64_t time)
{
    struct profile *profile = leaks->origins->handles.profile;
    event_clear(&profile->events.items[index]);
    for (uint32_t origin = 1; origin < leaks->by_origin.count; origin++) {
        struct sample row = origins_row(leaks->origins, origin, time,
                                        leaks->by_origin.items[origin].amounts[measure]);
        if (row.weight)
            profile_add_sample(profile, index, &row);
    }
}
