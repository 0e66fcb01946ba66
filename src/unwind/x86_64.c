#include "base/cursor.h"
#include "unwind/architecture.h"

#include <elf.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };
enum { REX_B = 1, REX_R = 4, REX_W = 8, LONGEST_INSTRUCTION = 15 };

/* DWARF numbers, by the numbers that instructions use. */
static const uint8_t encoded[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                  R8,  R9,  R10, R11, R12, R13, R14, R15};

static bool code_is(struct code_reader *reader, uint64_t address, const char *expected, size_t size)
{
    char code[LONGEST_INSTRUCTION];
    return code_read(reader, address, code, size) && memcmp(code, expected, size) == 0;
}

struct operands {
    unsigned extension; /* the middle field of the ModRM byte, which some opcodes continue in */
    uint64_t first;     /* that field as a register's bit */
    uint64_t second;    /* the other operand as a register's bit, or 0 if it is memory */
    bool relative;      /* memory, addressed from rip */
};

static struct operands read_operands(struct cursor *code, unsigned rex)
{
    unsigned byte = cursor_u8(code), mode = byte >> 6, base = byte & 7;
    struct operands operands = {.extension = byte >> 3 & 7, .relative = mode == 0 && base == 5};
    operands.first = UINT64_C(1) << encoded[operands.extension + (rex & REX_R ? 8 : 0)];
    if (mode == 3)
        operands.second = UINT64_C(1) << encoded[base + (rex & REX_B ? 8 : 0)];
    else if (base == 4)
        base = cursor_u8(code) & 7;
    cursor_skip(code, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
    return operands;
}

static int32_t read_immediate(struct cursor *code, bool wide)
{
    return wide ? (int32_t)cursor_u32(code) : (int8_t)cursor_u8(code);
}

static void read_target(struct cursor *code, enum instruction_kind kind, bool wide,
                        struct instruction *instruction)
{
    int32_t distance = read_immediate(code, wide);
    instruction->kind = kind;
    instruction->target = code->origin + code->position + (uint64_t)distance;
}

/* add, or, adc, sbb, and, sub, xor and cmp, with a constant. */
static void decode_arithmetic(struct cursor *code, unsigned rex, bool wide,
                              struct instruction *instruction)
{
    enum { ADD = 0, SUB = 5, CMP = 7 };
    struct operands operands = read_operands(code, rex);
    int32_t value = read_immediate(code, wide);
    if (operands.second == 1 << RSP && (rex & REX_W) && value != INT32_MIN &&
        (operands.extension == ADD || operands.extension == SUB))
        instruction->move_after = operands.extension == ADD ? value : -value;
    else if (operands.extension != CMP)
        instruction->overwrites = operands.second;
}

/*
 * The first entry of a procedure linkage table pushes a word and jumps to the resolver, which drops
 * that word and the one that the entry before it pushed.
 */
static bool decode_indirect(struct code_reader *reader, struct cursor *code, unsigned rex,
                            struct instruction *instruction)
{
    enum { CALL = 2, JUMP = 4, PUSH = 6, PUSH_LENGTH = 6 };
    struct operands operands = read_operands(code, rex);
    if (operands.extension == CALL) {
        instruction->kind = INSTRUCTION_CALL;
    } else if (operands.extension == PUSH) {
        instruction->move_before = -8;
    } else if (operands.extension == JUMP) {
        instruction->kind = operands.relative ? INSTRUCTION_RETURN : INSTRUCTION_JUMP_REGISTER;
        if (operands.relative && code_is(reader, code->origin - PUSH_LENGTH, "\xff\x35", 2))
            instruction->move_before = 16;
    } else {
        return false;
    }
    return true;
}

static bool decode_two_bytes(struct cursor *code, unsigned rex, struct instruction *instruction)
{
    switch (cursor_u8(code)) {
    case 0x05: /* syscall */
        return true;
    case 0x0b: /* ud2 */
        instruction->kind = INSTRUCTION_TRAP;
        return true;
    case 0x1e: /* endbr64 */
    case 0x1f: /* nop */
        read_operands(code, rex);
        return true;
    case 0x80 ... 0x8f:
        read_target(code, INSTRUCTION_BRANCH, true, instruction);
        return true;
    default:
        return false;
    }
}

static bool decode_data(struct cursor *code, unsigned opcode, unsigned rex,
                        struct instruction *instruction)
{
    uint8_t named = encoded[(opcode & 7) + (rex & REX_B ? 8 : 0)];
    switch (opcode) {
    case 0x50 ... 0x5f: /* push, pop */
        instruction->loads = opcode >= 0x58;
        instruction->move_before = instruction->loads ? 0 : -8;
        instruction->move_after = instruction->loads ? 8 : 0;
        instruction->transfers[instruction->transfer_count++] = named;
        return named != RSP || !instruction->loads;
    case 0x68: /* push a constant */
    case 0x6a:
        read_immediate(code, opcode == 0x68);
        instruction->move_before = -8;
        return true;
    case 0x01: /* add, sub, xor, mov and a shift, to the second operand */
    case 0x29:
    case 0x31:
    case 0x89:
    case 0xd1:
        instruction->overwrites = read_operands(code, rex).second;
        return true;
    case 0x8b: /* mov and lea, to the first */
    case 0x8d:
        instruction->overwrites = read_operands(code, rex).first;
        return true;
    case 0x39: /* cmp, test */
    case 0x3b:
    case 0x85:
        read_operands(code, rex);
        return true;
    case 0x3d: /* cmp with rax */
        read_immediate(code, true);
        return true;
    case 0x80 ... 0x83:
        decode_arithmetic(code, rex, opcode == 0x81, instruction);
        return true;
    case 0xb8 ... 0xbf: /* mov a constant */
        cursor_skip(code, rex & REX_W ? 8 : 4);
        instruction->overwrites = UINT64_C(1) << named;
        return true;
    case 0xc1: /* a shift, and mov, with a constant */
    case 0xc6:
    case 0xc7:
        instruction->overwrites = read_operands(code, rex).second;
        read_immediate(code, opcode == 0xc7);
        return true;
    default:
        return opcode == 0x90 && !rex; /* nop */
    }
}

static bool decode(struct code_reader *reader, uint64_t address, struct instruction *instruction)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    size_t size = sizeof(bytes);
    while (size && !code_read(reader, address, bytes, size)) /* the segment may end sooner */
        size--;
    struct cursor code = cursor_over(bytes, size);
    code.origin = address;
    *instruction = (struct instruction){0};
    unsigned opcode = cursor_u8(&code), rex = 0;
    bool known = true, short_operands = false;
    for (; opcode == 0x66 || opcode == 0x2e || opcode == 0x67 || opcode == 0xf2 || opcode == 0xf3;
         opcode = cursor_u8(&code))
        short_operands |= opcode == 0x66;
    if ((opcode & 0xf0) == 0x40) {
        rex = opcode;
        opcode = cursor_u8(&code);
    }
    if (opcode == 0x0f)
        known = decode_two_bytes(&code, rex, instruction);
    else if (short_operands)
        known = opcode == 0x90;
    else if (opcode == 0xff)
        known = decode_indirect(reader, &code, rex, instruction);
    else if ((opcode & 0xf0) == 0x70)
        read_target(&code, INSTRUCTION_BRANCH, false, instruction);
    else if (opcode == 0xe8)
        read_target(&code, INSTRUCTION_CALL, true, instruction);
    else if (opcode == 0xe9 || opcode == 0xeb)
        read_target(&code, INSTRUCTION_JUMP, opcode == 0xe9, instruction);
    else if (opcode == 0xc3)
        instruction->kind = INSTRUCTION_RETURN;
    else if (opcode == 0xcc || opcode == 0xf4)
        instruction->kind = INSTRUCTION_TRAP;
    else
        known = decode_data(&code, opcode, rex, instruction);
    instruction->length = (unsigned)code.position;
    return known && !code.failed;
}

static bool follows_call(struct code_reader *reader, uint64_t address, uint64_t *target)
{
    enum { LONGEST_CALL = 7, DIRECT_CALL = 5 };
    uint8_t bytes[LONGEST_CALL], first;
    if (!code_read(reader, address - sizeof(bytes), bytes, sizeof(bytes)))
        return false;
    struct cursor code = cursor_over(bytes + LONGEST_CALL - DIRECT_CALL, DIRECT_CALL);
    if (cursor_u8(&code) == 0xe8) {
        *target = address + (uint64_t)read_immediate(&code, true);
        if (code_read(reader, *target, &first, 1))
            return true;
    }
    *target = 0;
    for (size_t length = 2; length <= LONGEST_CALL; length++) {
        code = cursor_over(bytes + LONGEST_CALL - length, length);
        if (cursor_u8(&code) == 0xff && read_operands(&code, 0).extension == 2 && !code.failed &&
            !cursor_left(&code))
            return true;
    }
    return false;
}

static const uint8_t *last_prologue(const uint8_t *code, size_t size, uint64_t address)
{
    (void)address;
    for (size_t end = size; end >= 3; end--) /* mov %rsp, %rbp has two encodings */
        if (memcmp(code + end - 3, "\x48\x89\xe5", 3) == 0 ||
            memcmp(code + end - 3, "\x48\x8b\xec", 3) == 0)
            return code + end - 3;
    return NULL;
}

static bool is_trampoline(struct code_reader *reader, uint64_t address)
{
    /* mov $15, %rax; syscall. A thread stands before, between or after the two. */
    static const char sigreturn[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
    static const int offsets[] = {-1, 0, 7, 9};
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
        if (code_is(reader, address - (uint64_t)offsets[i], sigreturn, sizeof(sigreturn) - 1))
            return true;
    return false;
}

static bool is_fibre_root(struct code_reader *reader, uint64_t address)
{
    address += code_is(reader, address, "\xf3\x0f\x1e\xfa", 4) ? 4 : 0; /* endbr64 */
    return code_is(reader, address, "\x48\x89\xdc", 3);                 /* mov %rbx, %rsp */
}

static struct unwind_row trampoline_row(void)
{
    /* The stack pointer is at a ucontext, whose registers start at byte 40. */
    static const uint8_t saved[] = {R8,  R9,  R10, R11, R12, R13, R14, R15, RDI,
                                    RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP};
    struct unwind_row row = row_from_register(RSP, 40, RIP);
    row.flags = ROW_TRAMPOLINE | ROW_INTERRUPTS;
    for (int i = 0; i < (int)ARRAY_SIZE(saved); i++)
        row_add_rule(&row, RULE_AT_CFA, saved[i], 8 * i);
    return row;
}

/* glibc leaves out the rows from clone's system call to the branch that the child takes. */
static bool is_new_thread(struct code_reader *reader, uint64_t address, bool has_row,
                          const struct register_set *registers)
{
    static const char test_result[] = "\x0f\x05\x48\x85\xc0"; /* syscall; test %rax, %rax */
    static const unsigned offsets[] = {2, 5, 7};
    if (has_row || !register_equals(registers, RAX, 0))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        uint64_t call = address - offsets[i];
        if (code_is(reader, call, test_result, sizeof(test_result) - 1) &&
            code_is(reader, call + 5, "\x7c", 1) && code_is(reader, call + 7, "\x74\x01\xc3", 3))
            return true;
    }
    return false;
}

/* The call's number is gone from the registers, but `syscall` leaves its return address in rcx. */
static bool may_be_leaving(const struct register_set *registers)
{
    return register_equals(registers, RCX, registers->values[REGISTER_PC]);
}

const struct architecture architecture_x86_64 = {
    .machine = EM_X86_64,
    .register_count = RIP + 1,
    .stack_pointer = RSP,
    .frame_pointer = RBP,
    .return_register = RIP,
    .address_mask = UINT64_MAX,
    .decode = decode,
    .follows_call = follows_call,
    .last_prologue = last_prologue,
    .is_trampoline = is_trampoline,
    .is_fibre_root = is_fibre_root,
    .trampoline_row = trampoline_row,
    .is_new_thread = is_new_thread,
    .may_be_leaving = may_be_leaving,
};
