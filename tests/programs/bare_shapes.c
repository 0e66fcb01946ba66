/*
 * bare_shapes MILLISECONDS: spends that CPU time in each shape of code that is hard to follow from
 * its instructions. With a second argument, it runs assembly that misleads whoever does so.
 */
#include "own_frames.h"

#include <stdlib.h>

static double milliseconds;
static volatile int choice = 3, sink;

FRAME void spin(void)
{
    FOR_MILLISECONDS(milliseconds, 200000)
    STAY();
}

FRAME void with_nine(int a, int b, int c, int d, int e, int f, int g, int h, int i)
{
    spin();
    sink = a + b + c + d + e + f + g + h + i;
}

FRAME void in_switch(int kind)
{
    switch (kind) {
    case 0:
        sink = 5;
        break;
    case 1:
        sink += rand(); /* NOLINT(cert-msc30-c,cert-msc50-cpp) */
        break;
    case 2:
        abort();
    case 3:
        with_nine(1, 2, 3, 4, 5, 6, 7, 8, kind);
        break;
    case 4:
        sink *= 7;
        break;
    case 5:
        sink >>= 1;
        break;
    default:
        sink = 0;
    }
    STAY();
}

FRAME void only_tail_called(void)
{
    spin();
    STAY();
}

FRAME void tail_caller(void)
{
    sink = 1;
    only_tail_called();
}

FRAME __attribute__((cold)) void seldom(void)
{
    spin();
    STAY();
}

FRAME void with_cold_part(int kind)
{
    volatile unsigned char frame[72] = {0};
    if (kind == 3) {
        seldom();
        sink = frame[1];
    }
    sink += frame[0];
}

FRAME _Noreturn void leaves(int a, int b, int c, int d, int e, int f, int g, int h, int i)
{
    spin();
    exit(a + b + c + d + e + f + g + h + i != 39);
}

FRAME void before_leaving(int kind)
{
    if (kind)
        leaves(1, 2, 3, 4, 5, 6, 7, 8, kind);
}

void old_stack_in_frame(void), old_stack_in_register(void), misleads(void *return_address);

#define FUNCTION(name, body)                                                                       \
    __asm__(".pushsection .text; .balign 16; .globl " #name "; .type " #name ", %function;" #name  \
            ":" body "; .size " #name ", . - " #name "; .popsection")

/* The first two align the stack as ffmpeg's do. The last moves it only on a way that is not seen.
 */
#ifdef __x86_64__
FUNCTION(old_stack_in_frame, "push %rbx; mov %rsp, %rax; and $-64, %rsp; sub $128, %rsp;"
                             "mov %rax, 120(%rsp); call spin; mov 120(%rsp), %rsp; pop %rbx; ret");
FUNCTION(old_stack_in_register, "push %r12; mov %rsp, %r12; and $-64, %rsp; sub $64, %rsp;"
                                "call spin; mov %r12, %rsp; pop %r12; ret");
FUNCTION(misleads, "sub $8, %rsp; lea 1f(%rip), %rax; test %rdi, %rdi; jz 1f;"
                   "push %rdi; push %rdi; push %rax; ret; 1: call spin; xor %edi, %edi; call exit");
#else
FUNCTION(old_stack_in_frame,
         "str x30, [sp, #-16]!; mov x9, sp; and x10, x9, #-64; sub sp, x10, #64;"
         "str x9, [sp, #8]; bl spin; ldr x9, [sp, #8]; mov sp, x9;"
         "ldr x30, [sp], #16; ret");
FUNCTION(old_stack_in_register, "stp x19, x30, [sp, #-16]!; mov x19, sp; and sp, x19, #-64;"
                                "bl spin; mov sp, x19; ldp x19, x30, [sp], #16; ret");
FUNCTION(misleads, "str x30, [sp, #-16]!; adr x9, 1f; cbz x0, 1f; str x0, [sp, #-16]!; br x9;"
                   "1: bl spin; mov x0, #0; bl exit");
#endif

static void *volatile stale;

FRAME void note_return_address(void)
{
    stale = __builtin_return_address(0);
}

FRAME void innocent(void)
{
    note_return_address();
    STAY();
}

FRAME void innocent_by_pointer(void)
{
    void (*volatile pointer)(void) = note_return_address;
    pointer();
    STAY();
}

int main(int argc, char **argv)
{
    milliseconds = argc > 1 ? atof(argv[1]) : 0;
    if (argc > 2) {
        (argv[2][0] == 'p' ? innocent_by_pointer : innocent)();
        misleads(stale);
    }
    in_switch(choice);
    tail_caller();
    with_cold_part(choice);
    old_stack_in_frame();
    old_stack_in_register();
    before_leaving(choice);
    return EXIT_FAILURE;
}
