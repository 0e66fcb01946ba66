/*
 * Finished builds, kept between runs. Each work tree has a shelf in the user's cache, which one
 * wick holds at a time: benchmarks may write into their checkouts, and two that run at once would
 * disturb each other's times.
 *
 *     wick/builds-1/SHELF/KEY/checkout   the sources and what was built from them
 *     wick/builds-1/SHELF/KEY/built      "wick build 1\nbytes N\n"; written last, touched on use
 *     wick/builds-1/SHELF/scratch        only while the shelf is held
 *
 * The folder of incremental builds and a bisection's progress are entries of the same shape.
 */
#pragma once

#include "base/arena.h"
#include "base/reporter.h"
#include "bench/runner.h"

#define CACHE_DEFAULT_BYTES (UINT64_C(2) << 30)
enum { CACHE_MOST_BUILDS = 64 };

/* Always of one length, so that all checkouts have paths of one length. */
struct cache_key {
    char text[33];
};

typedef VECTOR(struct cache_key) cache_key_vector;

struct cache_key cache_key_of(const char *description, size_t length);
bool cache_keys_hold(const cache_key_vector *keys, const char *text);

struct cache {
    char *root, *shelf, *scratch;
    int lock;
    uint64_t bound; /* bytes, for all shelves together */
    cache_key_vector in_use;
};

/* Waits for the shelf of WORK_TREE. Call cache_deinit whatever this gives. */
must_check struct error *cache_init(struct cache *cache, const struct runner *runner,
                                    const char *work_tree, uint64_t bound,
                                    const struct reporter *reporter);
/* Removes all that is unfinished or past the bound. Accepts a zeroed cache. */
void cache_deinit(struct cache *cache);

/* The checkout's path, to free; or NULL. */
char *cache_checkout_path(const struct cache *cache, struct cache_key key);
/* If the build is there, keeps it until cache_release. */
must_check struct error *cache_use(struct cache *cache, struct cache_key key, bool *found);
/* Removes what stands under KEY, and makes an empty checkout. */
must_check struct error *cache_begin(const struct cache *cache, struct cache_key key);
/* Marks the build as finished, and uses it. */
must_check struct error *cache_finish(struct cache *cache, struct cache_key key);
/* Takes the mark of a finished build away, so that it goes unless it is finished again. False if it
 * had none. */
bool cache_withdraw(struct cache *cache, struct cache_key key);
/* Lets every build go. */
void cache_release(struct cache *cache);
