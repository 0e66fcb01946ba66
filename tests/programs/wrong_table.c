/* Spends its time in a routine that lies inside a function, under that function's unwind row. */
#include "own_frames.h"

void outer(void);

#ifdef __x86_64__
#define BODY                                                                                       \
    "push $0; push $0; push $0; .cfi_def_cfa_offset 32; call 1f; add $24, %rsp; ret;"              \
    "1: mov $1000000, %eax; 2: dec %eax; jnz 2b; ret"
#else
#define BODY                                                                                       \
    "stp xzr, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset 30, -8; bl 1f;"                \
    "ldp x9, x30, [sp], #16; ret; 1: .cfi_offset 30, -16; mov x9, #0x100000;"                      \
    "2: subs x9, x9, #1; b.ne 2b; ret"
#endif

__asm__(".pushsection .text; .globl outer; .type outer, %function; outer: .cfi_startproc;" BODY
        "; .cfi_endproc; .size outer, . - outer; .popsection");

int main(void)
{
    FOR_MILLISECONDS(100, 1)
    outer();
    return 0;
}
