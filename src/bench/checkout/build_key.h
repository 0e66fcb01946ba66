/* What a build is known by in the cache: all that is likely to change its outcome. */
#pragma once

#include "bench/checkout/cache.h"
#include "bench/checkout/source.h"

enum key_kind {
    KEY_OF_BUILD,
    KEY_OF_INCREMENTAL_BUILD,
    KEY_OF_BUILD_FOLDER, /* which commits share, whatever their files: see incremental.h */
};

/* COMMAND builds SOURCE, in FOLDER of the checkout; or is NULL. */
must_check struct error *build_key_of(const struct source *source, const char *command,
                                      const char *folder, enum key_kind kind,
                                      struct cache_key *key);
