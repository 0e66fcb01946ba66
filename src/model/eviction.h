/* Keeping a live profile's memory bounded. */
#pragma once

#include "model/profile.h"

/* Drops the samples from before TIME; a curve then starts with what was held. Ids stay valid. */
void profile_expire(struct profile *profile, uint64_t time);

/*
 * Frees every row that no sample and no hold can reach, and renumbers the rest in their order.
 * There are three ways to remember an id across that: a handle for one row (model/handles.h), a
 * hold for a vector of ids, and a watcher for a cache that can be emptied or built again.
 */
must_check struct error *profile_compact(struct profile *profile);

/*
 * Until profile_release, compaction keeps the rows that IDS names (0 is passed over) and rewrites
 * IDS in place. The vector may grow and shrink meanwhile.
 */
must_check struct error *profile_hold(struct profile *profile, enum profile_table table,
                                      u32_vector *ids);
/*
 * Until profile_release, each compaction ends by calling RENUMBERED, on the compacting thread.
 * Holds and handles have their new ids by then. Its error is the compaction's.
 */
must_check struct error *profile_watch(struct profile *profile,
                                       struct error *(*renumbered)(void *context), void *context);
/* Ends any hold whose IDS, and any watcher whose CONTEXT, is USER. */
void profile_release(struct profile *profile, const void *user);

/* About how many bytes the samples take, and all the other tables. */
size_t profile_sample_bytes(const struct profile *profile);
size_t profile_table_bytes(const struct profile *profile);

/* What a live profile keeps. Zero means no bound. */
struct retention {
    uint64_t window; /* nanoseconds */
    size_t budget;   /* bytes; the oldest samples go first, but a curve keeps its peak */
    size_t table_bytes_after_compaction;
};

/* Expires what RETENTION no longer covers at NOW, and compacts when the tables have doubled. */
must_check struct error *profile_retain(struct profile *profile, struct retention *retention,
                                        uint64_t now);
