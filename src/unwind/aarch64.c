#include "unwind/architecture.h"

#include <elf.h>

enum { X0 = 0, X1 = 1, X8 = 8, X16 = 16, X17 = 17, FP = 29, LR = 30, SP = 31 };
enum { CALL_EXIT = 93, CALL_EXIT_GROUP = 94, CALL_CLONE = 220, CALL_EXECVE = 221 };
enum { CALL_EXECVEAT = 281, CALL_CLONE3 = 435, RESOLVER_BYTES = 16 };

#define BR_X17 0xd61f0220U
#define SVC_0 0xd4000001U
/* The first stub of a linkage table pushes x16 and x30, and the loader's resolver pops them. */
#define PUSH_FOR_RESOLVER 0xa9bf7bf0U
#define RESOLVER_PROLOGUE 0xa9b327e8U /* stp x8, x9, [sp, #-208]! */
#define MOV_X8_SIGRETURN 0xd2801168U

/* Zero, which is no instruction, where the file has none. */
static uint32_t word_at(struct code_reader *reader, uint64_t address)
{
    uint32_t word;
    return address % 4 == 0 && code_read(reader, address, &word, sizeof(word)) ? word : 0;
}

static int32_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

static bool is_indirect_call(uint32_t word)
{
    return (word & 0xfffffc1f) == 0xd63f0000 || (word & 0xfefff800) == 0xd63f0800; /* blr, blraa */
}

/* nop, yield, bti, paciasp, autiasp */
static bool is_hint(uint32_t word)
{
    return (word & 0xfffff01f) == 0xd503201f;
}

/* For the register in FIELD's lowest five bits, where 31 is the zero register. */
static uint64_t register_bit(uint32_t field)
{
    return UINT64_C(1) << (field & 31) & ~(UINT64_C(1) << SP);
}

static bool decode_control(uint32_t word, uint64_t address, struct instruction *instruction)
{
    int64_t distance = 0;
    unsigned source = word >> 5 & 31;
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        instruction->kind = word >> 31 ? INSTRUCTION_CALL : INSTRUCTION_JUMP;
        distance = signed_field(word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
        instruction->kind = INSTRUCTION_BRANCH; /* b.cond, cbz */
        distance = signed_field(word, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
        instruction->kind = INSTRUCTION_BRANCH;
        distance = signed_field(word, 5, 14);
    } else if (is_indirect_call(word)) {
        instruction->kind = INSTRUCTION_CALL;
    } else if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff) { /* ret, retaa */
        instruction->kind = INSTRUCTION_RETURN;
    } else if ((word & 0xfffffc1f) == 0xd61f0000) { /* br; linkers' stubs use x16 and x17 */
        bool stub = source == X16 || source == X17;
        instruction->kind = stub ? INSTRUCTION_RETURN : INSTRUCTION_JUMP_REGISTER;
    } else if ((word & 0xffe0001f) == 0xd4200000) { /* brk */
        instruction->kind = INSTRUCTION_TRAP;
    } else if ((word & 0xfff00000) == 0xd5300000) { /* mrs */
        instruction->overwrites = register_bit(word);
    } else {
        return word == SVC_0 || is_hint(word) || (word & 0xfffff01f) == 0xd503301f; /* dmb, isb */
    }
    instruction->target = distance ? address + (uint64_t)(distance * 4) : 0;
    if (instruction->kind == INSTRUCTION_CALL)
        instruction->overwrites = UINT64_C(1) << LR;
    return true;
}

/* Loads and stores of whole registers, singly and in pairs, at the stack pointer. */
static bool decode_stack_transfer(uint32_t word, struct instruction *instruction)
{
    enum { AFTER = 1, FIXED = 2, BEFORE = 3 };
    unsigned mode = FIXED;
    int32_t offset;
    instruction->loads = word >> 22 & 1;
    instruction->transfers[instruction->transfer_count++] = word & 31;
    if ((word & 0xfe000000) == 0xa8000000) {
        instruction->transfers[instruction->transfer_count++] = word >> 10 & 31;
        mode = word >> 23 & 3;
        offset = signed_field(word, 15, 7) * 8;
    } else if ((word & 0xff800000) == 0xf9000000) {
        offset = (int32_t)(word >> 10 & 0xfff) * 8;
    } else if ((word & 0xffa00400) == 0xf8000400) {
        mode = word >> 10 & 3;
        offset = signed_field(word, 12, 9);
    } else {
        return false;
    }
    *(mode == AFTER    ? &instruction->move_after
      : mode == BEFORE ? &instruction->move_before
                       : &instruction->transfer_offset) = offset;
    /* Here 31 is the zero register. */
    return instruction->transfers[0] != SP && instruction->transfers[1] != SP;
}

/* Any other load or store: it matters only for the registers that it changes. */
static bool decode_transfer(uint32_t word, struct instruction *instruction)
{
    bool vector = word >> 26 & 1, moves_base = false;
    uint64_t loaded = register_bit(word);
    if ((word & 0x38000000) == 0x28000000) { /* a pair */
        loaded = word >> 22 & 1 ? loaded | register_bit(word >> 10) : 0;
        moves_base = word >> 23 & 1;
    } else if ((word & 0x38000000) == 0x38000000) { /* one register */
        bool atomic = (word & 0x01200c00) == 0x00200000;
        loaded = atomic || word >> 22 & 3 ? loaded : 0;
        moves_base = (word & 0x01200400) == 0x00000400 || (word & 0x01200c00) == 0x00200c00;
    } else if ((word & 0x3f000000) == 0x08000000) { /* exclusive, ordered, compare and swap */
        loaded |= register_bit(word >> 10) | register_bit(word >> 16);
    } else if ((word & 0xbe000000) == 0x0c000000) { /* vector structures */
        moves_base = word >> 23 & 1;
    } else if ((word & 0x3b000000) != 0x18000000) { /* a literal */
        return false;
    }
    *instruction = (struct instruction){.length = 4,
                                        .overwrites = (vector ? 0 : loaded) |
                                                      (uint64_t)moves_base << (word >> 5 & 31)};
    return true;
}

/* Of the floating-point and vector instructions: conversions and moves to a general register. */
static bool leaves_vector_unit(uint32_t word)
{
    return (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000 ||
           (word & 0xbfe0ec00) == 0x0e002c00;
}

static bool decode(struct code_reader *reader, uint64_t address, struct instruction *instruction)
{
    uint32_t word = word_at(reader, address);
    unsigned destination = word & 31, base = word >> 5 & 31;
    *instruction = (struct instruction){.length = 4};
    if (word == BR_X17 && word_at(reader, address - 16) == PUSH_FOR_RESOLVER)
        instruction->move_after = RESOLVER_BYTES;
    if ((word & 0x1c000000) == 0x14000000)
        return decode_control(word, address, instruction);
    if ((word & 0xbf8003ff) == 0x910003ff) { /* add or sub sp, sp, #constant */
        int32_t amount = (int32_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
        instruction->move_after = word >> 30 & 1 ? -amount : amount;
        return true;
    }
    if ((word & 0x0a000000) == 0x08000000)
        return (base == SP && decode_stack_transfer(word, instruction)) ||
               decode_transfer(word, instruction);
    if ((word & 0x0e000000) == 0x0e000000) {
        instruction->overwrites = leaves_vector_unit(word) ? register_bit(word) : 0;
        return true;
    }
    bool compares = destination == SP && (word >> 29 & 1) && (word & 0x1f800000) != 0x12000000;
    bool tests = destination == SP && (word & 0x7f800000) == 0x72000000;
    instruction->overwrites = compares || tests ? 0 : UINT64_C(1) << destination;
    return (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
}

static bool follows_call(struct code_reader *reader, uint64_t address, uint64_t *target)
{
    struct instruction instruction = {0};
    bool known = decode_control(word_at(reader, address - 4), address - 4, &instruction);
    *target = instruction.target;
    return known && instruction.kind == INSTRUCTION_CALL;
}

static const uint8_t *last_prologue(const uint8_t *code, size_t size, uint64_t address)
{
    for (size_t end = size - MIN(size, (address + size) % 4); end >= 4; end -= 4) {
        uint32_t word;
        memcpy(&word, code + end - 4, sizeof(word));
        if ((word & 0xffc003ff) == 0x910003fd) /* add x29, sp, #constant */
            return code + end - 4;
    }
    return NULL;
}

static bool is_trampoline(struct code_reader *reader, uint64_t address)
{
    static const int offsets[] = {-1, 0, 4, 8};
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        uint64_t start = address - (uint64_t)offsets[i];
        if (word_at(reader, start) == MOV_X8_SIGRETURN && word_at(reader, start + 4) == SVC_0)
            return true;
    }
    return false;
}

static bool is_fibre_root(struct code_reader *reader, uint64_t address)
{
    address += is_hint(word_at(reader, address)) ? 4 : 0;
    /* mov x0, x19; cbnz x0 */
    return word_at(reader, address) == 0xaa1303e0 &&
           (word_at(reader, address + 4) & 0xff00001f) == 0xb5000000;
}

/* glibc's resolver leaves the stub's push out of its frame, and so has x30 saved above the CFA. */
static bool is_in_resolver(struct code_reader *reader, uint64_t address,
                           const struct unwind_row *row)
{
    const struct unwind_rule *link = row_rule(row, LR);
    if (row->flags & ROW_TRAMPOLINE || row->cfa.kind != RULE_IS_REGISTER ||
        row->cfa.value > INT32_MAX - RESOLVER_BYTES)
        return false;
    return link ? link->kind == RULE_AT_CFA && link->value == 8
                : word_at(reader, address + 4) == RESOLVER_PROLOGUE &&
                      is_hint(word_at(reader, address));
}

/* glibc reaches main through a jump that lies within _start's rows, after its last call. */
static bool is_jump_to_main(struct code_reader *reader, uint64_t address)
{
    address += is_hint(word_at(reader, address)) ? 4 : 0;
    return word_at(reader, address) >> 26 == 0x05 && is_hint(word_at(reader, address - 4)) &&
           word_at(reader, address - 8) >> 26 == 0x25; /* bl; nop; b */
}

static bool mend_row(struct code_reader *reader, uint64_t address, const struct unwind_row *row,
                     struct unwind_row *mended)
{
    if (row->flags & ROW_ROOT) {
        *mended = row_from_register(SP, 0, LR);
        return is_jump_to_main(reader, address);
    }
    if (!is_in_resolver(reader, address, row))
        return false;
    memcpy(mended, row, row_size(row));
    mended->cfa.value += RESOLVER_BYTES;
    for (struct unwind_rule *rule = mended->rules; rule < mended->rules + row->rule_count; rule++)
        if (rule->kind == RULE_AT_CFA && rule->value >= INT32_MIN + RESOLVER_BYTES)
            rule->value -= RESOLVER_BYTES;
    return true;
}

static struct unwind_row trampoline_row(void)
{
    /* A siginfo of 128 bytes, 176 of a ucontext and the fault's address; then x0 to x30, sp, pc. */
    struct unwind_row row = row_from_register(SP, 128 + 176 + 8, REGISTER_PC);
    row.flags = ROW_TRAMPOLINE | ROW_INTERRUPTS;
    for (int i = 0; i <= REGISTER_PC; i++)
        row_add_rule(&row, RULE_AT_CFA, (unsigned)i, 8 * i);
    return row;
}

/* The rows here are the parent's, whose link register the child still holds. */
static bool is_new_thread(struct code_reader *reader, uint64_t address, bool has_row,
                          const struct register_set *registers)
{
    (void)has_row;
    bool new_stack = register_equals(registers, X8, CALL_CLONE3) ||
                     (register_equals(registers, X8, CALL_CLONE) &&
                      register_equals(registers, X1, registers->values[SP]));
    return new_stack && register_equals(registers, X0, 0) &&
           (word_at(reader, address - 4) == SVC_0 || word_at(reader, address - 8) == SVC_0);
}

static bool may_be_leaving(const struct register_set *registers)
{
    uint64_t call = register_known(registers, X8) ? registers->values[X8] : 0;
    return call == CALL_EXIT || call == CALL_EXIT_GROUP || call == CALL_EXECVE ||
           call == CALL_EXECVEAT;
}

const struct architecture architecture_aarch64 = {
    .machine = EM_AARCH64,
    .register_count = SP + 1,
    .stack_pointer = SP,
    .frame_pointer = FP,
    .return_register = LR,
    .has_link_register = true,
    .address_mask = (UINT64_C(1) << 48) - 1,
    .fewer_address_bits = {47, 42, 39},
    .decode = decode,
    .follows_call = follows_call,
    .last_prologue = last_prologue,
    .is_trampoline = is_trampoline,
    .is_fibre_root = is_fibre_root,
    .mend_row = mend_row,
    .trampoline_row = trampoline_row,
    .is_new_thread = is_new_thread,
    .may_be_leaving = may_be_leaving,
};
