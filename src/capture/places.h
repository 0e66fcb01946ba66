/* Stacks and threads that an event type remembers from one poll to the next, across compactions. */
#pragma once

#include "model/eviction.h"

/* A place is an index into both vectors. Place 0 is never given out, and stays blank. */
struct places {
    struct profile *profile;
    u32_vector stacks, threads;
    u32_vector unused;
};

/* PLACES is zeroed and must not move. Call places_deinit whatever the outcome. */
must_check struct error *places_init(struct places *places, struct profile *profile);
void places_deinit(struct places *places);

/* Sets the place *PLACE, which is first taken if it is 0. */
must_check struct error *places_set(struct places *places, uint32_t *place, uint32_t stack,
                                    uint32_t thread);
/* Accepts 0, and leaves 0. */
void places_release(struct places *places, uint32_t *place);
