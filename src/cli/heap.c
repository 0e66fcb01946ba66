#include "cli/heap.h"

#include "base/util.h"

#include <malloc.h>
#include <sys/mman.h>

/* The library maps anything above 32 MiB by itself, whatever it is told. */
enum { BLOCK_BYTES = 30 << 20, BLOCKS = 2 };

void heap_prefer_huge_pages(void)
{
    /* Blocks that are freed then stay in the heap, and keep the advice. */
    if (mallopt(M_MMAP_THRESHOLD, BLOCK_BYTES + (1 << 20)) != 1 ||
        mallopt(M_TRIM_THRESHOLD, 2 * BLOCKS * BLOCK_BYTES) != 1)
        return;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++) {
        blocks[i] = malloc(BLOCK_BYTES);
        if (blocks[i])
            madvise(blocks[i] - (uintptr_t)blocks[i] % page, BLOCK_BYTES, MADV_HUGEPAGE);
    }
    for (size_t i = 0; i < BLOCKS; i++)
        free(blocks[i]);
}
