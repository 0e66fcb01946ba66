/* Macros that every folder uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate an argument twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define DISTANCE(a, b) ((a) > (b) ? (a) - (b) : (b) - (a))
/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define must_check __attribute__((warn_unused_result))
#define printf_like(text, first) __attribute__((format(printf, text, first)))

/* Calls FUNCTION with the variable's address when it goes out of scope. */
#define cleanup(function) __attribute__((cleanup(function)))
#define cleanup_free cleanup(free_pointer)
#define cleanup_close cleanup(close_pointer)
#define cleanup_fclose cleanup(fclose_pointer)

/* Declares NAME_destroy_pointer, for `cleanup(NAME_destroy_pointer) struct NAME *x`. */
#define DEFINE_DESTROY_POINTER(name)                                                               \
    static inline void name##_destroy_pointer(struct name **pointer)                               \
    {                                                                                              \
        name##_destroy(*pointer);                                                                  \
    }

/* Moves a pointer out of a variable that has a cleanup attribute. */
#define TAKE(pointer)                                                                              \
    __extension__({                                                                                \
        __auto_type taken_ = (pointer);                                                            \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

static inline void free_pointer(void *address)
{
    free(*(void **)address);
}

static inline void close_pointer(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline void fclose_pointer(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline bool string_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && string_equal(text + length - suffix_length, suffix);
}

/* What follows the last slash. */
static inline const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* qsort that accepts the null pointer of an empty vector. */
static inline void sort_array(void *items, size_t count, size_t size,
                              int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}
