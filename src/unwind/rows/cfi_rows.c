#include "unwind/rows/cfi_rows.h"

#include <dwarf.h>

enum { MAX_REMEMBERED = 16, MAX_INITIAL_BYTES = 4096, OPERAND_MASK = 0x3f };

struct rules {
    struct unwind_rule cfa, registers[REGISTER_COUNT];
};

struct interpreter {
    const struct cfi *cfi;
    const struct cfi_function *function;
    const struct architecture *architecture;
    struct cursor code; /* any failure is recorded here */
    uint64_t location;
    struct rules now, initial, remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

static int32_t narrow(struct interpreter *interpreter, uint64_t value)
{
    if ((int64_t)value != (int32_t)value)
        interpreter->code.failed = true;
    return (int32_t)value;
}

static int32_t read_offset(struct interpreter *interpreter, bool is_signed, int64_t factor)
{
    struct cursor *code = &interpreter->code;
    uint64_t value = is_signed ? (uint64_t)cursor_sleb(code) : cursor_uleb(code);
    return narrow(interpreter, value * (uint64_t)factor);
}

/* A register that we don't follow becomes one that is never known. */
static uint16_t read_register(struct interpreter *interpreter)
{
    uint64_t number = cursor_uleb(&interpreter->code);
    return number < interpreter->architecture->register_count ? (uint16_t)number : REGISTER_COUNT;
}

static struct unwind_rule read_expression(struct interpreter *interpreter, enum rule_kind kind)
{
    uint64_t length = cursor_uleb(&interpreter->code);
    const uint8_t *bytes = cursor_bytes(&interpreter->code, length);
    if (!bytes || length > UINT16_MAX)
        return (struct unwind_rule){RULE_UNDEFINED};
    int32_t position = narrow(interpreter, (uint64_t)(bytes - interpreter->cfi->section.data));
    return (struct unwind_rule){(uint8_t)kind, 0, (uint16_t)length, position};
}

static void set_rule(struct interpreter *interpreter, unsigned target, struct unwind_rule rule)
{
    rule.target = (uint8_t)target;
    if (target < interpreter->architecture->register_count)
        interpreter->now.registers[target] = rule;
}

/* Reads the operands that follow the register in an instruction that sets that register's rule. */
static struct unwind_rule read_rule(struct interpreter *interpreter, uint8_t instruction,
                                    unsigned target)
{
    int64_t factor = interpreter->function->data_alignment;
    struct unwind_rule rule = {RULE_AT_CFA};
    switch (instruction) {
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        rule.kind = RULE_IS_CFA;
        rule.value = read_offset(interpreter, instruction == DW_CFA_val_offset_sf, factor);
        return rule;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        rule.value = read_offset(interpreter, instruction == DW_CFA_offset_extended_sf, factor);
        return rule;
    case DW_CFA_GNU_negative_offset_extended:
        rule.value = read_offset(interpreter, false, (int64_t)(0 - (uint64_t)factor));
        return rule;
    case DW_CFA_restore_extended:
        return interpreter->initial.registers[MIN(target, REGISTER_PC)];
    case DW_CFA_undefined:
        return (struct unwind_rule){RULE_UNDEFINED};
    case DW_CFA_same_value:
        return (struct unwind_rule){RULE_SAME};
    case DW_CFA_register:
        return (struct unwind_rule){RULE_IS_REGISTER, 0, read_register(interpreter), 0};
    case DW_CFA_expression:
        return read_expression(interpreter, RULE_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(interpreter, RULE_IS_EXPRESSION);
    default:
        interpreter->code.failed = true;
        return rule;
    }
}

static void define_cfa(struct interpreter *interpreter, uint8_t instruction)
{
    struct unwind_rule *cfa = &interpreter->now.cfa;
    bool is_signed = instruction == DW_CFA_def_cfa_sf || instruction == DW_CFA_def_cfa_offset_sf;
    bool sets_offset = instruction != DW_CFA_def_cfa_register;
    bool sets_register =
        instruction != DW_CFA_def_cfa_offset && instruction != DW_CFA_def_cfa_offset_sf;
    /* Half a rule can't follow an expression, whose position `value` then holds. */
    if (cfa->kind != RULE_IS_REGISTER && !(sets_offset && sets_register))
        *cfa = (struct unwind_rule){RULE_UNDEFINED};
    else
        cfa->kind = RULE_IS_REGISTER;
    if (sets_register)
        cfa->number = read_register(interpreter);
    if (sets_offset)
        cfa->value = read_offset(interpreter, is_signed,
                                 is_signed ? interpreter->function->data_alignment : 1);
}

static void remember_or_restore(struct interpreter *interpreter, bool remember)
{
    if (interpreter->remembered_count == (remember ? MAX_REMEMBERED : 0))
        interpreter->code.failed = true;
    else if (remember)
        interpreter->remembered[interpreter->remembered_count++] = interpreter->now;
    else
        interpreter->now = interpreter->remembered[--interpreter->remembered_count];
}

/* Runs one instruction, and gives the location after it. */
static uint64_t execute(struct interpreter *interpreter)
{
    struct cursor *code = &interpreter->code;
    uint8_t instruction = cursor_u8(code);
    unsigned operand = instruction & OPERAND_MASK;
    uint64_t advance = 0;
    switch (instruction) {
    case DW_CFA_advance_loc ... DW_CFA_advance_loc + OPERAND_MASK:
        advance = operand;
        break;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        advance = cursor_unsigned(code, 1U << (instruction - DW_CFA_advance_loc1));
        break;
    case DW_CFA_set_loc:
        return cfi_read_pointer(code, interpreter->function->pointer_encoding);
    case DW_CFA_offset ... DW_CFA_offset + OPERAND_MASK:
        set_rule(interpreter, operand, read_rule(interpreter, DW_CFA_offset_extended, operand));
        break;
    case DW_CFA_restore ... DW_CFA_restore + OPERAND_MASK:
        set_rule(interpreter, operand, read_rule(interpreter, DW_CFA_restore_extended, operand));
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(interpreter, instruction);
        break;
    case DW_CFA_def_cfa_expression:
        interpreter->now.cfa = read_expression(interpreter, RULE_IS_EXPRESSION);
        break;
    case DW_CFA_remember_state:
    case DW_CFA_restore_state:
        remember_or_restore(interpreter, instruction == DW_CFA_remember_state);
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(code);
        break;
    case DW_CFA_AARCH64_negate_ra_state: /* every return address is masked, signed or not */
    case DW_CFA_nop:
        break;
    default:
        operand = read_register(interpreter);
        set_rule(interpreter, operand, read_rule(interpreter, instruction, operand));
    }
    return interpreter->location + advance * interpreter->function->code_alignment;
}

static struct unwind_row current_row(const struct interpreter *interpreter)
{
    const struct architecture *architecture = interpreter->architecture;
    const struct rules *now = &interpreter->now;
    uint64_t return_register = interpreter->function->return_register;
    if (interpreter->code.failed || return_register >= architecture->register_count)
        return (struct unwind_row){0};
    struct unwind_row row = {.expressions = interpreter->cfi->section.data,
                             .cfa = now->cfa,
                             .return_register = (uint16_t)return_register};
    for (size_t i = 0; i < architecture->register_count; i++)
        if (now->registers[i].kind != RULE_SAME)
            row.rules[row.rule_count++] = now->registers[i];

    const struct unwind_rule *returns = &now->registers[return_register];
    const struct unwind_rule *frame = &now->registers[architecture->frame_pointer];
    if (returns->kind == RULE_UNDEFINED)
        row.flags |= ROW_ROOT;
    if (interpreter->function->is_signal_frame)
        row.flags |= ROW_TRAMPOLINE | ROW_INTERRUPTS;
    /* With a link register, the pair is saved only to be a frame record, whatever the CFA's base.
     */
    bool based = now->cfa.kind == RULE_IS_REGISTER &&
                 now->cfa.number == architecture->frame_pointer &&
                 (int64_t)now->cfa.value + frame->value == 0;
    if (returns->kind == RULE_AT_CFA && frame->kind == RULE_AT_CFA &&
        (int64_t)returns->value - frame->value == 8 && (based || architecture->has_link_register))
        row.flags |= ROW_FRAME_RECORD;
    return row;
}

bool cfi_compile_rows(const struct cfi *cfi, const struct cfi_function *function,
                      const struct architecture *architecture, row_consumer *consume, void *context)
{
    struct interpreter interpreter = {.cfi = cfi,
                                      .function = function,
                                      .architecture = architecture,
                                      .code = function->initial_instructions,
                                      .location = function->range.start};
    interpreter.code.failed |= interpreter.code.size > MAX_INITIAL_BYTES;
    while (cursor_left(&interpreter.code))
        execute(&interpreter);
    interpreter.initial = interpreter.now;
    if (!interpreter.code.failed)
        interpreter.code = function->instructions;

    while (cursor_left(&interpreter.code)) {
        uint64_t next = execute(&interpreter);
        interpreter.code.failed |= next < interpreter.location;
        if (interpreter.code.failed || next >= function->range.end)
            break;
        if (next == interpreter.location)
            continue;
        struct unwind_row row = current_row(&interpreter);
        if (!consume(context, interpreter.location, &row))
            return false;
        interpreter.location = next;
    }
    struct unwind_row row = current_row(&interpreter);
    return consume(context, interpreter.location, &row);
}
