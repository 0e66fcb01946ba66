/* Computes with its stack pointer so near an absent page that the red zone reaches into that. */
#include "own_frames.h"

#include <alloca.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ABOVE_EDGE = 80, ROUNDS = 100000000 };

FRAME int at_the_edge(uintptr_t page)
{
    char *low = alloca(1);
    uintptr_t edge = ((uintptr_t)low - ABOVE_EDGE) & -page;
    char *lowest = alloca((uintptr_t)low - ABOVE_EDGE - edge);
    int failed = madvise(lowest - ((uintptr_t)lowest - edge) - page, page, MADV_DONTNEED);
    for (int round = 0; round < ROUNDS; round++)
        __asm__ volatile("" : : "r"(lowest));
    return failed;
}

int main(void)
{
    int failed = at_the_edge((uintptr_t)sysconf(_SC_PAGESIZE));
    STAY();
    return failed;
}
