#include "support/own_stack.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <ucontext.h>

enum { RED_ZONE = 128, PAGE = 4096 };

#if defined(__x86_64__)
enum { MACHINE = EM_X86_64, STACK_POINTER = 7 };

static struct user_registers from_context(const mcontext_t *context)
{
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15};
    struct user_registers registers = {.valid = 0xffff, .pc = (uint64_t)context->gregs[REG_RIP]};
    for (size_t i = 0; i < ARRAY_SIZE(order); i++)
        registers.values[i] = (uint64_t)context->gregs[order[i]];
    return registers;
}

static struct user_registers from_ptrace(const struct user_regs_struct *r)
{
    return (struct user_registers){{r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
                                    r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15},
                                   0xffff,
                                   r->rip};
}
#else
enum { MACHINE = EM_AARCH64, STACK_POINTER = 31 };

static struct user_registers from_parts(const unsigned long long *general, uint64_t sp, uint64_t pc)
{
    struct user_registers registers = {.valid = UINT32_MAX, .pc = pc};
    memcpy(registers.values, general, STACK_POINTER * sizeof(uint64_t));
    registers.values[STACK_POINTER] = sp;
    return registers;
}

static struct user_registers from_context(const mcontext_t *context)
{
    return from_parts(context->regs, context->sp, context->pc);
}

static struct user_registers from_ptrace(const struct user_regs_struct *saved)
{
    return from_parts(saved->regs, saved->sp, saved->pc);
}
#endif

unsigned own_machine(void)
{
    return MACHINE;
}

unsigned own_stack_pointer(void)
{
    return STACK_POINTER;
}

/* The copy ends at the first page that is not there. */
static void complete(pid_t pid, pid_t tid, struct taken_sample *sample)
{
    uint64_t start = sample->registers.values[STACK_POINTER] - RED_ZONE, address = start;
    struct iovec pages[sizeof(sample->stack) / PAGE], copy = {sample->stack, sizeof(sample->stack)};
    for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
        pages[i] = (struct iovec){map_value_pointer(address), PAGE - address % PAGE};
        address += pages[i].iov_len;
    }
    ssize_t size = process_vm_readv(tid, &copy, 1, pages, ARRAY_SIZE(pages), 0);
    sample->record = (struct record){
        .type = RECORD_SAMPLE,
        .pid = (uint32_t)pid,
        .tid = (uint32_t)tid,
        .sample = {.weight = 1,
                   .registers = &sample->registers,
                   .stack = sample->stack,
                   .stack_size = (size_t)MAX(size, 0),
                   .stack_address = start},
    };
}

__attribute__((noinline)) void sample_self(struct taken_sample *sample)
{
    ucontext_t context = {0};
    getcontext(&context);
    sample->registers = from_context(&context.uc_mcontext);
    complete(getpid(), gettid(), sample);
    __asm__ volatile("" ::: "memory"); /* this frame must outlast the copying */
}

void sample_traced(pid_t pid, pid_t tid, struct taken_sample *sample)
{
    struct user_regs_struct saved = {0};
    struct iovec place = {&saved, sizeof(saved)};
    ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &place);
    sample->registers = from_ptrace(&saved);
    complete(pid, tid, sample);
}
