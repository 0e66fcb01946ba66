/* When every output of a recording has failed, its samples go to a .wick file somewhere else. */
#pragma once

#include "engine/sink/record_files.h"

/*
 * Call it after record_files_finish. LAST is the recording's last interval. Takes FAILURE over, and
 * gives it back with the place added if anything was rescued.
 */
must_check struct error *rescue_samples(const struct record_files *files, struct profile *last,
                                        struct error *failure);
