/* How HotSpot's generated code uses each processor. Its tables leave this out. */
#pragma once

#include "unwind/architecture.h"

/* Slots of an interpreted frame, in bytes below its frame pointer. */
enum { CALLER_SP_SLOT = 8, CALL_SP_SLOT = 16, METHOD_SLOT = 24 };

struct conventions {
    unsigned bytecode_slot;
    /* Registers, by DWARF number. The first two are set for a call of an interpreted method. */
    unsigned method, caller_sp, bytecode;
};

static inline struct conventions conventions_of(const struct architecture *architecture,
                                                unsigned release)
{
    enum { RBX = 3, R13 = 13 };
    return architecture->has_link_register
               ? (struct conventions){72, 12, release < 20 ? 13 : 19, 22}
               : (struct conventions){64, RBX, R13, R13};
}

/* On x86-64, where code that moves the stack keeps the return address meanwhile. */
enum { RETURN_IN_RAX = 0 };
/* And where a handler is told the address at which its exception was thrown. */
enum { THROWER_IN_RDX = 1 };

/* The CFA is OFFSET above the register BASE, and what has been saved lies right below it. */
static inline struct unwind_row frame_row(const struct architecture *architecture, unsigned base,
                                          int64_t offset, bool saved_return, bool saved_fp)
{
    struct unwind_row row = row_from_register(base, (int32_t)offset, architecture->return_register);
    if (saved_fp)
        row_add_rule(&row, RULE_AT_CFA, architecture->frame_pointer, -16);
    if (saved_return)
        row_add_rule(&row, RULE_AT_CFA, architecture->return_register, -8);
    return row;
}

/* For code that has just been called. */
static inline struct unwind_row frameless_row(const struct architecture *architecture)
{
    bool pushes = !architecture->has_link_register;
    return frame_row(architecture, architecture->stack_pointer, pushes ? 8 : 0, pushes, false);
}

static inline struct unwind_row frame_pointer_row(const struct architecture *architecture)
{
    return frame_row(architecture, architecture->frame_pointer, 16, true, true);
}

/* The caller's register TARGET is now in SOURCE. */
static inline void row_add_move(struct unwind_row *row, unsigned target, unsigned source)
{
    row->rules[row->rule_count++] =
        (struct unwind_rule){RULE_IS_REGISTER, (uint8_t)target, (uint16_t)source, 0};
}

static inline struct unwind_row popped_return_row(const struct architecture *architecture,
                                                  unsigned holder)
{
    struct unwind_row row = frame_row(architecture, architecture->stack_pointer, 0, false, false);
    row_add_move(&row, architecture->return_register, holder);
    return row;
}

/* The effect of INSTRUCTION that has this KIND and SUBJECT, or NULL. */
static inline const struct effect *effect_on(const struct instruction *instruction,
                                             enum effect_kind kind, unsigned subject)
{
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].kind == kind && instruction->effects[i].subject == subject)
            return &instruction->effects[i];
    return NULL;
}
