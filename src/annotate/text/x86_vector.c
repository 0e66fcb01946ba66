#include "annotate/text/x86_vector.h"

#include "annotate/text/x86_opcodes.h"

#include <inttypes.h>

enum { EVEX = 0x62, VEX_3 = 0xc4, VEX_2 = 0xc5, FS = 0x64, GS = 0x65, SHORT_ADDRESS = 0x67 };

/* What the text needs, beyond the fields that give an instruction's length and effects. */
struct vector {
    struct x86_fields fields;
    const struct x86_opcode *row;
    const char *marks;
    bool is_evex, short_address;
    const char *segment;
    const uint8_t *operands; /* ModRM, and what follows */
    unsigned bytes;          /* of a whole vector */
    unsigned rounding, mask;
    bool zeroes, broadcasts, rounds;
    unsigned high_reg, high_v, high_index; /* what the prefix adds to those numbers */
};

static size_t count_prefixes(const uint8_t *code, size_t length)
{
    size_t count = 0;
    while (count + 1 < length && code[count] && strchr("\x26\x2e\x36\x3e\x64\x65\x67", code[count]))
        count++;
    return count;
}

bool x86_is_evex(const uint8_t *code, size_t length)
{
    return code[count_prefixes(code, length)] == EVEX;
}

static bool read_prefix(const uint8_t *code, size_t length, struct vector *vector)
{
    size_t count = count_prefixes(code, length);
    const uint8_t *prefix = code + count;
    if ((*prefix != EVEX && *prefix != VEX_3 && *prefix != VEX_2) ||
        !x86_split(code, length, &vector->fields))
        return false;
    vector->is_evex = *prefix == EVEX;
    vector->operands = prefix + (vector->is_evex ? 5 : *prefix == VEX_3 ? 4 : 3);
    vector->short_address = memchr(code, SHORT_ADDRESS, count);
    vector->segment = memchr(code, FS, count) ? "%fs:" : memchr(code, GS, count) ? "%gs:" : "";
    vector->high_index = *prefix != VEX_2 && !(prefix[1] & 0x40) ? 8 : 0;
    vector->bytes = vector->operands[-2] & 4 ? 32 : 16;
    if (vector->is_evex) {
        vector->high_reg = prefix[1] & 0x10 ? 0 : 16;
        vector->high_v = prefix[3] & 8 ? 0 : 16;
        vector->mask = prefix[3] & 7;
        vector->zeroes = prefix[3] & 0x80;
        vector->rounding = prefix[3] >> 5 & 3;
        vector->broadcasts = prefix[3] & 0x10 && vector->fields.in_memory;
        vector->rounds = prefix[3] & 0x10 && !vector->fields.in_memory;
        vector->bytes = vector->rounds ? 64 : 16U << vector->rounding;
    }
    return vector->bytes <= 64 && vector->operands < code + length;
}

static bool has_mark(const struct vector *vector, char mark)
{
    return strchr(vector->marks, mark);
}

/* The part of the row's name that the W bit chooses, and its length. */
static const char *chosen_name(const struct vector *vector, size_t *length)
{
    const char *name = vector->row->name, *bar = strchr(name, '|');
    if (bar && vector->fields.wide)
        name = bar + 1;
    *length = strcspn(name, "|");
    return name;
}

/* Only a vector that is read for arithmetic can be one element, repeated. */
static bool may_broadcast(const struct x86_opcode *row)
{
    return (strstr(row->operands, " mx") && !strstr(row->name, "vmov")) ||
           (strstr(row->operands, " mh") && strstr(row->name, "vcvt") && !strstr(row->name, "ph"));
}

static bool row_fits(const struct vector *vector)
{
    size_t length;
    chosen_name(vector, &length);
    const char *digit = strpbrk(vector->marks, "01234567");
    bool has_form =
        vector->is_evex ? !has_mark(vector, 'K') : has_mark(vector, 'K') || has_mark(vector, 'V');
    return length && has_form && !has_mark(vector, vector->fields.in_memory ? 'N' : 'M') &&
           (!digit || (unsigned)(*digit - '0') == (vector->fields.reg & 7)) &&
           (!vector->broadcasts || may_broadcast(vector->row)) &&
           (!vector->rounds || strpbrk(vector->marks, "RS"));
}

static bool find_row(struct vector *vector)
{
    const struct x86_fields *fields = &vector->fields;
    unsigned prefix = fields->has_66 ? 1 : fields->has_f3 ? 2 : fields->has_f2 ? 3 : 0;
    unsigned key = fields->map << 12 | prefix << 8 | fields->opcode;
    while ((vector->row = x86_opcode_next(key, vector->row))) {
        vector->marks = strchrnul(vector->row->operands, '!');
        if (row_fits(vector))
            return true;
    }
    return false;
}

/* The name of the comparison that the constant chooses, or NULL. */
static const char *comparison(const struct vector *vector)
{
    static const char *const of_integers[] = {"eq", "lt", "le", NULL, "neq", "nlt", "nle"};
    static const char *const of_floats[] = {
        "eq",    "lt",     "le",     "unord",    "neq",    "nlt",    "nle",    "ord",
        "eq_uq", "nge",    "ngt",    "false",    "neq_oq", "ge",     "gt",     "true",
        "eq_os", "lt_oq",  "le_oq",  "unord_s",  "neq_us", "nlt_uq", "nle_uq", "ord_s",
        "eq_us", "nge_uq", "ngt_uq", "false_os", "neq_os", "ge_oq",  "gt_oq",  "true_us"};
    uint8_t constant = (uint8_t)vector->fields.immediate;
    if (!strchr(vector->row->name, '='))
        return NULL;
    if (vector->fields.map == MAP_0F)
        return constant < ARRAY_SIZE(of_floats) ? of_floats[constant] : NULL;
    return constant < ARRAY_SIZE(of_integers) ? of_integers[constant] : NULL;
}

static void append_name(const struct vector *vector, struct buffer *text)
{
    static const char signs[] = "?#@%";
    static const char *const choices[][2] = {{"s", "d"}, {"d", "q"}, {"b", "w"}, {"32", "64"}};
    size_t length;
    const char *name = chosen_name(vector, &length);
    for (size_t i = 0; i < length; i++) {
        const char *sign = strchr(signs, name[i]);
        if (sign)
            buffer_append_string(text, choices[sign - signs][vector->fields.wide]);
        else if (name[i] == '=')
            buffer_append_string(text, comparison(vector) ?: "");
        else
            buffer_append_byte(text, name[i]);
    }
    if (vector->fields.in_memory && !vector->broadcasts &&
        (has_mark(vector, 'Z') || (has_mark(vector, 'X') && vector->bytes < 64)))
        buffer_append_byte(text, "xyz"[vector->bytes / 32]);
    if (vector->fields.in_memory && has_mark(vector, 'G'))
        buffer_append_byte(text, vector->fields.wide ? 'q' : 'l');
}

static unsigned element_bytes(const struct vector *vector)
{
    return vector->fields.wide ? 8 : 4;
}

/* How many bytes of memory an operand of that size takes, or steps by. */
static unsigned memory_bytes(const struct vector *vector, char size)
{
    static const char fixed[] = "bBwWdD812";
    static const uint8_t fixed_bytes[] = {1, 1, 2, 2, 4, 4, 8, 16, 32};
    static const char parts[] = "xhqe";
    const char *found;
    if ((found = strchr(fixed, size)))
        return fixed_bytes[found - fixed];
    if ((found = strchr(parts, size)))
        return vector->bytes >> (found - parts);
    if (size == 'u')
        return vector->bytes == 16 ? 8 : vector->bytes;
    return element_bytes(vector) / (size == 'T' ? 4 : 1);
}

static void append_general(unsigned number, bool wide, struct buffer *text)
{
    static const char names[][3] = {"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"};
    if (number < ARRAY_SIZE(names))
        buffer_printf(text, "%%%c%s", wide ? 'r' : 'e', names[number]);
    else
        buffer_printf(text, "%%r%u%s", number, wide ? "" : "d");
}

static void append_register(const struct vector *vector, unsigned number, char size,
                            struct buffer *text)
{
    unsigned bytes = strchr("tTu", size) ? vector->bytes : memory_bytes(vector, size);
    if (size == 'k')
        buffer_printf(text, "%%k%u", number & 7);
    else if (strchr("gBWD", size))
        append_general(number & 15, size == 'g' && vector->fields.wide, text);
    else
        buffer_printf(text, "%%%cmm%u", "xyz"[bytes / 32], number);
}

static void append_memory(const struct vector *vector, char place, char size, struct buffer *text)
{
    const struct x86_fields *fields = &vector->fields;
    unsigned mode = vector->operands[0] >> 6;
    bool by_vector = place == 's' && (vector->operands[0] & 7) == 4;
    int64_t offset = fields->displacement;
    /* EVEX counts a one-byte offset in operands. */
    if (vector->is_evex && mode == 1)
        offset *=
            by_vector || vector->broadcasts ? element_bytes(vector) : memory_bytes(vector, size);
    buffer_append_string(text, vector->segment);
    if (mode || !fields->has_base)
        buffer_printf(text, "%s0x%" PRIx64, offset < 0 ? "-" : "", (uint64_t)imaxabs(offset));
    bool has_registers = fields->from_rip || fields->has_base || fields->has_index || by_vector;
    buffer_append(text, "(", has_registers);
    if (fields->from_rip)
        buffer_append_string(text, vector->short_address ? "%eip" : "%rip");
    else if (fields->has_base)
        append_general(fields->rm, !vector->short_address, text);
    if (fields->has_index || by_vector) {
        unsigned index = (vector->operands[1] >> 3 & 7) + vector->high_index;
        buffer_append_string(text, ", ");
        if (by_vector)
            append_register(vector, index + vector->high_v, size, text);
        else
            append_general(index, !vector->short_address, text);
        buffer_printf(text, ", %u", 1U << (vector->operands[1] >> 6));
    }
    buffer_append(text, ")", has_registers);
    if (vector->broadcasts)
        buffer_printf(text, "{1to%u}", memory_bytes(vector, size) / element_bytes(vector));
}

static void append_operand(const struct vector *vector, char place, char size, struct buffer *text)
{
    const struct x86_fields *fields = &vector->fields;
    if (place == 'r')
        append_register(vector, fields->reg + vector->high_reg, size, text);
    else if (place == 'v')
        append_register(vector, fields->vex_register + vector->high_v, size, text);
    else if (fields->in_memory)
        append_memory(vector, place, size, text);
    else
        append_register(vector, fields->rm + (vector->is_evex ? 2 * vector->high_index : 0), size,
                        text);
}

bool x86_append_vector(const uint8_t *code, size_t length, struct buffer *text)
{
    enum { OPERAND_LENGTH = 3 };
    static const char *const roundings[] = {"rn-", "rd-", "ru-", "rz-"};
    struct vector vector = {0};
    if (!read_prefix(code, length, &vector) || !find_row(&vector))
        return false;
    append_name(&vector, text);
    buffer_append_byte(text, ' ');
    const char *operands = vector.row->operands;
    size_t count = (size_t)(vector.marks + 1 - operands) / OPERAND_LENGTH;
    if (operands[(count - 1) * OPERAND_LENGTH] == 'i') {
        count--;
        if (!comparison(&vector))
            buffer_printf(text, "$0x%x, ", (uint8_t)vector.fields.immediate);
    }
    size_t after_rounding = count - 1 - has_mark(&vector, 'G');
    while (count--) {
        if (vector.rounds && count == after_rounding)
            buffer_printf(text, "{%ssae}, ",
                          has_mark(&vector, 'R') ? roundings[vector.rounding] : "");
        const char *operand = operands + count * OPERAND_LENGTH;
        append_operand(&vector, operand[0], operand[1], text);
        buffer_append_string(text, count ? ", " : "");
    }
    if (vector.mask)
        buffer_printf(text, "{%%k%u}%s", vector.mask, vector.zeroes ? "{z}" : "");
    return true;
}
