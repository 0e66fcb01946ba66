/*
 * What an aarch64 instruction does. Each is one word, whose top bits name a class; within a class
 * the registers lie in the same places, so instructions that are newer than this file decode too.
 */
#include "machine/instruction.h"
#include "machine/registers.h"

#include <endian.h>

#define NOP 0xd503201fU

static unsigned field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

/* For the places where 31 is the zero register, not the stack pointer. */
static unsigned data_register(uint32_t word, unsigned lowest)
{
    return field(word, lowest, 5) == SP ? NO_REGISTER : field(word, lowest, 5);
}

static uint64_t data_bit(uint32_t word, unsigned lowest)
{
    return register_bit(field(word, lowest, 5)) & ~register_bit(SP);
}

/* br, blr and ret, with and without authentication. */
static void decode_register_branch(uint32_t word, struct instruction *instruction)
{
    static const enum flow flows[8] = {FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_TRAP,
                                       FLOW_TRAP, FLOW_TRAP, FLOW_TRAP,   FLOW_TRAP};
    unsigned through = field(word, 5, 5);
    enum flow flow = flows[field(word, 21, 3)];
    if (flow == FLOW_RETURN && through != LR && through != SP)
        instruction_add_effect(instruction, EFFECT_SET, LR, through, 0);
    instruction->flow = flow;
    instruction->is_indirect = flow == FLOW_JUMP || flow == FLOW_CALL;
    instruction->is_linker_jump = flow == FLOW_JUMP && (through == X16 || through == X17);
}

static void decode_control(uint32_t word, uint64_t address, struct instruction *instruction)
{
    int64_t distance = 0;
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        instruction->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
        distance = signed_field(word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000) { /* b.cond */
        instruction->flow = FLOW_BRANCH;
        instruction->condition = word & 14 ? IF_OTHER : word & 1 ? IF_NOT_EQUAL : IF_EQUAL;
        distance = signed_field(word, 5, 19);
    } else if ((word & 0x7c000000) == 0x34000000) { /* cbz, tbz */
        instruction->flow = FLOW_BRANCH;
        distance = signed_field(word, 5, word >> 25 & 1 ? 14 : 19);
    } else if ((word & 0xfe000000) == 0xd6000000) {
        decode_register_branch(word, instruction);
    } else if ((word & 0xff000000) == 0xd4000000) { /* svc; brk and its like */
        instruction->is_system_call = (word & 0xffe0001f) == 0xd4000001;
        instruction->flow = instruction->is_system_call ? FLOW_NEXT : FLOW_TRAP;
        instruction->overwrites = register_bit(X0);
    } else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
        instruction->overwrites = data_bit(word, 0);
    }
    instruction->is_padding = word == NOP;
    if ((instruction->flow == FLOW_CALL && !instruction->is_indirect) ||
        instruction_jumps_directly(instruction))
        instruction->target = address + (uint64_t)(distance * 4);
}

/* A load or store at a register plus a constant. */
struct transfer {
    enum { OFFSET_ONLY, MOVES_AFTER, MOVES_BEFORE } mode;
    int64_t offset;
    bool loads, is_pair;
    bool is_vector, is_whole; /* whole: of 64 bits, in general registers */
};

static void describe_transfer(uint32_t word, struct transfer transfer,
                              struct instruction *instruction)
{
    unsigned base = field(word, 5, 5), count = transfer.is_pair ? 2 : 1;
    int64_t start = transfer.mode == MOVES_AFTER ? 0 : transfer.offset;
    bool backwards = transfer.is_pair && field(word, 0, 5) == base; /* the base is loaded last */
    for (unsigned i = 0; i < count && !transfer.is_vector; i++) {
        unsigned which = backwards ? 1 - i : i, subject = data_register(word, 10 * which);
        if (transfer.is_whole && (!transfer.loads || subject != NO_REGISTER))
            instruction_add_effect(instruction, transfer.loads ? EFFECT_LOAD : EFFECT_STORE,
                                   subject, base, start + 8 * (int64_t)which);
        else if (transfer.loads)
            instruction->overwrites |= data_bit(word, 10 * which);
    }
    if (transfer.mode != OFFSET_ONLY)
        instruction_add_effect(instruction, EFFECT_SET, base, base, transfer.offset);
}

static void decode_pair(uint32_t word, struct instruction *instruction)
{
    unsigned size = word >> 30, mode = field(word, 23, 2);
    struct transfer pair = {.loads = word >> 22 & 1, .is_pair = true, .is_vector = word >> 26 & 1};
    int scale = pair.is_vector ? 4 << size : size == 2 ? 8 : size == 1 && !pair.loads ? 16 : 4;
    pair.mode = mode == 1 ? MOVES_AFTER : mode == 3 ? MOVES_BEFORE : OFFSET_ONLY;
    pair.offset = signed_field(word, 15, 7) * scale;
    pair.is_whole = size == 2;
    describe_transfer(word, pair, instruction);
}

static void decode_single(uint32_t word, struct instruction *instruction)
{
    unsigned size = word >> 30, operation = field(word, 22, 2), mode = field(word, 10, 2);
    struct transfer single = {.is_vector = word >> 26 & 1, .is_whole = size == 3 && operation < 2};
    single.loads = operation && !(size == 3 && operation == 2); /* that is a prefetch */
    if (word >> 24 & 1) {
        single.offset = (int64_t)field(word, 10, 12) << size;
    } else if (!(word >> 21 & 1)) {
        single.mode = mode == 1 ? MOVES_AFTER : mode == 3 ? MOVES_BEFORE : OFFSET_ONLY;
        single.offset = signed_field(word, 12, 9);
    } else { /* an atomic operation, an offset in a register, or an authenticated load */
        bool loads = !single.is_vector && (mode != 2 || single.loads);
        instruction->reads_table = loads && mode == 2;
        instruction->overwrites =
            (loads ? data_bit(word, 0) : 0) | (mode == 3 ? register_bit(field(word, 5, 5)) : 0);
        return;
    }
    describe_transfer(word, single, instruction);
}

static void decode_memory(uint32_t word, uint64_t address, struct instruction *instruction)
{
    bool is_vector = word >> 26 & 1, loads = word >> 22 & 1;
    uint64_t base = register_bit(field(word, 5, 5));
    if ((word & 0x38000000) == 0x28000000) {
        decode_pair(word, instruction);
    } else if ((word & 0x38000000) == 0x38000000) {
        decode_single(word, instruction);
    } else if ((word & 0x3b000000) == 0x18000000) { /* a literal */
        instruction->reference = address + (uint64_t)(signed_field(word, 5, 19) * 4);
        instruction->overwrites = is_vector || word >> 30 == 3 ? 0 : data_bit(word, 0);
    } else if ((word & 0x3f000000) == 0x08000000) { /* exclusive, ordered, compare and swap */
        bool swaps_pair = (word & 0x80a00000) == 0x00200000;
        instruction->overwrites = (loads ? data_bit(word, 0) | data_bit(word, 10) : 0) |
                                  data_bit(word, 16) * (swaps_pair ? 3 : 1);
    } else if (is_vector) { /* structures */
        instruction->overwrites = word >> 23 & 1 ? base : 0;
    } else if ((word & 0xff200000) == 0xd9200000) { /* memory tags */
        instruction->overwrites = word >> 10 & 1 ? base : word >> 11 & 1 ? 0 : data_bit(word, 0);
    } else { /* ordered with an offset; copying and setting */
        instruction->overwrites =
            data_bit(word, 0) | (word >> 10 & 1 ? data_bit(word, 5) | data_bit(word, 16) : 0);
    }
}

static void decode_immediate(uint32_t word, uint64_t address, struct instruction *instruction)
{
    enum { ADDRESS = 1, SUM, TAGGED_SUM, LOGIC, MOVE };
    unsigned class = MAX(field(word, 23, 3), ADDRESS), operation = field(word, 29, 2);
    unsigned subject = field(word, 0, 5);
    bool is_wide = word >> 31;
    bool may_write_sp =
        class == SUM ? !(operation & 1) : class == TAGGED_SUM || (class == LOGIC && operation != 3);
    if (subject == SP && !may_write_sp)
        return;
    if (class == ADDRESS) { /* adr, adrp */
        uint64_t distance = (uint64_t)(signed_field(word, 5, 19) * 4 + operation);
        instruction->reference =
            word >> 31 ? (address & ~UINT64_C(0xfff)) + (distance << 12) : address + distance;
        instruction_add_effect(instruction, EFFECT_SET, subject, NO_REGISTER,
                               (int64_t)instruction->reference);
    } else if (class == SUM && is_wide) {
        int64_t amount = (int64_t)field(word, 10, 12) << (word >> 22 & 1 ? 12 : 0);
        instruction_add_effect(instruction, EFFECT_SET, subject, field(word, 5, 5),
                               operation & 2 ? -amount : amount);
    } else if (class == MOVE && operation != 3) { /* movn, movz */
        uint64_t value = (uint64_t)field(word, 5, 16) << 16 * field(word, 21, 2);
        value = operation ? value : ~value;
        instruction_add_effect(instruction, EFFECT_SET, subject, NO_REGISTER,
                               is_wide ? (int64_t)value : (uint32_t)value);
    } else {
        instruction->overwrites = register_bit(subject);
    }
}

static void decode_registers(uint32_t word, struct instruction *instruction)
{
    bool extends = (word & 0x1fe00000) == 0x0b200000; /* only this form can name sp */
    bool sets_flags = word >> 29 & 1, subtracts = word >> 30 & 1;
    unsigned subject = extends && !sets_flags ? field(word, 0, 5) : data_register(word, 0);
    unsigned first = extends ? field(word, 5, 5) : data_register(word, 5);
    unsigned second = data_register(word, 16);
    bool is_plain_sum = (word & 0x9fe0fc00) == 0x8b000000 || (word & 0x9fe07c00) == 0x8b206000;
    if (is_plain_sum && subject == NO_REGISTER && sets_flags && subtracts)
        instruction_add_effect(instruction, EFFECT_COMPARE, first, second, 0);
    else if (subject == NO_REGISTER || (word & 0x1fe00000) == 0x1a400000) /* ccmp */
        return;
    else if (is_plain_sum)
        instruction_add_effect(instruction, subtracts ? EFFECT_SUBTRACT : EFFECT_ADD, subject,
                               first, second);
    else if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        instruction_add_effect(instruction, EFFECT_SET, subject, second, 0);
    else if ((word & 0xffff8000) != 0xdac10000)
        instruction->overwrites = register_bit(subject); /* signing leaves a pointer what it is */
}

/* Of the floating-point and vector instructions: conversions and moves to a general register. */
static bool leaves_vector_unit(uint32_t word)
{
    unsigned operation = field(word, 16, 3);
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    return converts ? operation != 2 && operation != 3 && operation != 7
                    : (word & 0xbfe0ec00) == 0x0e002c00;
}

/* The few instructions of SVE that write a general register. */
static uint64_t overwritten_by_sve(uint32_t word)
{
    if ((word & 0xffa0f000) == 0x04205000) /* addvl, addpl */
        return register_bit(field(word, 0, 5));
    bool counts = (word & 0xff20e000) == 0x0420e000 || (word & 0xfffff000) == 0x04bf5000 ||
                  (word & 0xff3fc000) == 0x25208000 || (word & 0xff38f800) == 0x25288800;
    bool extracts = (word & 0xff2ee000) == 0x0520a000;
    return counts || extracts ? data_bit(word, 0) : 0;
}

static bool decode(const uint8_t *code, size_t size, uint64_t address,
                   struct instruction *instruction)
{
    uint32_t word;
    if (size < sizeof(word) || address % sizeof(word))
        return false;
    memcpy(&word, code, sizeof(word));
    word = le32toh(word);
    *instruction = (struct instruction){.length = sizeof(word)};
    if ((word & 0x1c000000) == 0x10000000)
        decode_immediate(word, address, instruction);
    else if ((word & 0x1c000000) == 0x14000000)
        decode_control(word, address, instruction);
    else if ((word & 0x0a000000) == 0x08000000)
        decode_memory(word, address, instruction);
    else if ((word & 0x0e000000) == 0x0a000000)
        decode_registers(word, instruction);
    else if ((word & 0x0e000000) == 0x0e000000)
        instruction->overwrites = leaves_vector_unit(word) ? data_bit(word, 0) : 0;
    else if ((word & 0x1e000000) == 0x04000000)
        instruction->overwrites = overwritten_by_sve(word);
    else
        return (word & 0x9e000000) == 0x80000000; /* SME; the rest is unallocated */
    return true;
}

const struct instruction_set instructions_aarch64 = {
    .alignment = 4,
    .stack_pointer = SP,
    .link_register = LR,
    .preserved = (UINT64_C(1) << LR) - (UINT64_C(1) << X19),
    .decode = decode,
};
