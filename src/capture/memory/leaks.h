/* What each origin has allocated and not freed. What a process held when it ended stays in. */
#pragma once

#include "capture/memory/origins.h"

/* A zeroed one is empty; set `origins`. */
struct leaks {
    struct origins *origins;
    VECTOR(struct leak { uint64_t amounts[MEASURE_COUNT]; }) by_origin;
    double blocks, squares; /* the sums of what the samples count, and of the squares of that */
    bool changed;
};

void leaks_deinit(struct leaks *leaks);

/* SIGN is 1 for an allocation, and -1 for its free. */
must_check struct error *leaks_change(struct leaks *leaks, uint32_t origin,
                                      const uint64_t amounts[MEASURE_COUNT], int sign);
/* Replaces the rows of the profile's INDEXth event. */
void leaks_write(const struct leaks *leaks, enum measure measure, size_t index, uint64_t time);
