/* How to get from a frame to its caller, at one stretch of a function. */
#pragma once

#include "base/util.h"

/* Registers go by DWARF number. The last is no real register: a place for a saved pc. */
enum { REGISTER_PC = 32, REGISTER_COUNT };

/* The CFA, or canonical frame address, is the stack pointer as it was before the call. */
enum rule_kind {
    RULE_SAME,
    RULE_UNDEFINED,
    RULE_AT_CFA,        /* saved at CFA + value */
    RULE_IS_CFA,        /* equal to CFA + value */
    RULE_IS_REGISTER,   /* equal to register `number` + value; see struct unwind_rule */
    RULE_AT_EXPRESSION, /* saved at the address that an expression gives */
    RULE_IS_EXPRESSION,
};

struct unwind_rule {
    uint8_t kind;    /* enum rule_kind */
    uint8_t target;  /* the register that it restores */
    uint16_t number; /* a register, or an expression's length */
    int32_t value;   /* an offset, or where an expression starts in the row's `expressions` */
};

enum row_flags {
    ROW_ROOT = 1,         /* the first frame of its stack */
    ROW_TRAMPOLINE = 2,   /* a function returns to here, though nothing called from here */
    ROW_INTERRUPTS = 4,   /* the caller did not call: it stands before any instruction */
    ROW_FRAME_RECORD = 8, /* the frame pointer points at the caller's, and the return address */
    ROW_SWITCHES = 16,    /* the stack pointer may be on another stack than the frame */
    ROW_BORROWED = 32,    /* a root whose stack is not its thread's own: a goroutine's or fibre's */
    ROW_INFERRED = 64,    /* read from machine code: believe it only if it leads to a call */
    ROW_PLAIN = 128,      /* the stack and frame pointers alone lead to the caller */
};

/* Rows are compared as bytes, up to their last rule, so they have no padding. */
struct unwind_row {
    const uint8_t *expressions;
    struct unwind_rule cfa; /* RULE_IS_REGISTER or RULE_IS_EXPRESSION; else the row can't be used */
    uint32_t flags;         /* enum row_flags */
    /* With ROW_PLAIN: where two registers lie, from the CFA. 0: the frame pointer stays as it is.
     */
    int32_t return_address_at, frame_pointer_at;
    uint16_t return_register;
    uint16_t rule_count;
    struct unwind_rule rules[REGISTER_COUNT]; /* none is RULE_SAME; a stored row ends at the last */
};

static inline size_t row_size(const struct unwind_row *row)
{
    return offsetof(struct unwind_row, rules) + row->rule_count * sizeof(row->rules[0]);
}

/* A row whose CFA is a register plus an offset, with no rules yet. */
static inline struct unwind_row row_from_register(unsigned base, int32_t offset,
                                                  unsigned return_register)
{
    return (struct unwind_row){.cfa = {RULE_IS_REGISTER, 0, (uint16_t)base, offset},
                               .return_register = (uint16_t)return_register};
}

/* Each register may be added once. */
static inline void row_add_rule(struct unwind_row *row, enum rule_kind kind, unsigned target,
                                int32_t offset)
{
    row->rules[row->rule_count++] = (struct unwind_rule){(uint8_t)kind, (uint8_t)target, 0, offset};
}

static inline const struct unwind_rule *row_rule(const struct unwind_row *row, unsigned target)
{
    const struct unwind_rule *rules = row->rules;
    for (size_t i = 0; i < row->rule_count; i++)
        if (rules[i].target == target)
            return &rules[i];
    return NULL;
}
