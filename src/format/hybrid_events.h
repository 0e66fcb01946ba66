/*
 * On a CPU with several kinds of core, perf records one event for each kind: cpu_core/cycles/ and
 * cpu_atom/cycles/. Each has only the part of the run that was on its cores.
 */
#pragma once

#include "model/profile.h"

/* Where several kinds have samples, adds their sum as one more event, `cycles`, to be shown first.
 */
must_check struct error *add_hybrid_sums(struct profile *profile);
