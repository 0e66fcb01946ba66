#include "base/vector.h"

#include <sys/mman.h>

bool array_grow(void *items, size_t *capacity, size_t wanted, size_t size)
{
    size_t grown = MAX(wanted, MAX(*capacity * 2, 8));
    void *array;
    memcpy(&array, items, sizeof(array));
    array = reallocarray(array, grown, size);
    if (!array)
        return false;
    memcpy(items, &array, sizeof(array));
    *capacity = grown;
    return true;
}

void *array_create_dense(size_t count, size_t size)
{
    /* MADV_POPULATE_WRITE, which older headers lack. Kernels before 5.14 refuse it, at no harm. */
    enum { POPULATE_WRITE = 23, LEAST_BYTES = 128 << 10 };
    char *array = calloc(count, size);
    if (array && count * size >= LEAST_BYTES) {
        size_t skipped = -(uintptr_t)array % (size_t)sysconf(_SC_PAGESIZE);
        madvise(array + skipped, count * size - skipped, POPULATE_WRITE);
    }
    return array;
}

bool array_resize(void *items, size_t *count, size_t *capacity, size_t wanted, size_t size)
{
    if (wanted > *capacity && !array_grow(items, capacity, wanted, size))
        return false;
    if (wanted > *count) {
        char *array;
        memcpy(&array, items, sizeof(array));
        memset(array + *count * size, 0, (wanted - *count) * size);
    }
    *count = wanted;
    return true;
}

void vector_deinit(void *vector)
{
    VECTOR(void) any;
    memcpy(&any, vector, sizeof(any));
    free(any.items);
    memset(vector, 0, sizeof(any));
}
