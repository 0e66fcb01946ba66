/*
 * System calls and strings without the C library, for code that runs inside the user's programs.
 * None of these sets errno, takes a lock, can be cancelled, or can be replaced by the program.
 */
#pragma once

#include "base/clock.h"
#include "base/util.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Gives the result, or an errno negated. */
#define bare_call(...) bare_call_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define bare_call_padded(number, a, b, c, d, e, f, ...)                                            \
    bare_system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long bare_system_call(long number, long a, long b, long c, long d, long e, long f)
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                     x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#endif
}

static inline void *as_pointer(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* Shared memory of the file FD, or private memory if that is -1. NULL on failure. */
static inline void *bare_map(size_t size, long fd)
{
    long flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    long result = bare_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, flags, fd);
    return result < 0 ? NULL : as_pointer((uintptr_t)result);
}

static inline void bare_unmap(void *memory, size_t size)
{
    if (memory)
        bare_call(SYS_munmap, memory, size);
}

/* Sleeps while *WORD is VALUE, for less than a second. It may be another process that wakes it. */
static inline long futex_wait(const void *word, uint32_t value, uint64_t timeout)
{
    struct timespec time = {0, (long)timeout};
    return bare_call(SYS_futex, word, FUTEX_WAIT, value, &time);
}

static inline void futex_wake(const void *word)
{
    bare_call(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

static inline size_t bare_length(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

/* What follows PREFIX in TEXT, or NULL if it does not start so. */
static inline const char *bare_after(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (*text != *prefix)
            return NULL;
    return text;
}

static inline bool bare_equal(const char *a, const char *b)
{
    const char *rest = bare_after(a, b);
    return rest && !*rest;
}

/* Copies TEXT with its NUL, and gives the address of that. */
static inline char *bare_append(char *end, const char *text)
{
    while ((*end = *text++))
        end++;
    return end;
}
