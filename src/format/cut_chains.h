/* wick's own unwinder says why it stopped. A call chain that perf followed just ends. */
#pragma once

#include "model/profile.h"

/* Gives the profile a problem if many of perf's chains are plainly cut. Call it once they are
 * named. */
must_check struct error *report_cut_chains(struct profile *profile);
