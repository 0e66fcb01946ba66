/*
 * A .wick file that is streamed beside an output which is only written at the end, so that the
 * samples outlast a SIGKILL. It is no output itself: its failure is a notice, and it is removed.
 */
#pragma once

#include "format/wick/wick_file.h"

struct safety_copy {
    const struct reporter *reporter;
    struct output output;
    struct wick_writer *writer;
};

/* Its name is BESIDE with an ending that no file has yet. */
void safety_copy_open(struct safety_copy *copy, const char *beside,
                      const struct reporter *reporter);
/* These two do nothing with a copy that is zeroed, has failed or was removed. */
void safety_copy_update(struct safety_copy *copy, const struct profile *profile);
void safety_copy_remove(struct safety_copy *copy);
