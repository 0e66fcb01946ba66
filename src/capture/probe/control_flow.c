#include "capture/probe/control_flow.h"

#include "base/cursor.h"

#include <elf.h>

/*
 * What follows each x86-64 opcode, in rows of 16:
 *
 *   .  nothing        m  operands                    p  it is a prefix
 *   b  a byte         B  operands and a byte         j  a branch by a byte
 *   w  2 or 4 bytes   W  operands and 2 or 4 bytes   J  a branch by 4 bytes
 *   q  2, 4 or 8      t  operands, and for `test` a constant
 *   ?  not decoded. Zero is left so, since it is more often padding.
 */
static const char one_byte_forms[] = "?mmmbw??mmmmbw??"
                                     "mmmmbw??mmmmbw??"
                                     "mmmmbwp?mmmmbwp?"
                                     "mmmmbwp?mmmmbwp?"
                                     "pppppppppppppppp"
                                     "................"
                                     "???mppppwWbB????"
                                     "jjjjjjjjjjjjjjjj"
                                     "BW?Bmmmmmmmmmmm?"
                                     "..........?....."
                                     "????....bw......"
                                     "bbbbbbbbqqqqqqqq"
                                     "BB?.??BW?.??????"
                                     "mmmm????mmmmmmmm"
                                     "???j????wJ?j????"
                                     "p?pp?.tt..??..mm";
static const char two_byte_forms[] = "?????.???????m??"
                                     "mmmmmmmmmmmmmmmm"
                                     "????????mmmmmmmm"
                                     "?.??????????????"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.????mmmm"
                                     "JJJJJJJJJJJJJJJJ"
                                     "mmmmmmmmmmmmmmmm"
                                     "??.mBm?????mBmmm"
                                     "mm?m??mmm?Bmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmm?";

/* Gives the ModRM byte's middle field, in which some opcodes go on. */
static unsigned skip_operands(struct cursor *code)
{
    unsigned byte = cursor_u8(code), mode = byte >> 6, base = byte & 7;
    if (mode != 3 && base == 4)
        base = cursor_u8(code) & 7;
    cursor_skip(code, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
    return byte >> 3 & 7;
}

/* Reads the rest of an opcode that starts with FIRST: an escape, VEX, EVEX, or all of it. */
static int read_form(struct cursor *code, unsigned first)
{
    unsigned map = 1;
    if (first == 0xc4 || first == 0x62)
        map = cursor_u8(code) & (first == 0xc4 ? 31 : 7);
    else if (first != 0xc5 && first != 0x0f)
        return one_byte_forms[first];
    cursor_skip(code, first == 0x62 ? 2 : first != 0x0f);
    unsigned opcode = cursor_u8(code);
    if (first == 0x0f && (opcode == 0x38 || opcode == 0x3a)) {
        map = opcode == 0x38 ? 2 : 3;
        cursor_skip(code, 1);
    }
    if (map == 1)
        return two_byte_forms[opcode];
    return map == 2 ? 'm' : map == 3 ? 'B' : '?';
}

static bool decode_x86(struct cursor *code, uint64_t address, struct control_flow *flow)
{
    unsigned opcode, extension = 0;
    bool short_operands = false, wide = false;
    while (one_byte_forms[opcode = cursor_u8(code)] == 'p') {
        short_operands |= opcode == 0x66;
        wide = (opcode & 0xf8) == 0x48;
    }
    int form = read_form(code, opcode);
    if (strchr("mBWt", form))
        extension = skip_operands(code);
    if (form == 't')
        form = extension > 1 ? '.' : opcode == 0xf6 ? 'b' : 'w';
    if (form == 'j' || form == 'J') {
        int64_t distance = form == 'j' ? (int8_t)cursor_u8(code) : (int32_t)cursor_u32(code);
        flow->target = address + code->position + (uint64_t)distance;
    } else if (strchr("bBwWq", form)) {
        size_t word = short_operands && !wide ? 2 : 4;
        cursor_skip(code, strchr("bB", form) ? 1 : form == 'q' && wide ? 8 : word);
    }
    flow->length = code->position;
    flow->returns = opcode == 0xc3;
    bool jumps = opcode == 0xe9 || opcode == 0xeb || (opcode == 0xff && extension / 2 == 2);
    flow->goes_on = !flow->returns && !jumps;
    return form != '?' && !code->failed;
}

/* The signed count of instructions in BITS bits from bit LOWEST on, as bytes. */
static uint64_t arm_distance(uint32_t word, unsigned lowest, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (((word >> lowest & (2 * sign - 1)) ^ sign) - sign) * 4;
}

static bool decode_arm(struct cursor *code, uint64_t address, struct control_flow *flow)
{
    uint32_t word = cursor_u32(code);
    bool jumps = (word & 0xfc000000) == 0x14000000;
    if (jumps)
        flow->target = address + arm_distance(word, 0, 26);
    else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.eq, cbz */
        flow->target = address + arm_distance(word, 5, 19);
    else if ((word & 0x7e000000) == 0x36000000) /* tbz */
        flow->target = address + arm_distance(word, 5, 14);
    flow->length = code->position;
    flow->returns = (word & 0xfffffc1f) == 0xd65f0000;
    bool through_register = (word & 0xfe200000) == 0xd6000000; /* and is no call */
    flow->goes_on = !jumps && !through_register;
    return word != 0;
}

bool decode_control_flow(unsigned machine, const uint8_t code[LONGEST_CODE], uint64_t address,
                         struct control_flow *flow)
{
    struct cursor cursor = cursor_over(code, LONGEST_CODE);
    *flow = (struct control_flow){0};
    return machine == EM_X86_64 ? decode_x86(&cursor, address, flow)
                                : decode_arm(&cursor, address, flow);
}
