/*
 * The writers of data formats. They append to the output and leave the commit to the caller. Those
 * that take a profile write all of it: view options are applied first, by profile_filter.
 */
#pragma once

#include "base/os/output.h"
#include "query/tree.h"

/* Two columns for a differential tree. Equal lines are one only if the tree was made `by_name`. */
must_check struct error *write_folded(const struct tree *tree, struct output *output);

must_check struct error *write_wick_file(const struct profile *profile, struct output *output);
must_check struct error *write_pprof(const struct profile *profile, struct output *output);
must_check struct error *write_speedscope(const struct profile *profile, struct output *output);
must_check struct error *write_firefox(const struct profile *profile, struct output *output);
