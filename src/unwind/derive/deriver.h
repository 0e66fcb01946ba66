/*
 * Finds the function that an address belongs to, in code without unwind data. That is the nearest
 * known entry, or a function that jumps here, or else a guess at an entry that proves to be one.
 * Functions are derived when they are first asked for, and the answer never depends on what was
 * asked before, until a bound on the work is reached.
 */
#pragma once

#include "unwind/derive/function.h"

struct deriver;

struct deriver_options {
    const struct architecture *architecture;
    struct code_reader *reader;
    struct row_store *rows;
    struct object *object;
    /* The ranges are only a little of the file's bare code, whose symbols and data are not read. */
    bool is_local;
};

/* Takes RANGES, the code to look in. What OPTIONS point at must outlive it. May give NULL. */
struct deriver *deriver_create(const struct deriver_options *options, range_vector *ranges);
void deriver_destroy(struct deriver *deriver);
DEFINE_DESTROY_POINTER(deriver)

/* The answer lasts as long as the deriver, and may be NULL. */
const struct derived_function *deriver_find(struct deriver *deriver, uint64_t address);
