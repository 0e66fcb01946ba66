#include "machine/values.h"

static const struct value unknown;

void values_init(struct values *values, const struct instruction_set *set, uint64_t wanted)
{
    *values = (struct values){set, wanted, .compared = {NO_REGISTER, NO_REGISTER}};
    for (unsigned i = 0; i < SCRATCH_REGISTER; i++)
        if (i == set->stack_pointer || wanted >> i & 1)
            values->registers[i] = first_value(i);
    values->registers[NO_REGISTER].origin = ORIGIN_ZERO;
}

static bool is_from_memory(struct value value)
{
    return value.origin >= ORIGIN_MEMORY && value.origin < ORIGIN_MOVED_STACK;
}

static bool is_from_register(struct value value)
{
    return value.origin >= ORIGIN_REGISTER && value.origin < ORIGIN_MEMORY;
}

static struct value plus(struct value value, int64_t amount)
{
    if (!amount)
        return value;
    bool fits = !__builtin_add_overflow(value.offset, amount, &value.offset);
    return fits && value.origin && !is_from_memory(value) ? value : unknown;
}

static struct value moved_stack(uint64_t address, bool by_merge)
{
    return (struct value){ORIGIN_MOVED_STACK + (uint32_t)(address & 0x3fffffff) * 2 + by_merge, 0};
}

struct value values_load(const struct values *values, struct value address)
{
    for (unsigned i = 0; i < values->stored_count; i++)
        if (value_equal(values->stored[i].address, address))
            return values->stored[i].value;
    if (!is_from_register(address))
        return unknown;
    return (struct value){address.origin - ORIGIN_REGISTER + ORIGIN_MEMORY, address.offset};
}

const struct value *values_find_stored(const struct values *values, struct value value)
{
    for (unsigned i = 0; i < values->stored_count; i++)
        if (value_equal(values->stored[i].value, value))
            return &values->stored[i].address;
    return NULL;
}

static void forget_stored(struct values *values, unsigned index)
{
    memmove(&values->stored[index], &values->stored[index + 1],
            (--values->stored_count - index) * sizeof(values->stored[0]));
}

static bool is_worth_storing(const struct values *values, struct value address, struct value value)
{
    uint32_t stack = first_value(values->set->stack_pointer).origin;
    if (values->wanted == WANT_ALL)
        return value.origin > ORIGIN_ZERO;
    if (address.origin != stack && address.origin < ORIGIN_MOVED_STACK)
        return false;
    if (value.origin == stack) /* it may be the only way back from an aligned stack */
        return address.origin != stack;
    return is_from_register(value) && !value.offset && !values_find_stored(values, value);
}

static void store(struct values *values, struct value address, struct value value)
{
    if (address.origin <= ORIGIN_ZERO || is_from_memory(address))
        return;
    for (unsigned i = values->stored_count; i-- > 0;)
        if (value_equal(values->stored[i].address, address))
            forget_stored(values, i);
    if (values->stored_count < MAX_STORED_VALUES && is_worth_storing(values, address, value))
        values->stored[values->stored_count++] = (struct stored_value){address, value};
}

static struct value sum(struct value first, struct value second, bool subtracts)
{
    if (second.origin == ORIGIN_ZERO)
        return plus(first, subtracts ? -(int64_t)second.offset : second.offset);
    return first.origin == ORIGIN_ZERO && !subtracts ? plus(second, first.offset) : unknown;
}

static void apply_effect(struct values *values, const struct effect *effect)
{
    struct value *subject = &values->registers[effect->subject];
    struct value base = values->registers[effect->base];
    switch (effect->kind) {
    case EFFECT_SET:
        *subject = plus(base, effect->amount);
        break;
    case EFFECT_ADD:
    case EFFECT_SUBTRACT:
        *subject = sum(base, values->registers[effect->amount], effect->kind == EFFECT_SUBTRACT);
        break;
    case EFFECT_LOAD:
        *subject = values_load(values, plus(base, effect->amount));
        break;
    case EFFECT_STORE:
        store(values, plus(base, effect->amount), *subject);
        break;
    case EFFECT_COMPARE:
        values->compared[0] = effect->subject;
        values->compared[1] = effect->base;
        break;
    }
}

/* The registers that hold a value of this ORIGIN, unless something that outlasts a call does. */
static uint64_t only_holders(const struct values *values, uint32_t origin, uint64_t kept)
{
    uint64_t holders = 0;
    for (unsigned i = 0; i < values->stored_count; i++)
        if (values->stored[i].value.origin == origin)
            return 0;
    for (unsigned i = 0; i < SCRATCH_REGISTER; i++)
        holders |= values->registers[i].origin == origin ? register_bit(i) : 0;
    return holders & kept ? 0 : holders;
}

/*
 * Assembly may keep its return address, or the stack pointer from before it was aligned, in any
 * register. It then calls only what leaves that register alone.
 */
static uint64_t changed_by_call(const struct values *values)
{
    const struct instruction_set *set = values->set;
    uint64_t kept = set->preserved | register_bit(set->stack_pointer);
    if (values_stack_pointer(values).origin >= ORIGIN_MOVED_STACK)
        kept |= only_holders(values, first_value(set->stack_pointer).origin, kept);
    if (set->link_register != NO_REGISTER)
        kept |= only_holders(values, first_value(set->link_register).origin, kept) &
                ~register_bit(set->link_register);
    return (register_bit(SCRATCH_REGISTER) - 1) & ~kept;
}

void values_apply(struct values *values, const struct instruction *instruction, uint64_t address)
{
    struct value *sp = &values->registers[values->set->stack_pointer], before = *sp;
    values->compared[0] = values->compared[1] = NO_REGISTER;
    for (unsigned i = 0; i < instruction->effect_count; i++)
        apply_effect(values, &instruction->effects[i]);
    values->registers[SCRATCH_REGISTER] = unknown;
    uint64_t lost = instruction->flow == FLOW_CALL ? changed_by_call(values) : 0;
    for (lost |= instruction->overwrites; lost; lost &= lost - 1)
        values->registers[__builtin_ctzll(lost)] = unknown;
    if (value_equal(*sp, before))
        return;
    bool wanders = values->wanted != WANT_ALL && is_from_register(*sp) &&
                   sp->origin != first_value(values->set->stack_pointer).origin;
    if (sp->origin <= ORIGIN_ZERO || is_from_memory(*sp) || wanders)
        *sp = moved_stack(address, false);
    if (sp->origin == before.origin && sp->offset < before.offset)
        return;
    for (unsigned i = values->stored_count; i-- > 0;) { /* what was popped */
        struct value at = values->stored[i].address;
        if (at.origin == sp->origin ? at.offset < sp->offset
                                    : at.origin >= ORIGIN_MOVED_STACK && is_from_register(*sp))
            forget_stored(values, i);
    }
}

/* A loop that touches each page of a large frame ends when the stack pointer reaches a limit. */
void values_assume(struct values *values, const struct instruction *branch, bool taken)
{
    unsigned sp = values->set->stack_pointer;
    if (branch->condition != (taken ? IF_EQUAL : IF_NOT_EQUAL))
        return;
    for (int i = 0; i < 2; i++) {
        struct value limit = values->registers[values->compared[1 - i]];
        if (values->compared[i] == sp && limit.origin == first_value(sp).origin)
            values->registers[sp] = limit;
    }
}

bool values_merge(struct values *values, const struct values *other, uint64_t address)
{
    bool changed = false;
    for (unsigned i = 0; i < SCRATCH_REGISTER; i++) {
        struct value *value = &values->registers[i];
        if (value_equal(*value, other->registers[i]))
            continue;
        struct value merged =
            i == values->set->stack_pointer ? moved_stack(address, true) : unknown;
        changed |= !value_equal(*value, merged);
        *value = merged;
    }
    for (unsigned i = values->stored_count; i-- > 0;) {
        const struct stored_value *stored = &values->stored[i];
        if (!value_equal(values_load(other, stored->address), stored->value)) {
            forget_stored(values, i);
            changed = true;
        }
    }
    values->compared[0] = values->compared[1] = NO_REGISTER;
    return changed;
}
