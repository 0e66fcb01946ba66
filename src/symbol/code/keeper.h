/*
 * Decides which code a recording keeps. Keeping every function on a stack would make the recording
 * of a compiler ten times as large. So each build has a little room for whatever is on a stack,
 * which takes in all of a small program, and beyond that only hot functions are kept.
 */
#pragma once

#include "model/profile.h"
#include "symbol/code_file.h"

/* A zeroed one is ready. */
struct code_keeper {
    u64_vector samples_seen; /* by event, counted from the first that it ever had */
    uint64_t samples;
    struct map hits;         /* by module and function's name */
    struct map offered;      /* the locations that were given as hot */
    struct map room_used;    /* by build */
    struct map readable;     /* by identity: whether the recording's owner may read the file */
    struct map sources_seen; /* by build and path */
};

void code_keeper_deinit(struct code_keeper *keeper);
/* After a compaction. */
void code_keeper_renumbered(struct code_keeper *keeper);

/* Offers the function at a new location's ADDRESS. FILE is MODULE's, and is loaded. */
must_check struct error *code_keeper_offer(struct code_keeper *keeper, struct profile *profile,
                                           struct code_file *file, uint32_t module,
                                           uint64_t address);
/* The same for a location that code_keeper_find_hot gave. */
must_check struct error *code_keeper_keep(struct code_keeper *keeper, struct profile *profile,
                                          struct code_file *file, uint32_t module,
                                          uint64_t address);
/* Appends the locations that have become hot since the last call. Each has a name by now. */
must_check struct error *code_keeper_find_hot(struct code_keeper *keeper,
                                              const struct profile *profile, u32_vector *locations);

/* Keeps a hash of each source file in the frames of a location, which FILE gave. */
must_check struct error *code_keeper_hash_sources(struct code_keeper *keeper,
                                                  struct profile *profile,
                                                  const struct code_file *file, uint32_t location);
