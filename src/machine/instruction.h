/*
 * Decodes one machine instruction: how long it is, where control goes from it, and what it does to
 * the general registers and the stack. What it does is told in a few simple effects, the same for
 * every processor, so that the code which follows instructions is written once.
 *
 * Both instruction sets are always compiled in, since a profile may come from another machine.
 * Registers go by DWARF number.
 */
#pragma once

#include "base/util.h"

enum { LONGEST_INSTRUCTION = 15, MAX_EFFECTS = 3 };

enum {
    SCRATCH_REGISTER = 32, /* no real one: it carries a value from one effect to the next */
    NO_REGISTER,           /* reads as zero */
};

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_BRANCH, /* to the target, or on to the next instruction */
    FLOW_JUMP,
    FLOW_RETURN,
    FLOW_TRAP,
};

/* Effects are on all 64 bits. Their terms are named as in these comments. */
struct effect {
    enum effect_kind {
        EFFECT_SET,      /* subject = base + amount */
        EFFECT_ADD,      /* subject = base + the register `amount` */
        EFFECT_SUBTRACT, /* subject = base - the register `amount` */
        EFFECT_LOAD,     /* subject = memory[base + amount] */
        EFFECT_STORE,    /* memory[base + amount] = subject */
        EFFECT_COMPARE,  /* subject with base, for a branch that follows */
    } kind;
    uint8_t subject, base;
    int64_t amount;
};

struct instruction {
    unsigned length;
    enum flow flow;
    enum condition { IF_OTHER, IF_EQUAL, IF_NOT_EQUAL } condition; /* of a branch */
    /* A call or jump whose target is in a register or in memory; else it is `target`. */
    bool is_indirect;
    /* An indirect jump of the form that linkers use to reach another file's function. */
    bool is_linker_jump;
    bool is_padding; /* it does nothing, or is what fills the space between functions */
    bool is_system_call;
    bool reads_table; /* it reads memory by an index, as code for a switch does before it jumps */
    uint64_t target;
    uint64_t reference; /* an address that it computes or reads, relative to its own; or 0 */

    /*
     * The effects happen in order. Then the registers in `overwrites`, a bit each, get values that
     * are not described. What a call or a return does with its return address is in neither.
     */
    unsigned effect_count;
    struct effect effects[MAX_EFFECTS];
    uint64_t overwrites;
};

struct instruction_set {
    unsigned alignment; /* of every instruction */
    unsigned stack_pointer;
    unsigned link_register; /* NO_REGISTER where a call pushes its return address */
    uint64_t preserved;     /* the registers that a function must give back as it got them */
    /* The SIZE bytes of CODE lie at ADDRESS. False unless they start with a whole instruction. */
    bool (*decode)(const uint8_t *code, size_t size, uint64_t address,
                   struct instruction *instruction);
};

extern const struct instruction_set instructions_x86_64, instructions_aarch64;

/* By ELF's number for the processor. NULL for any other than these two. */
const struct instruction_set *instruction_set_find(unsigned machine);

/* Whether the instruction after this one may run next, as it does after most calls. */
static inline bool instruction_goes_on(const struct instruction *instruction)
{
    return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_CALL ||
           instruction->flow == FLOW_BRANCH;
}

/* Whether it may go to `target` without calling it. */
static inline bool instruction_jumps_directly(const struct instruction *instruction)
{
    return instruction->flow == FLOW_BRANCH ||
           (instruction->flow == FLOW_JUMP && !instruction->is_indirect);
}

static inline uint64_t register_bit(unsigned number)
{
    return UINT64_C(1) << number;
}

/* For decoders. */
static inline void instruction_add_effect(struct instruction *instruction, enum effect_kind kind,
                                          unsigned subject, unsigned base, int64_t amount)
{
    instruction->effects[instruction->effect_count++] =
        (struct effect){kind, (uint8_t)subject, (uint8_t)base, amount};
}
