/*
 * Puts probes on the allocators that the target may use: at first on those that can be foreseen,
 * and later on any other that it maps. Where calls are missed, the profile is told.
 */
#pragma once

#include "capture/collector.h"
#include "capture/probe/user_probes.h"

/* A zeroed one is ready for allocator_probes_open. */
struct allocator_probes {
    struct collector *collector;
    struct binary_search search;
    struct user_probes probes;
    struct probe entries[MOST_ENTRY_PROBES], returns, exits, memsets; /* that are being defined */
    size_t allocator_count;  /* of the files that have been probed */
    struct map late_files;   /* allocators that were met only once they ran, by device and inode */
    struct map hidden_heaps; /* enum hidden_heap, by the inode of a program that has not run yet */
    enum { RETURNS_UNTRIED, RETURNS_SAFE, RETURNS_UNSAFE } kernel_returns;
};

must_check struct error *allocator_probes_open(struct allocator_probes *self,
                                               struct collector *collector);
void allocator_probes_deinit(struct allocator_probes *self);
/* For an event type's `observe`. */
must_check struct error *allocator_probes_observe(struct allocator_probes *self,
                                                  const struct record *record);
