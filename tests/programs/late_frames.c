/*
 * Generated code with a perf map, in what looks like .NET: a calls b, b calls c, and c calls d. The
 * time goes to where c has made room on the stack but not set the frame pointer, to where it has
 * taken that back, and to d, which pushes registers and never sets it.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define DAWDLE ".rept 20; imul %rax, %rax; .endr\n"
#define CALLS(callee) "push %rbp; mov %rsp, %rbp; call " callee "; pop %rbp; ret\n"

__asm__(".text\n"
        "code_a:" CALLS("code_b") "code_b:" CALLS("code_c") //
        "code_c: sub $40, %rsp\n" DAWDLE "mov %rbp, 32(%rsp); lea 32(%rsp), %rbp; call code_d\n"
        "mov 32(%rsp), %rbp\n" DAWDLE "add $40, %rsp; ret\n"
        "code_d: push $0; push $0; push $0\n" DAWDLE "add $24, %rsp; ret\n"
        "code_end:\n");

extern const char code_a[], code_b[], code_c[], code_d[], code_end[];

void coreclr_initialize(void)
{
}

int main(void)
{
    const char *starts[] = {code_a, code_b, code_c, code_d, code_end};
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (code == MAP_FAILED || !map)
        return 1;
    memcpy(code, code_a, (size_t)(code_end - code_a));
    for (int i = 0; i < 4; i++)
        fprintf(map, "%lx %lx jit_%c\n", (unsigned long)(code + (starts[i] - code_a)),
                (unsigned long)(starts[i + 1] - starts[i]), 'a' + i);
    fclose(map);
    printf("%d\n", getpid());
    while (clock() < CLOCKS_PER_SEC * 2 / 5)
        for (int i = 0; i < 10000; i++)
            ((void (*)(void))code)();
    return 0;
}
