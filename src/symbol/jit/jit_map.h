/*
 * The code that a JIT compiler has announced, in a perf map or a jitdump. Either grows while it is
 * read, and later code may take the place of earlier.
 */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "base/vector.h"

/* When code came: the time that it is taken to have, and the bounds of what is known. */
struct jit_time {
    uint64_t likely, earliest, latest;
};

#define JIT_TIME_UNKNOWN ((struct jit_time){.latest = UINT64_MAX})

struct jit_code {
    uint64_t start, size;
    struct jit_time time;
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
size_t jit_map_add_lines(struct jit_map *map, const char *text, size_t size, struct jit_time time);
/* Takes records, and gives how many bytes to move on: more than SIZE, to skip machine code. */
uint64_t jit_map_add_records(struct jit_map *map, struct jitdump_state *state, const void *bytes,
                             size_t size);
void jit_map_deinit(struct jit_map *map);

struct jit_match {
    const struct jit_code *code; /* NULL if there never was any */
    bool contested;              /* other code has had the address too */
    bool in_doubt;               /* and, under another name, may have had it at that time */
};

/* The code at ADDRESS at TIME, or the first that came there afterwards. */
struct jit_match jit_map_find(const struct jit_map *map, uint64_t address, uint64_t time);

static inline const char *jit_code_name(const struct jit_map *map, const struct jit_code *code)
{
    return map->names.data + code->name;
}
