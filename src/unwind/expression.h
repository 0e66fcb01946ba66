/* DWARF expressions, as unwind rows use them. */
#pragma once

#include "unwind/state.h"

/*
 * Runs the expression of one of ROW's rules, with *CFA on its stack unless that is NULL. False if
 * it is malformed, runs too long, or needs a register or memory that is not known.
 */
bool expression_evaluate(const struct unwind_row *row, const struct unwind_rule *rule,
                         const struct register_set *registers, struct stack_copy *stack,
                         const uint64_t *cfa, uint64_t *result);
