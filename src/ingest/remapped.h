/*
 * Some programs move their own code into anonymous memory at the same address, to get huge pages.
 * The kernel reports that as it does a JIT compiler's memory, but the code is still its file's. So
 * is a JIT compiler's memory reported where an unloaded library lay, since unmapping is not
 * reported at all. The bytes in memory tell the two apart; failing those, a program, unlike a
 * library, is never unloaded.
 */
#pragma once

#include "ingest/space.h"

/*
 * As address_space_map, for the mapping of RECORD, but keeps a file's code that has only been
 * moved. *IS_GENERATED says whether any of the mapping is generated code.
 */
must_check struct error *map_unless_moved(struct file_set *files, const struct record *record,
                                          struct mapping mapping, struct address_space **space,
                                          uint64_t *last_version, bool *is_generated);
