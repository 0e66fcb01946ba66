/* Keeping a live profile's memory bounded. */
#pragma once

#include "model/profile.h"

/* Drops the samples from before TIME. Ids stay valid. */
void profile_expire(struct profile *profile, uint64_t time);

/*
 * Frees every row that no sample and no hold can reach, and renumbers the rest in their order.
 * `epoch` changes: whoever has kept an id, outside a hold, must look it up again.
 */
must_check struct error *profile_compact(struct profile *profile);

/*
 * Until profile_release, compaction keeps the rows that IDS names (0 is passed over) and rewrites
 * IDS in place. The vector may grow and shrink meanwhile.
 */
must_check struct error *profile_hold(struct profile *profile, enum profile_table table,
                                      u32_vector *ids);
void profile_release(struct profile *profile, const u32_vector *ids);

/* About how many bytes the samples take, and all the other tables. */
size_t profile_sample_bytes(const struct profile *profile);
size_t profile_table_bytes(const struct profile *profile);

/* What a live profile keeps. Zero means no bound. */
struct retention {
    uint64_t window; /* nanoseconds */
    size_t budget;   /* bytes; the oldest samples go first */
    size_t table_bytes_after_compaction;
};

/* Expires what RETENTION no longer covers at NOW, and compacts when the tables have doubled. */
must_check struct error *profile_retain(struct profile *profile, struct retention *retention,
                                        uint64_t now);
