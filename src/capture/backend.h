/* What the perf_event back end can have of this kernel. */
#pragma once

#include "capture/perf/rings.h"

/* A record holds 64 KB in all, and its call chains and registers need room too. */
enum { LARGEST_STACK_COPY = 60 << 10 };

/*
 * The largest rings that the limit on locked memory allows and that RATE samples a second on each
 * CPU can use, and the largest stack copy that those serve. SAMPLES may be NULL.
 */
must_check struct error *open_largest_rings(const u32_vector *cpus, uint64_t rate,
                                            struct ring_set *tasks, struct ring_set *samples);
bool may_sample_kernel(void);
