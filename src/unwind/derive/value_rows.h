/* Turns what machine/values.h has followed into an unwind row. */
#pragma once

#include "machine/values.h"
#include "unwind/rows/row_store.h"

/* The registers that a row restores: those that a function preserves, and the link register. */
uint64_t restored_registers(const struct architecture *architecture,
                            const struct instruction_set *set);

/* Whether the frame pointer points at the caller's, with the return address above it. */
bool has_frame_record(const struct architecture *architecture, const struct values *values);

/* Whether a row is like that of a function's first instruction. */
static inline bool has_no_frame(const struct architecture *architecture,
                                const struct unwind_row *row)
{
    return row->cfa.kind == RULE_IS_REGISTER && row->cfa.number == architecture->stack_pointer &&
           row->cfa.value == (architecture->has_link_register ? 0 : 8);
}

/* VALUES have run from a function's entry to some place. Gives the row of that place. */
bool row_since_entry(const struct architecture *architecture, const struct values *values,
                     struct derived_row *derived);
/* VALUES have run from some place up to a return. Gives the row of that place. */
bool row_until_return(const struct architecture *architecture, const struct values *values,
                      struct derived_row *derived);
