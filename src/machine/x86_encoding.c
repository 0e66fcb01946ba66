#include "machine/x86_encoding.h"

#include "base/cursor.h"
#include "machine/instruction.h"

/*
 * What follows each opcode, in rows of 16:
 *
 *   .  nothing        m  operands                    p  it is a prefix
 *   b  a byte         B  operands and a byte         h  2 bytes
 *   w  2 or 4 bytes   W  operands and 2 or 4 bytes   e  3 bytes
 *   q  2, 4 or 8      D  operands and 4 bytes        d  4 bytes
 *   a  an address     t  operands, and for `test` a constant
 *   ?  it is no instruction
 */
static const char plain_forms[] = "mmmmbw??mmmmbw??"
                                  "mmmmbw??mmmmbw??"
                                  "mmmmbwp?mmmmbwp?"
                                  "mmmmbwp?mmmmbwp?"
                                  "pppppppppppppppp"
                                  "................"
                                  "???mppppwWbB...."
                                  "bbbbbbbbbbbbbbbb"
                                  "BW?Bmmmmmmmmmmmm"
                                  "..........?....."
                                  "aaaa....bw......"
                                  "bbbbbbbbqqqqqqqq"
                                  "BBh.??BWe.h..b?."
                                  "mmmm???.mmmmmmmm"
                                  "bbbbbbbbdd?b...."
                                  "p.pp..tt......mm";
static const char forms_after_0f[] = "mmmm?.....?.?m.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmm????mmmmmmmm"
                                     "......?.????????"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "dddddddddddddddd"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmmm...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";
/* The other maps each have one form. 5 and 6 are AVX-512's half precision; 8 to 10 are XOP. */
static const char forms_of_maps[] = "??mB?mm?BmD";

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/* Gives the first byte that is no prefix. */
static unsigned read_prefixes(struct cursor *code, struct x86_fields *fields, unsigned *rex)
{
    unsigned byte;
    while (plain_forms[byte = cursor_u8(code)] == 'p') {
        fields->has_66 |= byte == 0x66;
        fields->has_f2 |= byte == 0xf2;
        fields->has_f3 |= byte == 0xf3;
        fields->has_odd_address |= byte == 0x64 || byte == 0x65 || byte == 0x67;
        *rex = (byte & 0xf0) == 0x40 ? byte : 0; /* it counts only as the last prefix */
    }
    fields->has_rex = *rex;
    return byte;
}

/* These prefixes hold the map, REX's bits inverted, one more register, and 66, f3 or f2. */
static void read_vex(struct cursor *code, unsigned first, struct x86_fields *fields, unsigned *rex)
{
    unsigned byte = cursor_u8(code);
    *rex = ~byte >> 5 & (first == 0xc5 ? REX_R : REX_R | REX_X | REX_B);
    fields->map = first == 0xc5 ? MAP_0F : byte & (first == 0x62 ? 7 : 31);
    if (first != 0xc5) {
        byte = cursor_u8(code);
        *rex |= byte & 0x80 ? REX_W : 0;
    }
    cursor_skip(code, first == 0x62);
    fields->has_vex = true;
    fields->vex_register = ~byte >> 3 & 15;
    fields->has_66 = (byte & 3) == 1;
    fields->has_f3 = (byte & 3) == 2;
    fields->has_f2 = (byte & 3) == 3;
}

/* Gives the opcode's form. */
static char read_opcode(struct cursor *code, struct x86_fields *fields, unsigned *rex)
{
    unsigned byte = read_prefixes(code, fields, rex);
    bool is_xop = byte == 0x8f && cursor_left(code) && (code->data[code->position] & 31) >= 8;
    if (byte == 0xc4 || byte == 0xc5 || byte == 0x62 || is_xop) {
        read_vex(code, byte, fields, rex);
        byte = cursor_u8(code);
    } else if (byte == 0x0f) {
        byte = cursor_u8(code);
        fields->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
        byte = fields->map == MAP_0F ? byte : cursor_u8(code);
    }
    fields->opcode = byte;
    if (fields->map == MAP_PLAIN && !fields->has_vex)
        return plain_forms[byte];
    if (fields->map == MAP_0F)
        return forms_after_0f[byte];
    return forms_of_maps[fields->map < strlen(forms_of_maps) ? fields->map : 0];
}

static int64_t read_signed(struct cursor *code, unsigned size)
{
    switch (size) {
    case 1:
        return (int8_t)cursor_u8(code);
    case 2:
        return (int16_t)cursor_u16(code);
    case 4:
        return (int32_t)cursor_u32(code);
    case 8:
        return (int64_t)cursor_u64(code);
    default:
        cursor_skip(code, size);
        return 0;
    }
}

static void read_operands(struct cursor *code, unsigned rex, struct x86_fields *fields)
{
    unsigned byte = cursor_u8(code), mode = byte >> 6, base = byte & 7;
    fields->reg = (byte >> 3 & 7) + (rex & REX_R ? 8 : 0);
    fields->in_memory = mode != 3;
    fields->from_rip = mode == 0 && base == 5;
    if (fields->in_memory && base == 4) {
        byte = cursor_u8(code);
        base = byte & 7;
        fields->has_index = (byte >> 3 & 7) != 4 || rex & REX_X;
    }
    fields->rm = base + (rex & REX_B ? 8 : 0);
    fields->has_base = mode != 0 || base != 5;
    fields->displacement = read_signed(code, mode == 1                        ? 1
                                             : mode == 2 || !fields->has_base ? 4
                                                                              : 0);
}

static unsigned immediate_size(char form, const struct x86_fields *fields)
{
    unsigned word = fields->has_66 && !fields->wide ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'h':
        return 2;
    case 'e':
        return 3;
    case 'd':
    case 'D':
        return 4;
    case 'w':
    case 'W':
        return word;
    case 'q':
        return fields->wide ? 8 : word;
    case 'a':
        return 8;
    case 't':
        return (fields->reg & 7) > 1 ? 0 : fields->opcode == 0xf6 ? 1 : word;
    default:
        return 0;
    }
}

bool x86_split(const uint8_t *code, size_t size, struct x86_fields *fields)
{
    struct cursor cursor = cursor_over(code, MIN(size, LONGEST_INSTRUCTION));
    unsigned rex = 0;
    *fields = (struct x86_fields){0};
    char form = read_opcode(&cursor, fields, &rex);
    fields->wide = rex & REX_W;
    if (form == 'm' || form == 'B' || form == 'W' || form == 'D' || form == 't')
        read_operands(&cursor, rex, fields);
    else
        fields->rm = (fields->opcode & 7) + (rex & REX_B ? 8 : 0);
    /* The size of such an address depends on a prefix that no compiler puts there. */
    if (form == '?' || (form == 'a' && memchr(code, 0x67, cursor.position)))
        return false;
    fields->immediate = read_signed(&cursor, immediate_size(form, fields));
    fields->length = (unsigned)cursor.position;
    return !cursor.failed;
}
