/*
 * An origin is a stack and a thread that blocks are held for. Each has a small number, which lasts
 * through compactions and is given out again when nothing refers to it any more.
 */
#pragma once

#include "model/handles.h"

/* Each event on memory comes in both. */
enum measure { MEASURE_BYTES, MEASURE_BLOCKS, MEASURE_COUNT };

/* A zeroed one is ready for origins_init, and must not move. */
struct origins {
    struct handles handles;
    u64_vector references; /* by origin */
    struct map by_ids;     /* origins, by stack and thread */
};

must_check struct error *origins_init(struct origins *origins, struct profile *profile);
void origins_deinit(struct origins *origins);

/* Finds or adds one, and gives the caller a reference to it. */
must_check struct error *origins_take(struct origins *origins, uint32_t stack, uint32_t thread,
                                      uint32_t *origin);
/* Accepts 0. */
void origins_release(struct origins *origins, uint32_t origin);

static inline void origins_retain(struct origins *origins, uint32_t origin)
{
    origins->references.items[origin]++;
}

static inline struct sample origins_row(const struct origins *origins, uint32_t origin,
                                        uint64_t time, uint64_t weight)
{
    return (struct sample){time, weight, origins->handles.stacks.items[origin],
                           origins->handles.threads.items[origin], CPU_UNKNOWN};
}
