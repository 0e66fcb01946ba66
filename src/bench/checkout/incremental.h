/*
 * Building each commit on what the last one left. All are built at one path, since build systems
 * write it into their files, and each is then copied to a checkout of its own. Programs may have
 * that path in them too, as in an RPATH. So between builds it is a link, which leads to whichever
 * checkout is being run.
 */
#pragma once

#include "bench/checkout/cache.h"

/*
 * Makes the checkout of FOLDER a real folder again: what the last build left if REUSE is set and
 * that is still there, as *REUSED then says; else an empty one.
 */
must_check struct error *incremental_begin(struct cache *cache, const struct runner *runner,
                                           struct cache_key folder, bool reuse, bool *reused);
/* Keeps the folder for the next build. Without this, as after Ctrl-C, it is never used again. */
must_check struct error *incremental_end(struct cache *cache, struct cache_key folder);
/* After incremental_end: copies what was built at BUILT_AT into the empty folder CHECKOUT. */
must_check struct error *incremental_copy(const struct runner *runner, const char *built_at,
                                          const char *checkout);

/* Call it before each run in CHECKOUT. Does nothing if BUILT_AT is NULL. */
must_check struct error *incremental_link(const char *built_at, const char *checkout);
