/* The sampled blocks that have not been freed, summed by stack and thread. */
#pragma once

#include "capture/collector.h"

/* A zeroed one is ready for leaks_init. */
struct leaks {
    struct handles handles;
    u64_vector weights;   /* by handle */
    struct map by_origin; /* handles, by stack and thread */
    struct map processes; /* struct heap, by pid */
    size_t block_count;
    bool changed;
};

must_check struct error *leaks_init(struct leaks *leaks, struct profile *profile);
void leaks_deinit(struct leaks *leaks);

/* ROW has the block's stack, thread and weight. */
must_check struct error *leaks_add(struct leaks *leaks, uint32_t pid, uint64_t address,
                                   const struct sample *row);
must_check struct error *leaks_remove(struct leaks *leaks, uint32_t pid, uint64_t address);
/* The weight of the blocks that a process holds now. */
uint64_t leaks_held(const struct leaks *leaks, uint32_t pid);
/* Replaces the rows of COLLECTOR's event, and has the kernel forget the blocks of ended processes.
 */
must_check struct error *leaks_update(struct leaks *leaks, struct collector *collector,
                                      size_t which);
