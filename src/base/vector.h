/*
 * Growable arrays. A zeroed vector is empty. The macros evaluate VECTOR more than once, and give
 * false when memory runs out, which leaves the vector as it was.
 */
#pragma once

#include "base/util.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(uint64_t) u64_vector;

/* Makes room for WANTED items of SIZE bytes in the array whose pointer is at ITEMS. */
must_check bool array_grow(void *items, size_t *capacity, size_t wanted, size_t size);
must_check bool array_resize(void *items, size_t *count, size_t *capacity, size_t wanted,
                             size_t size);

/* calloc for an array that is about to be used all over: its pages come in one call, not singly. */
void *array_create_dense(size_t count, size_t size);

#define vector_item_size(vector) sizeof(__typeof__(*(vector)->items))

#define vector_reserve(vector, wanted)                                                             \
    (likely((wanted) <= (vector)->capacity) ||                                                     \
     array_grow(&(vector)->items, &(vector)->capacity, wanted, vector_item_size(vector)))

/* Appends a value, which may be a compound literal but must not point into the vector. */
#define vector_push(vector, ...)                                                                   \
    (vector_reserve(vector, (vector)->count + 1) &&                                                \
     ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true))

/* Sets the count; new items are zero. */
#define vector_resize(vector, wanted)                                                              \
    array_resize(&(vector)->items, &(vector)->count, &(vector)->capacity, wanted,                  \
                 vector_item_size(vector))

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare)                                                               \
    sort_array((vector)->items, (vector)->count, vector_item_size(vector), compare)

/* ITEM points at each item in turn. */
#define vector_for_each(item, vector)                                                              \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                   \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

/* Frees any vector and leaves it empty. */
void vector_deinit(void *vector);
#define cleanup_vector cleanup(vector_deinit)
