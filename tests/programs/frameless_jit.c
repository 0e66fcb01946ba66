/*
 * frameless_jit MILLISECONDS: generates code that calls `spin` and keeps no frame pointer, and then
 * puts other such code, with a larger frame, at the same address. After each it prints a dot, and
 * keeps the code until it has read a byte.
 */
#include "own_frames.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static double milliseconds;

FRAME void spin(void)
{
    FOR_MILLISECONDS(milliseconds, 200000)
    STAY();
}

static void generate(char *memory, uint8_t size)
{
#ifdef __x86_64__
    /* sub $size + 8, %rsp; call *%rdi; add $size + 8, %rsp; ret */
    const uint8_t code[] = {0x48, 0x83, 0xec, size + 8, 0xff, 0xd7,
                            0x48, 0x83, 0xc4, size + 8, 0xc3};
#else
    /* str x30, [sp, #-size]!; blr x0; ldr x30, [sp], #size; ret */
    const uint32_t code[] = {0xf8000ffe | (512U - size) << 12, 0xd63f0000,
                             0xf84007fe | (uint32_t)size << 12, 0xd65f03c0};
#endif
    memcpy(memory, code, sizeof(code));
    __builtin___clear_cache(memory, memory + sizeof(code));
}

FRAME void enter(char *memory)
{
    void (*function)(void (*)(void));
    memcpy(&function, &memory, sizeof(function));
    function(spin);
    char byte = '.';
    if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0)
        abort();
}

int main(int argc, char **argv)
{
    char *memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || argc < 2)
        return EXIT_FAILURE;
    milliseconds = atof(argv[1]);
    for (uint8_t size = 16; size <= 64; size += 48) {
        generate(memory, size);
        enter(memory);
    }
    return EXIT_SUCCESS;
}
