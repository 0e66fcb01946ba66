/* The few names that are most like a misspelt one. */
#pragma once

#include "base/buffer.h"

enum { NEAREST_COUNT = 5 };

/* Set `wanted`; the rest starts as zero. */
struct nearest {
    const char *wanted;
    struct near_name {
        char *name;
        size_t distance;
    } best[NEAREST_COUNT];
};

void nearest_deinit(struct nearest *nearest);
void nearest_offer(struct nearest *nearest, const char *name);
/* Adds the names to ERROR's message, if there are any. Takes ERROR over. */
makes_error struct error *nearest_suggest(const struct nearest *nearest, struct error *error);
