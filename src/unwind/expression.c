#include "unwind/expression.h"

#include "base/cursor.h"

#include <dwarf.h>

enum { MAX_VALUES = 32, MAX_OPERATIONS = 256 };

struct machine {
    struct cursor code; /* any failure is recorded here */
    uint64_t values[MAX_VALUES];
    size_t count;
    const struct register_set *registers;
    struct stack_copy *stack;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->count == MAX_VALUES)
        machine->code.failed = true;
    else
        machine->values[machine->count++] = value;
}

static uint64_t peek(struct machine *machine, size_t depth)
{
    if (depth < machine->count)
        return machine->values[machine->count - 1 - depth];
    machine->code.failed = true;
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->count -= machine->count > 0;
    return value;
}

static void push_register(struct machine *machine, uint64_t number)
{
    uint64_t offset = (uint64_t)cursor_sleb(&machine->code);
    if (register_wanted(machine->registers, number, machine->stack))
        push(machine, machine->registers->values[number] + offset);
    else
        machine->code.failed = true;
}

static void dereference(struct machine *machine, size_t size)
{
    uint64_t value = 0, address = pop(machine);
    if (size > sizeof(value) || !stack_read(machine->stack, address, size, &value))
        machine->code.failed = true;
    push(machine, value);
}

static void branch(struct machine *machine, bool taken)
{
    int16_t distance = (int16_t)cursor_u16(&machine->code);
    if (taken)
        cursor_seek(&machine->code, machine->code.position + (uint64_t)distance);
}

/* The constants come in pairs, unsigned then signed, of 1, 2, 4 and 8 bytes. */
static void push_constant(struct machine *machine, unsigned index)
{
    unsigned size = 1U << (index / 2);
    uint64_t value = cursor_unsigned(&machine->code, size);
    uint64_t sign = index % 2 ? UINT64_C(1) << (8 * size - 1) % 64 : 0;
    push(machine, (value ^ sign) - sign);
}

static bool compare(uint8_t operation, int64_t a, int64_t b)
{
    switch (operation) {
    case DW_OP_eq:
        return a == b;
    case DW_OP_ge:
        return a >= b;
    case DW_OP_gt:
        return a > b;
    case DW_OP_le:
        return a <= b;
    case DW_OP_lt:
        return a < b;
    default:
        return a != b;
    }
}

static uint64_t combine(struct machine *machine, uint8_t operation, uint64_t a, uint64_t b)
{
    if (operation >= DW_OP_eq && operation <= DW_OP_ne)
        return compare(operation, (int64_t)a, (int64_t)b);
    switch (operation) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)a >> MIN(b, 63));
    case DW_OP_div:
        if (b)
            return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
        break;
    case DW_OP_mod:
        if (b)
            return a % b;
        break;
    default:
        break;
    }
    machine->code.failed = true;
    return 0;
}

/* Moves the top value down, to be the last of the top COUNT. */
static void rotate(struct machine *machine, size_t count)
{
    peek(machine, count - 1);
    if (machine->code.failed)
        return;
    uint64_t *first = &machine->values[machine->count - count], top = first[count - 1];
    memmove(first + 1, first, (count - 1) * sizeof(*first));
    *first = top;
}

static void operate(struct machine *machine, uint8_t operation)
{
    struct cursor *code = &machine->code;
    uint64_t value;
    switch (operation) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(machine, (uint64_t)operation - DW_OP_lit0);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(machine, (uint64_t)operation - DW_OP_breg0);
    case DW_OP_bregx:
        return push_register(machine, cursor_uleb(code));
    case DW_OP_const1u ... DW_OP_const8s:
        return push_constant(machine, (unsigned)operation - DW_OP_const1u);
    case DW_OP_constu:
        return push(machine, cursor_uleb(code));
    case DW_OP_consts:
        return push(machine, (uint64_t)cursor_sleb(code));
    case DW_OP_deref:
        return dereference(machine, sizeof(uint64_t));
    case DW_OP_deref_size:
        return dereference(machine, cursor_u8(code));
    case DW_OP_dup:
        return push(machine, peek(machine, 0));
    case DW_OP_over:
        return push(machine, peek(machine, 1));
    case DW_OP_pick:
        return push(machine, peek(machine, cursor_u8(code)));
    case DW_OP_drop:
        return (void)pop(machine);
    case DW_OP_swap:
        return rotate(machine, 2);
    case DW_OP_rot:
        return rotate(machine, 3);
    case DW_OP_abs:
        value = pop(machine);
        return push(machine, (int64_t)value < 0 ? -value : value);
    case DW_OP_neg:
        return push(machine, -pop(machine));
    case DW_OP_not:
        return push(machine, ~pop(machine));
    case DW_OP_plus_uconst:
        return push(machine, pop(machine) + cursor_uleb(code));
    case DW_OP_skip:
        return branch(machine, true);
    case DW_OP_bra:
        return branch(machine, pop(machine) != 0);
    case DW_OP_nop:
        return;
    default:
        value = pop(machine);
        return push(machine, combine(machine, operation, pop(machine), value));
    }
}

bool expression_evaluate(const struct unwind_row *row, const struct unwind_rule *rule,
                         const struct register_set *registers, struct stack_copy *stack,
                         const uint64_t *cfa, uint64_t *result)
{
    struct machine machine = {
        .code = cursor_over(row->expressions + rule->value, rule->number),
        .registers = registers,
        .stack = stack,
    };
    if (cfa)
        push(&machine, *cfa);
    for (size_t done = 0; cursor_left(&machine.code); done++) {
        if (done == MAX_OPERATIONS)
            return false;
        operate(&machine, cursor_u8(&machine.code));
    }
    *result = pop(&machine);
    return !machine.code.failed;
}
