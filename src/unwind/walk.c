#include "unwind/walk.h"

#include "unwind/expression.h"

enum {
    RED_ZONE = 128,
    MAX_DESCENTS = 32,
    STACK_REACH = 64 << 20, /* an address further than this above the copy is on another stack */
};

bool walk_is_past_copy(const struct walk *walk, uint64_t address)
{
    const struct stack_copy *stack = &walk->stack;
    uint64_t position = address - stack->address;
    for (size_t i = 0; i < stack->gap_count && position >= stack->size + STACK_REACH; i++)
        position -= stack->gaps[i].distance;
    return position < stack->size + STACK_REACH;
}

/* Fails because memory was missing from the copy, or else because the row is wrong. */
static bool fail_reading(struct walk *walk)
{
    uint64_t missed = walk->stack.missed;
    if (missed && walk_is_past_copy(walk, missed))
        return walk_fail(walk, UNWIND_PAST_COPY);
    return walk_fail(walk, missed && walk->descents ? UNWIND_OTHER_STACK : UNWIND_BAD_ROWS);
}

static inline bool locate_exactly(const struct walk *walk, uint64_t address, bool interrupted,
                                  struct program_point *point)
{
    const struct unwind_request *request = walk->request;
    point->pc = address;
    point->interrupted = interrupted;
    point->code = *request->find_code(request->context, address - !interrupted);
    /* A trampoline may be the very first thing in its mapping. */
    if (unlikely(point->code.kind == CODE_UNMAPPED && !interrupted)) {
        const struct code *code = request->find_code(request->context, address);
        if (code->row && code->row->flags & ROW_TRAMPOLINE)
            point->code = *code;
    }
    return point->code.kind != CODE_UNMAPPED;
}

bool walk_locate(const struct walk *walk, uint64_t address, bool interrupted,
                 struct program_point *point)
{
    const struct architecture *architecture = walk->architecture;
    if (likely(locate_exactly(walk, address & architecture->address_mask, interrupted, point)))
        return true;
    for (const uint8_t *bits = architecture->fewer_address_bits; *bits && !interrupted; bits++)
        if (locate_exactly(walk, address & ((UINT64_C(1) << *bits) - 1), false, point))
            return true;
    return false;
}

bool walk_is_return_site(const struct program_point *point, uint64_t *target)
{
    const struct code *code = &point->code;
    *target = 0;
    if (code->kind != CODE_FILE ||
        (code->row && code->row->flags & (ROW_TRAMPOLINE | ROW_BORROWED)))
        return true;
    if (!unwind_table_follows_call(code->table, point->pc - code->bias, target))
        return false;
    *target += *target ? code->bias : 0;
    return true;
}

static bool find_cfa(struct walk *walk, const struct unwind_row *row, uint64_t *cfa)
{
    const struct architecture *architecture = walk->architecture;
    const struct register_set *registers = &walk->registers;
    if (unlikely(row->cfa.kind == RULE_IS_EXPRESSION))
        return expression_evaluate(row, &row->cfa, registers, &walk->stack, NULL, cfa);
    if (row->cfa.kind != RULE_IS_REGISTER)
        return false;
    if (likely(register_wanted(registers, row->cfa.number, &walk->stack))) {
        *cfa = registers->values[row->cfa.number] + (uint64_t)row->cfa.value;
        return true;
    }
    /* A frame pointer step lost the stack pointer, but the row says where the frame's record is. */
    if (!(row->flags & ROW_FRAME_RECORD) || !register_known(registers, architecture->frame_pointer))
        return false;
    *cfa = registers->values[architecture->frame_pointer] -
           (uint64_t)row_rule(row, architecture->frame_pointer)->value;
    return true;
}

static bool apply_rule(struct walk *walk, const struct unwind_row *row,
                       const struct unwind_rule *rule, uint64_t cfa, uint64_t *value)
{
    const struct register_set *registers = &walk->registers;
    uint64_t address = cfa + (uint64_t)rule->value;
    switch (rule->kind) {
    case RULE_AT_CFA:
        if (likely(stack_read(&walk->stack, address, 8, value)))
            return true;
        /* Rows don't say when an epilogue has popped a register. Its slot is then below sp. */
        *value = registers->values[rule->target];
        return walk->point.interrupted && register_known(registers, rule->target) &&
               registers->values[walk->architecture->stack_pointer] - address - 1 < RED_ZONE;
    case RULE_IS_CFA:
        *value = address;
        return true;
    case RULE_IS_REGISTER:
        if (!register_wanted(registers, rule->number, &walk->stack))
            return false;
        *value = registers->values[rule->number];
        return true;
    case RULE_AT_EXPRESSION:
        return expression_evaluate(row, rule, registers, &walk->stack, &cfa, &address) &&
               stack_read(&walk->stack, address, 8, value);
    case RULE_IS_EXPRESSION:
        return expression_evaluate(row, rule, registers, &walk->stack, &cfa, value);
    default:
        return false;
    }
}

/* Stacks grow down, so each caller lies higher, but for the few steps that go to another stack. */
static bool makes_progress(struct walk *walk, const struct unwind_row *row, uint64_t caller_sp)
{
    uint64_t sp = walk->registers.values[walk->architecture->stack_pointer];
    if (unlikely(row->flags & (ROW_TRAMPOLINE | ROW_SWITCHES)))
        return ++walk->descents <= MAX_DESCENTS;
    return caller_sp > sp || (caller_sp == sp && walk->point.interrupted) ||
           ++walk->descents <= MAX_DESCENTS;
}

bool walk_apply_row(struct walk *walk, const struct unwind_row *row, struct caller *caller)
{
    const struct architecture *architecture = walk->architecture;
    struct register_set *changed = &caller->changed;
    const struct unwind_rule *rules = row->rules;
    uint64_t cfa, target;
    walk->stack.missed = 0;
    if (!find_cfa(walk, row, &cfa))
        return fail_reading(walk);
    changed->valid = caller->lost = 0;
    register_assign(changed, architecture->stack_pointer, cfa);
    for (const struct unwind_rule *rule = rules; rule < rules + row->rule_count; rule++) {
        uint64_t value;
        if (likely(apply_rule(walk, row, rule, cfa, &value)))
            register_assign(changed, rule->target, value);
        else
            caller->lost |= UINT64_C(1) << rule->target;
    }
    if (!makes_progress(walk, row, changed->values[architecture->stack_pointer]))
        return walk_fail(walk, UNWIND_BAD_ROWS);
    const struct register_set *returns = changed;
    if (unlikely(!register_known(returns, row->return_register))) {
        /* Only a function that has called nothing can have its return address in a register. */
        returns = &walk->registers;
        if (!walk->point.interrupted || !architecture->has_link_register ||
            caller->lost >> row->return_register & 1 ||
            !register_known(returns, row->return_register))
            return fail_reading(walk);
    }
    if (!walk_locate(walk, returns->values[row->return_register], row->flags & ROW_INTERRUPTS,
                     &caller->point) ||
        (row->flags & (ROW_INFERRED | ROW_SWITCHES) &&
         !walk_is_return_site(&caller->point, &target)))
        return walk_fail(walk, UNWIND_BAD_ROWS);
    return true;
}

/* Copies only the registers that change, since it runs at least once for each sample. */
void walk_enter(struct walk *walk, const struct caller *caller)
{
    struct register_set *registers = &walk->registers;
    for (uint64_t left = caller->changed.valid; left; left &= left - 1)
        registers->values[__builtin_ctzll(left)] = caller->changed.values[__builtin_ctzll(left)];
    registers->valid = (registers->valid | caller->changed.valid) & ~caller->lost;
    walk_move_to(walk, &caller->point);
}

bool walk_by_row(struct walk *walk, const struct unwind_row *row)
{
    struct caller caller;
    if (!walk_apply_row(walk, row, &caller))
        return false;
    walk_enter(walk, &caller);
    return true;
}
