/*
 * The code that a JIT compiler has announced, in a perf map or a jitdump. Either grows while it is
 * read, and later code may take the place of earlier.
 */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "base/vector.h"

struct jit_code {
    uint64_t start, size;
    uint64_t time; /* from when on it is there */
    size_t name;
};

/* A zeroed one is empty. */
struct jit_map {
    VECTOR(struct jit_code) codes;
    struct buffer names;
    /* Each page of addresses has a chain of the codes in it, the newest first. */
    struct map pages;
    VECTOR(struct jit_link) links;
    uint32_t large; /* the chain of codes that span too many pages */
    size_t large_count;
    bool full; /* it has reached its limit, and takes no more */
};

/* How far a jitdump has been read. A zeroed one is at the start. */
struct jitdump_state {
    bool started, big_endian, timed, damaged;
};

/* Takes whole lines, which get TIME, and gives how many bytes they were. */
size_t jit_map_add_lines(struct jit_map *map, const char *text, size_t size, uint64_t time);
/* Takes records, and gives how many bytes to move on: more than SIZE, to skip machine code. */
uint64_t jit_map_add_records(struct jit_map *map, struct jitdump_state *state, const void *bytes,
                             size_t size);
void jit_map_deinit(struct jit_map *map);

/*
 * The code at ADDRESS at TIME, or the first that came there afterwards; NULL if there never was
 * any. *REPLACEMENT says that other code was there at an earlier time.
 */
const struct jit_code *jit_map_find(const struct jit_map *map, uint64_t address, uint64_t time,
                                    bool *replacement);

static inline const char *jit_code_name(const struct jit_map *map, const struct jit_code *code)
{
    return map->names.data + code->name;
}
