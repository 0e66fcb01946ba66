/* Tells calls that never return from the others, as far as the code around them shows. */
#pragma once

#include "base/hash.h"
#include "unwind/derive/code_map.h"

/* Whether what comes at NEXT, just after a call, is another function or a label of its own. */
bool starts_other_code(const struct code_map *map, struct code_reader *reader, uint64_t next);

/*
 * Whether the function at ENTRY plainly has no way back to its caller. ANSWERS remembers. *STEPS
 * grows by the instructions that were read.
 */
bool never_returns(const struct code_map *map, struct code_reader *reader, struct map *answers,
                   uint64_t entry, uint64_t *steps);
