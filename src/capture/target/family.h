/* A running process's descendants, as /proc shows them. */
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "base/vector.h"

/*
 * With DESCENDANTS, appends those of PIDS to it, parents first, but for this process, those that
 * are keys of SKIPPED, and their own. Then appends the threads of all PIDS to TIDS.
 */
must_check struct error *list_family(u32_vector *pids, bool descendants, const struct map *skipped,
                                     u32_vector *tids);
