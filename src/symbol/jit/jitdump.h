/*
 * Reads a jitdump into a map, piece by piece as the file grows. The format is in the kernel's
 * tools/perf/Documentation/jitdump-specification.txt.
 */
#pragma once

#include "symbol/jit/jit_map.h"

/* How far a jitdump has been read. A zeroed one is at the start. */
struct jitdump_state {
    bool started, big_endian, damaged;
    bool has_counter_times, has_records;
    uint64_t header_timestamp;
    struct jit_unwinding next_unwinding; /* for the code that is loaded next */
};

/* Takes records, and gives how many bytes to move on: more than SIZE, to skip machine code. */
uint64_t jitdump_read(struct jitdump_state *state, struct jit_clock *clock, const void *bytes,
                      size_t size, struct jit_map *map);
