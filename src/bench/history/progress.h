/*
 * What a bisection has found so far, kept in the cache so that an interrupted one can go on. It
 * holds finished comparisons and no single times, so runs of different days are never compared.
 */
#pragma once

#include "bench/history/range.h"

/* It is the same only for the same commits, benchmarks, settings and way of building. */
must_check struct error *progress_key(const struct range *range, const struct build *newest,
                                      struct cache_key *key);
/* Sets the findings' points to those that were saved, if any were. */
must_check struct error *progress_load(struct range *range, struct cache_key key);
must_check struct error *progress_save(const struct range *range, struct cache_key key);
