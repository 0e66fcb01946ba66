/* Finding a benchmark's steps with few builds. */
#pragma once

#include "bench/history/range.h"

/* Fills in the points of every finding. PROGRESS is from progress_key. */
must_check struct error *bisect_range(struct range *range, struct cache_key progress);
