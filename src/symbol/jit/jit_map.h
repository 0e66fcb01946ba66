/*
 * The code that a JIT compiler has announced, in a perf map or a jitdump. Either grows while it is
 * read, and later code may take the place of earlier.
 */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "base/vector.h"
#include "symbol/jit/jit_clock.h"

enum { JIT_NAME_MAX = 4096 };

/* Where a code's .eh_frame lies in the map's `unwinding`. The size is 0 if it has none. */
struct jit_unwinding {
    uint32_t position, size;
};

struct jit_code {
    uint64_t start, size;
    struct jit_time time;
    size_t name;
    struct jit_unwinding unwinding;
};

/* A zeroed one is empty. */
struct jit_map {
    VECTOR(struct jit_code) codes;
    struct buffer names, unwinding;
    /* Each page of addresses has a chain of the codes in it, the newest first. */
    struct map pages;
    VECTOR(struct jit_link) links;
    uint32_t large; /* the chain of codes that span too many pages */
    size_t large_count;
    bool full; /* it has reached its limit, and takes no more */
};

/* Its name is one that the map has already. */
void jit_map_add(struct jit_map *map, struct jit_code code);
/* NAME ends at a NUL, or after LENGTH bytes. */
void jit_map_add_named(struct jit_map *map, struct jit_code code, const char *name, size_t length);
struct jit_unwinding jit_map_keep_unwinding(struct jit_map *map, const void *bytes, size_t size);
/* Takes whole lines, which get TIME, and gives how many bytes they were. */
size_t jit_map_add_lines(struct jit_map *map, const char *text, size_t size, struct jit_time time);
void jit_map_deinit(struct jit_map *map);

struct jit_match {
    const struct jit_code *code; /* NULL if there never was any */
    bool contested;              /* other code has had the address too */
    bool is_ambiguous;           /* and, under another name, may have had it at that time */
};

/* The code at ADDRESS at TIME, or the first that came there afterwards. */
struct jit_match jit_map_find(const struct jit_map *map, uint64_t address, uint64_t time);

static inline const char *jit_code_name(const struct jit_map *map, const struct jit_code *code)
{
    return map->names.data + code->name;
}
