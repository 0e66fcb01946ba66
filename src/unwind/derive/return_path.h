/*
 * Derives a row without knowing where the function starts, by following the code from a place to a
 * return. Whatever way is taken, the stack pointer must there be at the return address.
 */
#pragma once

#include "unwind/rows/row_store.h"

/* Gives the row at an address, or NULL where unwind data has none. */
typedef const struct unwind_row *row_finder(void *context, uint64_t address);

struct return_search {
    const struct architecture *architecture;
    struct code_reader *reader;
    row_finder *find; /* NULL where no unwind data is to be used */
    void *context;
    /* If no other way is found. What follows a call that never returns gives a wrong row. */
    bool passes_calls;
    uint64_t *steps_left; /* instructions, for all searches together; or NULL */
};

/* The row for a thread that is about to run the instruction at ADDRESS. The work is bounded. */
bool row_by_return_path(const struct return_search *search, uint64_t address,
                        struct derived_row *derived);
