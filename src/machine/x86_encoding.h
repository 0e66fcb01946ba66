/*
 * Splits an x86-64 instruction into its fields. Each extension, AVX-512 too, keeps to the same few
 * layouts, so an instruction's length is known without knowing what it does.
 */
#pragma once

#include "base/util.h"

enum x86_map { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A };

/* Registers are numbered as instructions number them, from 0 to 15. */
struct x86_fields {
    unsigned length;
    unsigned map, opcode;
    bool has_vex; /* or EVEX or XOP */
    bool has_rex, wide;
    bool has_66, has_f2, has_f3;
    bool has_odd_address; /* of 32 bits, or relative to fs or gs */

    /* The ModRM byte's middle field: a register, or in its low three bits more of the opcode. */
    unsigned reg;
    /* The other operand: a register, or the base of an address. Else the register in the opcode. */
    unsigned rm;
    unsigned vex_register;
    bool in_memory, has_base, has_index, from_rip;
    int64_t displacement, immediate;
};

/* False unless CODE starts with a whole instruction. */
bool x86_split(const uint8_t *code, size_t size, struct x86_fields *fields);
