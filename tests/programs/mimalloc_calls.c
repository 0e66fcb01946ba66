/* Calls mimalloc by its own names, and prints "FUNCTION ALLOCATED LEAKED" lines. */
#include "own_frames.h"

#include <mimalloc.h>
#include <stdio.h>

static mi_heap_t *heap;

static void *aligned_block(size_t size)
{
    void *block = NULL;
    return mi_posix_memalign(&block, 256, size) ? NULL : block;
}

/* Each asks for SIZE bytes. OLD is a block that those which take one may move. */
#define CALLS(X)                                                                                   \
    X(plain, mi_malloc(size))                                                                      \
    X(zeroed, mi_zalloc(size))                                                                     \
    X(counted, mi_calloc(8, size / 8))                                                             \
    X(array, mi_mallocn(8, size / 8))                                                              \
    X(small, size > 1000 ? mi_malloc(size) : mi_malloc_small(size))                                \
    X(aligned, mi_malloc_aligned(size, 8))                                                         \
    X(far_aligned, mi_malloc_aligned(size, 4096))                                                  \
    X(zeroed_aligned, mi_zalloc_aligned(size, 512))                                                \
    X(counted_aligned, mi_calloc_aligned(8, size / 8, 512))                                        \
    X(offset, mi_malloc_aligned_at(size, 64, 8))                                                   \
    X(posix, aligned_block(size))                                                                  \
    X(standard_aligned, mi_aligned_alloc(64, size))                                                \
    X(in_heap, mi_heap_malloc(heap, size))                                                         \
    X(counted_in_heap, mi_heap_calloc(heap, 8, size / 8))                                          \
    X(aligned_in_heap, mi_heap_zalloc_aligned(heap, size, 512))                                    \
    X(with_new, mi_new(size))                                                                      \
    X(new_array, mi_new_n(8, size / 8))                                                            \
    X(new_nothrow, mi_new_nothrow(size))                                                           \
    X(new_aligned, mi_new_aligned(size, 512))                                                      \
    X(moved, mi_realloc(take(old), size))                                                          \
    X(moved_array, mi_reallocarray(take(old), 8, size / 8))                                        \
    X(moved_zeroed, mi_recalloc(take(old), 8, size / 8))                                           \
    X(moved_aligned, mi_realloc_aligned(take(old), size, 512))                                     \
    X(moved_in_heap, mi_heap_recalloc_aligned(heap, take(old), 8, size / 8, 512))                  \
    X(moved_new, mi_new_realloc(take(old), size))

static void *take(void **old)
{
    void *block = *old;
    *old = NULL;
    return block;
}

#define DEFINE(name, expression)                                                                   \
    FRAME static void *name(size_t size, void **old)                                               \
    {                                                                                              \
        void *block = (expression);                                                                \
        STAY();                                                                                    \
        (void)old;                                                                                 \
        return block;                                                                              \
    }
CALLS(DEFINE)

FRAME static void *first(void)
{
    void *block = mi_malloc(16);
    STAY();
    return block;
}

/* Of each size, one block is kept and one freed. */
static void run(const char *name, void *(*function)(size_t, void **))
{
    static const size_t sizes[] = {64, 640, 6400, 640000};
    size_t kept = 0;
    for (size_t i = 0; i < 8; i++) {
        void *old = i % 3 ? first() : NULL, *block = function(sizes[i / 2], &old);
        mi_free(old);
        if (i % 2)
            mi_free_size(block, sizes[i / 2]);
        else
            kept += sizes[i / 2];
    }
    printf("%s %zu %zu\n", name, 2 * kept, kept);
}

int main(void)
{
    heap = mi_heap_new();
#define RUN(name, expression) run(#name, name);
    CALLS(RUN)
    printf("first %d 0\n", 25 * 5 * 16);
    return 0;
}
