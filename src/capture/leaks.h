/* The sampled blocks that have not been freed, summed by stack and thread. */
#pragma once

#include "capture/recording.h"

/* A zeroed one is ready for leaks_init. */
struct leaks {
    struct places places;
    u64_vector weights;   /* by place */
    struct map by_origin; /* places, by stack and thread as they were in `epoch` */
    uint64_t epoch;
    struct map calls;     /* blocks whose address is not known yet, by tid */
    struct map processes; /* struct heap, by pid */
    size_t block_count;
    bool changed;
};

must_check struct error *leaks_init(struct leaks *leaks, struct profile *profile);
void leaks_deinit(struct leaks *leaks);

/* Takes a sample or a note of bpf/alloc.h. */
must_check struct error *leaks_handle(struct leaks *leaks, const struct record *record,
                                      uint32_t stack, uint32_t thread);
/* Replaces the samples of EVENT, and has the kernel forget the blocks of ended processes. */
must_check struct error *leaks_update(struct leaks *leaks, struct capture *capture, size_t event);
