/*
 * Follows what the registers and the stack hold through a run of instructions, without running
 * them. A value is told by how it came from the start of the run: "the stack pointer as it was
 * then, less 40", or "what rbx held then". From a function's entry, that gives the height of its
 * frame and where it saved each register. Up to a return, it gives the caller's registers.
 */
#pragma once

#include "machine/instruction.h"

enum origin {
    ORIGIN_UNKNOWN,
    ORIGIN_ZERO,                                   /* a constant */
    ORIGIN_REGISTER,                               /* plus a number: that register at the start */
    ORIGIN_MEMORY = ORIGIN_REGISTER + NO_REGISTER, /* likewise: the word at `offset` from it */
    /* And above: a stack pointer that was aligned or moved by an unknown amount, one for each
       place. */
    ORIGIN_MOVED_STACK = ORIGIN_MEMORY + NO_REGISTER,
};

/* Its origin plus its offset. One that is unknown is all zero. */
struct value {
    uint32_t origin;
    int32_t offset;
};

enum { MAX_STORED_VALUES = 20 };

struct values {
    const struct instruction_set *set;
    /* Which stores are remembered: of these registers' first values, and of the stack's address. */
    uint64_t wanted;
    struct value registers[NO_REGISTER + 1];
    unsigned stored_count;
    struct stored_value {
        struct value address, value;
    } stored[MAX_STORED_VALUES];
    /* The registers that the last instruction compared; both NO_REGISTER if it did not. */
    uint8_t compared[2];
};

/* As `wanted`, for a run that may start anywhere: remember every store of a known value. */
#define WANT_ALL UINT64_MAX

static inline struct value first_value(unsigned number)
{
    return (struct value){ORIGIN_REGISTER + number, 0};
}

static inline bool value_equal(struct value a, struct value b)
{
    return a.origin == b.origin && a.offset == b.offset;
}

static inline struct value values_stack_pointer(const struct values *values)
{
    return values->registers[values->set->stack_pointer];
}

void values_init(struct values *values, const struct instruction_set *set, uint64_t wanted);
/* Runs the instruction at ADDRESS. A call is taken to return, and to keep the calling convention.
 */
void values_apply(struct values *values, const struct instruction *instruction, uint64_t address);
/* Learns what a branch, not yet applied, shows by being TAKEN or not. */
void values_assume(struct values *values, const struct instruction *branch, bool taken);
/* Where two ways meet at ADDRESS: keeps in VALUES what holds for OTHER too. True if that is less.
 */
bool values_merge(struct values *values, const struct values *other, uint64_t address);

/* The word in memory at ADDRESS. */
struct value values_load(const struct values *values, struct value address);
/* Where VALUE was stored, or NULL. */
const struct value *values_find_stored(const struct values *values, struct value value);
