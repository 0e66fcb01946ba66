/*
 * Calls functions whose first instruction runs more than once in a call, or can't be probed, 10
 * times each. They are in assembly, so that no compiler's choice changes them.
 */
#include <stddef.h>

#define BEGIN(name) ".globl " #name "\n.type " #name ", %function\n" #name ":\n.cfi_startproc\n"
#define END(name) ".cfi_endproc\n.size " #name ", . - " #name "\n"

/* Each function takes a count, and these step it down. */
#ifdef __x86_64__
#define STEP "dec %rdi\n"
#define UNLESS_DONE "jg "
#define IF_DONE "jle "
#define RESET "mov $5, %edi\n"
#define JUMP "jmp "
#define JUMP_BY_REGISTER(label) "lea " label "(%rip), %rax\njmp *%rax\n"
#define REFUSED "lock orl $0, (%rsp)\n"
#define RETRY "decl retries(%rip)\n"
#define GIVE_BLOCK "lea heap(%rip), %rax\n"
#else
#define STEP "subs x0, x0, 1\n"
#define UNLESS_DONE "b.gt "
#define IF_DONE "b.le "
#define RESET "mov x0, 5\n"
#define JUMP "b "
#define JUMP_BY_REGISTER(label) "adr x9, " label "\nbr x9\n"
#define REFUSED ""
#define RETRY                                                                                      \
    "adrp x9, retries\nldr w10, [x9, :lo12:retries]\nsubs w10, w10, 1\n"                           \
    "str w10, [x9, :lo12:retries]\n"
#define GIVE_BLOCK "adrp x0, heap\nadd x0, x0, :lo12:heap\n"
#endif

int retries;
char heap[64];

// clang-format off
__asm__(".text\n"
    BEGIN(loop) "0:" STEP UNLESS_DONE "0b\nret\n" END(loop)
    /* Two ways out of the loop, of which one runs into the other; and a second loop. */
    BEGIN(two_ways) "0:" STEP IF_DONE "1f\n" STEP UNLESS_DONE "0b\n" RESET
        "1:" STEP UNLESS_DONE "1b\nret\n" END(two_ways)
    BEGIN(two_returns) "0:" STEP IF_DONE "1f\n" STEP UNLESS_DONE "0b\nret\n1:ret\n" END(two_returns)
    BEGIN(split) "0:" STEP UNLESS_DONE "split.cold\nret\n" END(split)
    BEGIN(split.cold) JUMP "0b\n" END(split.cold)
    BEGIN(by_table) "0:" STEP IF_DONE "2f\n" JUMP_BY_REGISTER("1f") "1:" JUMP "0b\n2:ret\n" END(by_table)
    BEGIN(then_jumps) "0:" STEP UNLESS_DONE "0b\n" JUMP "refused\n" END(then_jumps)
    BEGIN(refused) REFUSED "ret\n" END(refused)
    /* These two call each other, and each of those is a call. */
    BEGIN(ping) STEP UNLESS_DONE "pong\nret\n" END(ping)
    BEGIN(pong) JUMP "ping\n" END(pong)
    BEGIN(endless) "0:" STEP JUMP "0b\n" END(endless)
    BEGIN(je_malloc) "0:" RETRY UNLESS_DONE "0b\n" GIVE_BLOCK "ret\n" END(je_malloc)
    /* twin(int) and twin(long), at one address. */
    ".type _Z4twini, %function\n_Z4twini:\n" BEGIN(_Z4twinl) "ret\n" END(_Z4twinl));
// clang-format on

void loop(long), two_ways(long), two_returns(long), split(long), by_table(long), then_jumps(long),
    refused(long), ping(long), twin(long) __asm__("_Z4twinl");
void *je_malloc(size_t);

int main(void)
{
    void (*const functions[])(long) = {loop,       two_ways, two_returns, split, by_table,
                                       then_jumps, refused,  ping,        twin};
    for (long i = 0; i < 10; i++) {
        for (size_t j = 0; j < sizeof(functions) / sizeof(functions[0]); j++)
            functions[j](1 + i);
        retries = 3;
        je_malloc(7);
    }
    return 0;
}
