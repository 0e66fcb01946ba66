/* Derives the rows of a whole function, by following it from its entry. */
#pragma once

#include "unwind/derive/code_map.h"
#include "unwind/rows/row_store.h"

struct derived_span {
    struct address_range range;
    const struct unwind_row *row; /* NULL where the way to the caller is not known */
};

struct derived_function {
    uint64_t entry;
    uint64_t end; /* of the code that follows its entry; cold parts may lie elsewhere */
    /* These are for an entry that is a guess. */
    bool is_proven;         /* it returns as a function does */
    bool is_odd;            /* it does something that no function would */
    bool is_plausible;      /* it does not, and it calls soundly or something points at it */
    bool leaves_indirectly; /* it may make a tail call through a pointer */
    VECTOR(struct derived_span) spans; /* sorted */
    u64_vector tail_calls;
};

struct derivation {
    const struct architecture *architecture;
    struct code_reader *reader;
    const struct code_map *map;
    struct row_store *rows;
    uint64_t process_entry; /* where a process starts, or 0 */
    uint64_t steps_left;    /* instructions that may yet be followed, in all functions together */
    struct map never_returning;
};

/* A function that contradicts itself, or is past the bounds on work or memory, gets no spans. */
void derived_function_init(struct derived_function *function, struct derivation *derivation,
                           uint64_t entry);
void derived_function_deinit(struct derived_function *function);

/* NULL if ADDRESS is not in its code. */
const struct derived_span *derived_function_find(const struct derived_function *function,
                                                 uint64_t address);
