/* What the unwinder must know of x86-64 beyond its instructions: the kernel's and libc's ways. */
#include "machine/registers.h"
#include "unwind/architecture.h"

#include <elf.h>

static bool code_is(struct code_reader *reader, uint64_t address, const char *expected, size_t size)
{
    char code[LONGEST_INSTRUCTION];
    return code_read(reader, address, code, size) && memcmp(code, expected, size) == 0;
}

/*
 * The first entry of a procedure linkage table pushes a word and jumps to the resolver, which drops
 * that word and the one that the entry before it pushed.
 */
static int32_t pushed_for_resolver(struct code_reader *reader, uint64_t address)
{
    enum { PUSH_LENGTH = 6 };
    return code_is(reader, address - PUSH_LENGTH, "\xff\x35", 2) ? 16 : 0;
}

/* Instructions can't be read backwards, so this tries each length that a call may have. */
static bool follows_call(struct code_reader *reader, uint64_t address, uint64_t *target)
{
    static const unsigned lengths[] = {5, 2, 3, 4, 6, 7};
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        struct instruction call;
        uint8_t first;
        if (code_decode(reader, address - lengths[i], &call) && call.flow == FLOW_CALL &&
            call.length == lengths[i] &&
            (call.is_indirect || code_read(reader, call.target, &first, 1))) {
            *target = call.target;
            return true;
        }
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

/* From clone's system call to the branch that the child takes, only rax tells it from its parent.
 */
static bool is_new_thread(struct code_reader *reader, uint64_t address, bool has_row,
                          const struct register_set *registers)
{
    static const char test_result[] = "\x0f\x05\x48\x85\xc0"; /* syscall; test %rax, %rax */
    static const unsigned offsets[] = {2, 5, 7};
    static const char in_musl[] = "\x0f\x05\x85\xc0\x75"; /* syscall; test %eax, %eax; jnz */
    if (has_row || !register_equals(registers, RAX, 0))
        return false;
    for (uint64_t call = address - 2; address - call <= 8; call -= 2)
        if (code_is(reader, call, in_musl, sizeof(in_musl) - 1) &&
            code_is(reader, call + 6, "\x31\xed\x5f", 3)) /* xor %ebp, %ebp; pop %rdi */
            return true;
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
    .pushed_for_resolver = pushed_for_resolver,
    .follows_call = follows_call,
    .last_prologue = last_prologue,
    .is_trampoline = is_trampoline,
    .is_fibre_root = is_fibre_root,
    .trampoline_row = trampoline_row,
    .is_new_thread = is_new_thread,
    .may_be_leaving = may_be_leaving,
};
