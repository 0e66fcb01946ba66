/* The table behind x86_vector.c: each opcode's name and operands. */
#pragma once

#include "base/util.h"

/*
 * A key has four hexadecimal digits: the map (1 is 0f, 2 is 0f38, 3 is 0f3a), the prefix (0 none,
 * 1 is 66, 2 is f3, 3 is f2), and the opcode.
 *
 * A name is "with W clear|with W set", either of which may be empty, or one for both. In it the W
 * bit chooses: ? s or d, # d or q, @ b or w, % 32 or 64. = is a comparison, by the constant.
 *
 * Operands come destination first, each as a place and a size.
 *
 *   r  ModRM's reg field     v  the vvvv field      m  ModRM's other operand
 *   s  memory, indexed by a vector of that size     i  a constant byte
 *
 *   x  a vector     h  half of one     q  a quarter     e  an eighth     1, 2  16 or 32 bytes
 *   b, w, d, 8  an xmm register, or 1, 2, 4 or 8 bytes of memory      s  the same, 4 or 8 by W
 *   B, W, D  a 32-bit register, or 1, 2 or 4 bytes of memory          g  32 or 64 bits by W
 *   t, T  a vector whose offset counts in elements: 4 or 8 bytes by W, or 1 or 2
 *   u  a vector, but only 8 bytes of memory for the shortest          k  a mask register
 *
 * Marks follow, after a "!":
 *
 *   R  it can choose its rounding     S  it can suppress exceptions
 *   K  it has only a VEX form         V  it has one too, which Capstone lacks
 *   X  the name tells the size of memory, unless that is 64 bytes     Z  the same, always
 *   G  it reads a general register, or memory whose size the name tells
 *   M  only with memory     N  only with a register     0 to 7  the reg field must be that
 */
struct x86_opcode {
    uint16_t key;
    const char *name, *operands;
};

/* The first row with that key after PREVIOUS, which may be NULL; or NULL. */
const struct x86_opcode *x86_opcode_next(unsigned key, const struct x86_opcode *previous);
