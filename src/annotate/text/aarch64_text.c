#include "annotate/text/aarch64_text.h"

#include <inttypes.h>

/*
 * In a pattern's text, <LN> stands for the field that starts at bit N, worded as the letter L says:
 *
 *   x  a 64-bit register     X  the same, or sp       w  a 32-bit register    W  the same, or wsp
 *   r  x if bits 31 and 30 are set, else w            R  x if bit 30 is set, else w
 *   n  as R, the next one    f  x if bit 12 is set    S  X if the element has 64 bits, else W
 *   u  a register's number   p  a predicate's         g  the same, of 3 bits
 *   e  an element: b h s d   m  an access: b h w d    s  as m, but nothing for a word or more
 *   a  "a" if it is set      l  "l" if it is set      o  an atomic operation
 *   t  an offset in tags     T  the same, unless 0    v  an offset in vectors, unless 0
 *   i  an index's shift      c  a count's pattern     C  the same, and its factor
 *   h  16 bits               6  6 signed bits         8  8 signed bits        k  a kind of `bti`
 */
static const struct pattern {
    uint32_t mask, value;
    const char *text;
} patterns[] = {
    {0xffff0000, 0x00000000, "udf #<h0>"},
    {0xffffff3f, 0xd503241f, "bti<k6>"},
    {0xffffffff, 0xd50320ff, "xpaclri"},
    {0xffffffff, 0xd503211f, "pacia1716"},
    {0xffffffff, 0xd503215f, "pacib1716"},
    {0xffffffff, 0xd503219f, "autia1716"},
    {0xffffffff, 0xd50321df, "autib1716"},
    {0xffffffff, 0xd503229f, "csdb"},
    {0xffffffff, 0xd503233f, "paciasp"},
    {0xffffffff, 0xd503237f, "pacibsp"},
    {0xffffffff, 0xd50323bf, "autiasp"},
    {0xffffffff, 0xd50323ff, "autibsp"},
    {0xffffffff, 0xd50330ff, "sb"},
    {0xffffffff, 0xd65f0bff, "retaa"},
    {0xffffffff, 0xd65f0fff, "retab"},
    {0xffffffe0, 0xdac143e0, "xpaci <x0>"},

    {0x3fa07c00, 0x08a07c00, "cas<a22><l15><s30> <r16>, <r0>, [<X5>]"},
    {0xbfa17c01, 0x08207c00, "casp<a22><l15> <R16>, <n16>, <R0>, <n0>, [<X5>]"},
    {0x3f20fc00, 0x38208000, "swp<a23><l22><s30> <r16>, <r0>, [<X5>]"},
    {0x3ffffc00, 0x38bfc000, "ldapr<s30> <r0>, [<X5>]"},
    {0x3fa08c1f, 0x3820001f, "st<o12><l22><s30> <r16>, [<X5>]"},
    {0x3f208c00, 0x38200000, "ld<o12><a23><l22><s30> <r16>, <r0>, [<X5>]"},

    {0xfffffc00, 0x9adf1000, "irg <X0>, <X5>"},
    {0xffe0fc00, 0x9ac01000, "irg <X0>, <X5>, <x16>"},
    {0xffe0fc00, 0x9ac01400, "gmi <x0>, <X5>, <x16>"},
    {0xffe00c00, 0xd9600000, "ldg <x0>, [<X5><T12>]"},
    {0xffe00c00, 0xd9200800, "stg <X0>, [<X5><T12>]"},
    {0xffe00c00, 0xd9200c00, "stg <X0>, [<X5><t12>]!"},
    {0xffe00c00, 0xd9200400, "stg <X0>, [<X5>]<t12>"},
    {0xffe00c00, 0xd9600800, "stzg <X0>, [<X5><T12>]"},
    {0xffe00c00, 0xd9600c00, "stzg <X0>, [<X5><t12>]!"},
    {0xffe00c00, 0xd9600400, "stzg <X0>, [<X5>]<t12>"},
    {0xffe00c00, 0xd9a00800, "st2g <X0>, [<X5><T12>]"},
    {0xffe00c00, 0xd9a00c00, "st2g <X0>, [<X5><t12>]!"},
    {0xffe00c00, 0xd9a00400, "st2g <X0>, [<X5>]<t12>"},
    {0xffe00c00, 0xd9e00800, "stz2g <X0>, [<X5><T12>]"},
    {0xffe00c00, 0xd9e00c00, "stz2g <X0>, [<X5><t12>]!"},
    {0xffe00c00, 0xd9e00400, "stz2g <X0>, [<X5>]<t12>"},
    {0xffffffe0, 0xd50b7460, "dc gva, <x0>"},
    {0xffffffe0, 0xd50b7480, "dc gzva, <x0>"},

    {0xffe0fc00, 0x4e809400, "sdot v<u0>.4s, v<u5>.16b, v<u16>.16b"},
    {0xffe0fc00, 0x6e809400, "udot v<u0>.4s, v<u5>.16b, v<u16>.16b"},

    {0xff30fc00, 0x0420e000, "cnt<m22> <x0><C5>"},
    {0xff30fc00, 0x0430e000, "inc<m22> <x0><C5>"},
    {0xff30fc00, 0x0430e400, "dec<m22> <x0><C5>"},
    {0xffe0f800, 0x04205000, "addvl <X0>, <X16>, #<65>"},
    {0xfffff800, 0x04bf5000, "rdvl <x0>, #<65>"},
    {0xff3ffc10, 0x2518e000, "ptrue p<p0>.<e22><c5>"},
    {0xff20ec10, 0x25200c00, "whilelo p<p0>.<e22>, <f5>, <f16>"},
    {0xff20ec10, 0x25200c10, "whilels p<p0>.<e22>, <f5>, <f16>"},
    {0xff20ec10, 0x25200400, "whilelt p<p0>.<e22>, <f5>, <f16>"},
    {0xff20ec10, 0x25200410, "whilele p<p0>.<e22>, <f5>, <f16>"},
    {0xff3ffc00, 0x05203800, "mov z<u0>.<e22>, <S5>"},
    {0xff3fe000, 0x2538c000, "mov z<u0>.<e22>, #<85>"},
    {0xfffffc00, 0x0420bc00, "movprfx z<u0>, z<u5>"},
    {0xff90e000, 0xa400a000, "ld1b {z<u0>.<e21>}, p<g10>/z, [<X5><v16>]"},
    {0xfff0e000, 0xa4a0a000, "ld1h {z<u0>.h}, p<g10>/z, [<X5><v16>]"},
    {0xffd0e000, 0xa540a000, "ld1w {z<u0>.<e21>}, p<g10>/z, [<X5><v16>]"},
    {0xfff0e000, 0xa5e0a000, "ld1d {z<u0>.d}, p<g10>/z, [<X5><v16>]"},
    {0xff80e000, 0xa4004000, "ld1b {z<u0>.<e21>}, p<g10>/z, [<X5>, <x16>]"},
    {0xffe0e000, 0xa4a04000, "ld1h {z<u0>.h}, p<g10>/z, [<X5>, <x16><i23>]"},
    {0xffc0e000, 0xa5404000, "ld1w {z<u0>.<e21>}, p<g10>/z, [<X5>, <x16><i23>]"},
    {0xffe0e000, 0xa5e04000, "ld1d {z<u0>.d}, p<g10>/z, [<X5>, <x16><i23>]"},
    {0xff90e000, 0xe400e000, "st1b {z<u0>.<e21>}, p<g10>, [<X5><v16>]"},
    {0xfff0e000, 0xe4a0e000, "st1h {z<u0>.h}, p<g10>, [<X5><v16>]"},
    {0xffd0e000, 0xe540e000, "st1w {z<u0>.<e21>}, p<g10>, [<X5><v16>]"},
    {0xfff0e000, 0xe5e0e000, "st1d {z<u0>.d}, p<g10>, [<X5><v16>]"},
    {0xff80e000, 0xe4004000, "st1b {z<u0>.<e21>}, p<g10>, [<X5>, <x16>]"},
    {0xffe0e000, 0xe4a04000, "st1h {z<u0>.h}, p<g10>, [<X5>, <x16><i23>]"},
    {0xffc0e000, 0xe5404000, "st1w {z<u0>.<e21>}, p<g10>, [<X5>, <x16><i23>]"},
    {0xffe0e000, 0xe5e04000, "st1d {z<u0>.d}, p<g10>, [<X5>, <x16><i23>]"},
    {0xff20fc00, 0x04200000, "add z<u0>.<e22>, z<u5>.<e22>, z<u16>.<e22>"},
    {0xff20fc00, 0x04200400, "sub z<u0>.<e22>, z<u5>.<e22>, z<u16>.<e22>"},
    {0xff3fe000, 0x04000000, "add z<u0>.<e22>, p<g10>/m, z<u0>.<e22>, z<u5>.<e22>"},
    {0xff3fe000, 0x04100000, "mul z<u0>.<e22>, p<g10>/m, z<u0>.<e22>, z<u5>.<e22>"},
    {0xffa0fc00, 0x65800000, "fadd z<u0>.<e22>, z<u5>.<e22>, z<u16>.<e22>"},
    {0xffa0fc00, 0x65800400, "fsub z<u0>.<e22>, z<u5>.<e22>, z<u16>.<e22>"},
    {0xffa0fc00, 0x65800800, "fmul z<u0>.<e22>, z<u5>.<e22>, z<u16>.<e22>"},
    {0xffa0e000, 0x65a00000, "fmla z<u0>.<e22>, p<g10>/m, z<u5>.<e22>, z<u16>.<e22>"},
    {0xffa0e000, 0x65a08000, "fmad z<u0>.<e22>, p<g10>/m, z<u5>.<e22>, z<u16>.<e22>"},
};

static unsigned bits(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((1U << count) - 1);
}

static int signed_bits(uint32_t word, unsigned first, unsigned count)
{
    return (int)bits(word, first, count) - (int)(bits(word, first + count - 1, 1) << count);
}

static void append_register(unsigned number, bool wide, bool or_sp, struct buffer *text)
{
    if (number < 31)
        buffer_printf(text, "%c%u", wide ? 'x' : 'w', number);
    else
        buffer_append_string(text, or_sp ? (wide ? "sp" : "wsp") : wide ? "xzr" : "wzr");
}

/* Which of a vector's elements are counted, and how many times. */
static void append_count(unsigned kind, unsigned factor, struct buffer *text)
{
    static const char *const named[] = {"mul4", "mul3", "all"};
    if (kind == 31 && factor == 1)
        return;
    if (!kind || kind >= 29)
        buffer_printf(text, ", %s", kind ? named[kind - 29] : "pow2");
    else if (kind <= 13)
        buffer_printf(text, ", vl%u", kind <= 8 ? kind : 1U << (kind - 5));
    else
        buffer_printf(text, ", #%u", kind);
    if (factor > 1)
        buffer_printf(text, ", mul #%u", factor);
}

static bool append_word_field(char kind, uint32_t word, unsigned first, struct buffer *text)
{
    static const char *const operations[] = {"add",  "clr",  "eor",  "set",
                                             "smax", "smin", "umax", "umin"};
    static const char *const landings[] = {"", " c", " j", " jc"};
    unsigned two = bits(word, first, 2);
    if (kind == 'e' || kind == 'm' || kind == 's')
        buffer_append(text, &(kind == 'e' ? "bhsd" : "bhwd")[two], kind != 's' || two < 2);
    else if (kind == 'a' || kind == 'l')
        buffer_append(text, &kind, two & 1);
    else if (kind == 'o' || kind == 'k')
        buffer_append_string(text, kind == 'o' ? operations[bits(word, first, 3)] : landings[two]);
    else if (kind == 'c' || kind == 'C')
        append_count(bits(word, first, 5), kind == 'C' ? bits(word, 16, 4) + 1 : 1, text);
    else
        return false;
    return true;
}

static void append_field(char kind, uint32_t word, unsigned first, struct buffer *text)
{
    bool wide = kind == 'r'                  ? bits(word, 30, 2) == 3
                : kind == 'R' || kind == 'n' ? bits(word, 30, 1)
                : kind == 'f'                ? bits(word, 12, 1)
                : kind == 'S'                ? bits(word, 22, 2) == 3
                                             : kind == 'x' || kind == 'X';
    if (append_word_field(kind, word, first, text))
        return;
    if (strchr("xXwWrRnfS", kind))
        append_register(bits(word, first, 5) + (kind == 'n'), wide, strchr("XWS", kind), text);
    else if (strchr("upgh", kind))
        buffer_append_decimal(text, bits(word, first,
                                         kind == 'u'   ? 5
                                         : kind == 'p' ? 4
                                         : kind == 'g' ? 3
                                                       : 16));
    else if (kind == '6' || kind == '8')
        buffer_printf(text, "%d", signed_bits(word, first, (unsigned)(kind - '0')));
    else if (kind == 't' || (kind == 'T' && bits(word, first, 9)))
        buffer_printf(text, ", #%d", 16 * signed_bits(word, first, 9));
    else if (kind == 'v' && bits(word, first, 4))
        buffer_printf(text, ", #%d, mul vl", signed_bits(word, first, 4));
    else if (kind == 'i')
        buffer_printf(text, ", lsl #%u", bits(word, first, 2));
}

/* `movz` and `movn` as `mov`, with the value that they make. */
static bool append_constant_move(uint32_t word, struct buffer *text)
{
    bool wide = bits(word, 31, 1), inverts = !bits(word, 30, 1);
    unsigned shift = 16 * bits(word, 21, 2);
    if ((word & 0x3f800000) != 0x12800000 || (!wide && shift > 16))
        return false;
    uint64_t value = ((uint64_t)bits(word, 5, 16) << shift) ^ (inverts ? UINT64_MAX : 0);
    buffer_append_string(text, "mov ");
    append_register(bits(word, 0, 5), wide, false, text);
    buffer_printf(text, ", #0x%" PRIx64, wide ? value : (uint32_t)value);
    return true;
}

bool aarch64_append_text(uint32_t word, struct buffer *text)
{
    const struct pattern *pattern = patterns;
    while ((word & pattern->mask) != pattern->value)
        if (++pattern == patterns + ARRAY_SIZE(patterns))
            return append_constant_move(word, text);
    for (const char *at = pattern->text; *at; at++) {
        if (*at != '<') {
            buffer_append_byte(text, *at);
            continue;
        }
        append_field(at[1], word, (unsigned)strtoul(at + 2, NULL, 10), text);
        at += strcspn(at, ">");
    }
    return true;
}
