/* What the unwinder must know of aarch64 beyond its instructions: the kernel's and libc's ways. */
#include "machine/registers.h"
#include "unwind/architecture.h"

#include <elf.h>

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

/* nop, yield, bti, paciasp, autiasp */
static bool is_hint(uint32_t word)
{
    return (word & 0xfffff01f) == 0xd503201f;
}

static int32_t pushed_for_resolver(struct code_reader *reader, uint64_t address)
{
    bool in_first_stub =
        word_at(reader, address) == BR_X17 && word_at(reader, address - 16) == PUSH_FOR_RESOLVER;
    return in_first_stub ? RESOLVER_BYTES : 0;
}

static bool follows_call(struct code_reader *reader, uint64_t address, uint64_t *target)
{
    struct instruction call;
    if (!code_decode(reader, address - 4, &call) || call.flow != FLOW_CALL)
        return false;
    *target = call.target;
    return true;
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
    .pushed_for_resolver = pushed_for_resolver,
    .follows_call = follows_call,
    .last_prologue = last_prologue,
    .is_trampoline = is_trampoline,
    .is_fibre_root = is_fibre_root,
    .mend_row = mend_row,
    .trampoline_row = trampoline_row,
    .is_new_thread = is_new_thread,
    .may_be_leaving = may_be_leaving,
};
