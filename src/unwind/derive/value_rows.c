#include "unwind/derive/value_rows.h"

#include <dwarf.h>

enum { MAX_OFFSET = 1 << 30, LONGEST_EXPRESSION = 13 };

/* A register plus an offset. */
struct sum {
    unsigned number;
    int64_t offset;
};

uint64_t restored_registers(const struct architecture *architecture,
                            const struct instruction_set *set)
{
    return set->preserved |
           (architecture->has_link_register ? register_bit(architecture->return_register) : 0);
}

/* A call pushes this much. */
static int32_t call_size(const struct architecture *architecture)
{
    return architecture->has_link_register ? 0 : 8;
}

static bool is_modest(int64_t offset)
{
    return offset > -MAX_OFFSET && offset < MAX_OFFSET;
}

static void put_byte(struct derived_row *derived, unsigned byte)
{
    derived->expressions[derived->expression_size++] = (uint8_t)byte;
}

/* In the five bytes that 32 bits can need as LEB128. */
static void put_number(struct derived_row *derived, int64_t number)
{
    for (int shift = 0; shift <= 28; shift += 7)
        put_byte(derived, (unsigned)(number >> shift & 0x7f) | (shift < 28 ? 0x80 : 0));
}

/* A rule whose expression is ADDRESS; or with ADDEND, the word there plus *ADDEND. */
static struct unwind_rule expression_rule(struct derived_row *derived, enum rule_kind kind,
                                          unsigned target, struct sum address,
                                          const int64_t *addend)
{
    size_t start = derived->expression_size;
    if (start + LONGEST_EXPRESSION + 1 > sizeof(derived->expressions) || !is_modest(address.offset))
        return (struct unwind_rule){RULE_UNDEFINED, (uint8_t)target};
    put_byte(derived, DW_OP_breg0 + address.number);
    put_number(derived, address.offset);
    if (addend) {
        put_byte(derived, DW_OP_deref);
        put_byte(derived, DW_OP_consts);
        put_number(derived, *addend);
        put_byte(derived, DW_OP_plus);
    }
    return (struct unwind_rule){(uint8_t)kind, (uint8_t)target,
                                (uint16_t)(derived->expression_size - start), (int32_t)start};
}

static void add_rule(struct derived_row *derived, struct unwind_rule rule)
{
    if (rule.kind != RULE_SAME)
        derived->row.rules[derived->row.rule_count++] = rule;
}

static struct unwind_rule at_cfa(unsigned target, int64_t offset)
{
    return is_modest(offset)
               ? (struct unwind_rule){RULE_AT_CFA, (uint8_t)target, 0, (int32_t)offset}
               : (struct unwind_rule){RULE_UNDEFINED, (uint8_t)target};
}

static struct unwind_rule in_register(unsigned target, unsigned number)
{
    return (struct unwind_rule){number == target ? RULE_SAME : RULE_IS_REGISTER, (uint8_t)target,
                                (uint16_t)number};
}

static bool start_row(const struct architecture *architecture, struct sum cfa,
                      struct derived_row *derived)
{
    derived->row =
        row_from_register(cfa.number, (int32_t)cfa.offset, architecture->return_register);
    derived->row.flags = ROW_INFERRED;
    derived->expression_size = 0;
    return is_modest(cfa.offset);
}

static bool has_return_address(const struct derived_row *derived)
{
    const struct unwind_rule *rule = row_rule(&derived->row, derived->row.return_register);
    return !rule || rule->kind != RULE_UNDEFINED;
}

/* From the entry on */

/* Tells WANTED by a register: the stack pointer if it can, else one that outlasts a call. */
static bool express(const struct values *values, struct value wanted, struct sum *sum)
{
    const struct instruction_set *set = values->set;
    const uint64_t choices[] = {register_bit(set->stack_pointer), set->preserved, UINT32_MAX};
    for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
        for (uint64_t left = choices[i]; left; left &= left - 1) {
            unsigned number = (unsigned)__builtin_ctzll(left);
            struct value held = values->registers[number];
            *sum = (struct sum){number, (int64_t)wanted.offset - held.offset};
            if (held.origin == wanted.origin)
                return true;
        }
    return false;
}

bool has_frame_record(const struct architecture *architecture, const struct values *values)
{
    struct value record = values->registers[architecture->frame_pointer];
    if (record.origin != first_value(architecture->stack_pointer).origin ||
        !is_modest(record.offset) ||
        !value_equal(values_load(values, record), first_value(architecture->frame_pointer)))
        return false;
    record.offset += 8;
    return architecture->has_link_register ? value_equal(values_load(values, record),
                                                         first_value(architecture->return_register))
                                           : !record.offset;
}

/* Assembly that aligns its stack may keep the old stack pointer only in its frame. */
static bool find_stored_cfa(const struct values *values, struct value cfa,
                            struct derived_row *derived)
{
    for (unsigned i = 0; i < values->stored_count; i++) {
        const struct stored_value *stored = &values->stored[i];
        int64_t addend = (int64_t)cfa.offset - stored->value.offset;
        struct sum address;
        if (stored->value.origin == cfa.origin && express(values, stored->address, &address)) {
            derived->row.cfa = expression_rule(derived, RULE_IS_EXPRESSION, 0, address, &addend);
            return derived->row.cfa.kind == RULE_IS_EXPRESSION;
        }
    }
    return false;
}

static bool find_cfa(const struct architecture *architecture, const struct values *values,
                     struct value cfa, struct derived_row *derived)
{
    struct sum sum = {architecture->frame_pointer,
                      (int64_t)cfa.offset - values->registers[architecture->frame_pointer].offset};
    if (has_frame_record(architecture, values)) {
        bool started = start_row(architecture, sum, derived);
        derived->row.flags |= ROW_FRAME_RECORD;
        return started;
    }
    bool in_register = express(values, cfa, &sum);
    bool started = start_row(architecture, sum, derived) && in_register;
    bool lasts = started && (sum.number == architecture->stack_pointer ||
                             values->set->preserved >> sum.number & 1);
    return lasts || find_stored_cfa(values, cfa, derived) ||
           (started && start_row(architecture, sum, derived));
}

/* The rule that gets TARGET back, which held FIRST at the entry. */
static struct unwind_rule find_saved(const struct values *values, struct value cfa, unsigned target,
                                     struct value first, struct derived_row *derived)
{
    const struct value *address = values_find_stored(values, first);
    struct value sp = values_stack_pointer(values);
    bool unchanged = value_equal(values->registers[target], first);
    struct sum sum;
    /* The red zone, below the stack pointer, may not be in a sample's copy. */
    if (address && unchanged && address->origin == sp.origin && address->offset < sp.offset)
        return in_register(target, target);
    if (address && address->origin == cfa.origin)
        return at_cfa(target, (int64_t)address->offset - cfa.offset);
    if (address && express(values, *address, &sum))
        return expression_rule(derived, RULE_AT_EXPRESSION, target, sum, NULL);
    if (unchanged)
        return in_register(target, target);
    for (unsigned i = 0; i < SCRATCH_REGISTER; i++)
        if (value_equal(values->registers[i], first))
            return in_register(target, i);
    return (struct unwind_rule){RULE_UNDEFINED, (uint8_t)target};
}

bool row_since_entry(const struct architecture *architecture, const struct values *values,
                     struct derived_row *derived)
{
    struct value entry = first_value(architecture->stack_pointer),
                 sp = values_stack_pointer(values);
    struct value cfa = {entry.origin, call_size(architecture)};
    if (!find_cfa(architecture, values, cfa, derived))
        return false;
    for (uint64_t left = restored_registers(architecture, values->set); left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        add_rule(derived, find_saved(values, cfa, number, first_value(number), derived));
    }
    if (!architecture->has_link_register) {
        unsigned target = architecture->return_register;
        struct value pushed = {ORIGIN_MEMORY + architecture->stack_pointer, 0};
        bool is_popped = sp.origin == entry.origin && sp.offset > 0; /* as vfork does */
        add_rule(derived, is_popped ? find_saved(values, cfa, target, pushed, derived)
                                    : at_cfa(target, -cfa.offset));
    }
    return has_return_address(derived);
}

/* Up to a return */

/* The rule for TARGET, which holds VALUE at the return. */
static struct unwind_rule find_restored(struct sum cfa, unsigned target, struct value value,
                                        struct derived_row *derived)
{
    struct sum address = {value.origin - ORIGIN_MEMORY, value.offset};
    if (value.origin - ORIGIN_REGISTER < SCRATCH_REGISTER && !value.offset)
        return in_register(target, value.origin - ORIGIN_REGISTER);
    if (address.number == cfa.number)
        return at_cfa(target, address.offset - cfa.offset);
    if (address.number < SCRATCH_REGISTER)
        return expression_rule(derived, RULE_AT_EXPRESSION, target, address, NULL);
    return (struct unwind_rule){RULE_UNDEFINED, (uint8_t)target};
}

bool row_until_return(const struct architecture *architecture, const struct values *values,
                      struct derived_row *derived)
{
    struct value sp = values_stack_pointer(values);
    struct sum cfa = {sp.origin - ORIGIN_REGISTER, (int64_t)sp.offset + call_size(architecture)};
    if (cfa.number >= SCRATCH_REGISTER || !start_row(architecture, cfa, derived) ||
        (cfa.number == architecture->stack_pointer && cfa.offset < 0))
        return false;
    for (uint64_t left = restored_registers(architecture, values->set); left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctzll(left);
        add_rule(derived, find_restored(cfa, number, values->registers[number], derived));
    }
    if (!architecture->has_link_register)
        add_rule(derived, find_restored(cfa, architecture->return_register, values_load(values, sp),
                                        derived));
    return has_return_address(derived);
}
