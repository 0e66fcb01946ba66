/*
 * Moves its own code into anonymous memory at the same address, as programs do to get huge pages,
 * says so, and then computes for as many milliseconds of CPU time as its argument says.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

extern char _init[], etext[]; /* NOLINT(bugprone-reserved-identifier): the linker's name */

static volatile unsigned long sink;

static __attribute__((noinline)) void inner(void)
{
    for (unsigned long i = 0; i < 1000000; i++)
        sink = sink * 31 + i;
}

static __attribute__((noinline)) void outer(long milliseconds)
{
    while (clock() / (CLOCKS_PER_SEC / 1000) < milliseconds)
        inner();
}

int main(int count, char **arguments)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    char *start = _init - (uintptr_t)_init % page;
    size_t size = ((size_t)(etext - start) + page - 1) & -page;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, start, size);
    __builtin___clear_cache(copy, copy + size);
    if (mprotect(copy, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0 ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED ||
        mprotect(start, size, PROT_READ | PROT_EXEC) != 0)
        return 1;
    puts("moved");
    fflush(stdout);
    outer(count > 1 ? strtol(arguments[1], NULL, 10) : 200);
    return 0;
}
