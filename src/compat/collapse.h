/* What stackcollapse-perf.pl's flags do to a profile, before it is written as folded stacks. */
#pragma once

#include "engine/load.h"

struct collapse_options {
    bool pid, tid;    /* add these ids to each task's name */
    bool kernel, jit; /* mark these frames */
    bool addresses;   /* give the address of code that has no symbol */
    bool find_inlined, context, source_lines;
};

/* Reads one input. In `perf script` text, names are spelled as the script spells them. */
must_check struct error *collapse_load(const char *path, const struct load_options *load,
                                       const struct collapse_options *options,
                                       struct profile **result);

/* Adds the ids and marks. Names change in place, so nothing may be added to PROFILE afterwards. */
must_check struct error *collapse_rename(struct profile *profile,
                                         const struct collapse_options *options);
