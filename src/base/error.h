/*
 * Errors are returned objects; NULL is success. A message names the cause, the place and the
 * remedy. It starts in lower case, has no final newline, and may hold untrusted bytes.
 * A remedy that would name a flag or sudo is left out, and `cause` stands for it.
 */
#pragma once

#include "base/util.h"

enum error_code {
    ERROR_FAILED = 1,
    ERROR_USAGE,          /* the caller asked for something that makes no sense */
    ERROR_INPUT,          /* malformed data, or data past a limit */
    ERROR_SYSTEM,         /* a system call failed; see `number` */
    ERROR_PERMISSION,     /* the kernel refused; another user or back end may succeed */
    ERROR_UNSUPPORTED,    /* this kernel or machine lacks what is needed */
    ERROR_NOT_FOUND,      /* the command to run does not exist */
    ERROR_NOT_EXECUTABLE, /* the command to run exists but cannot be run */
    ERROR_NO_MEMORY,
    ERROR_CANCELLED,
};

struct error {
    enum error_code code;
    int number; /* errno, or 0 */
    const char *message;
    unsigned cause; /* an enum cause of base/cause.h, or 0 */
};

/* None of these returns NULL. */
#define makes_error must_check __attribute__((returns_nonnull))
makes_error struct error *error_create(enum error_code code, const char *format, ...)
    printf_like(2, 3);
/* "FORMAT: strerror(NUMBER)", with the code ERROR_SYSTEM. EMFILE comes with its remedy. */
makes_error struct error *error_from_errno(int number, const char *format, ...) printf_like(2, 3);
/* "FORMAT: INNER", with INNER's code and cause. Takes INNER over. */
makes_error struct error *error_wrap(struct error *inner, const char *format, ...)
    printf_like(2, 3);
/* "INNER; FORMAT", with INNER's code and cause. Takes INNER over. */
makes_error struct error *error_add_remedy(struct error *inner, const char *format, ...)
    printf_like(2, 3);
makes_error struct error *error_no_memory(void);

/* Accepts NULL. */
void error_destroy(struct error *error);
DEFINE_DESTROY_POINTER(error)

/* The first of two outcomes that is an error; the other is destroyed. */
must_check struct error *error_first(struct error *first, struct error *second);

/* Returns from the calling function if CALL gives an error. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *tried_ = (call);                                                             \
        if (unlikely(tried_))                                                                      \
            return tried_;                                                                         \
    } while (0)

/* Returns from the calling function if an allocation gave NULL or false. */
#define TRY_ALLOC(outcome)                                                                         \
    do {                                                                                           \
        if (unlikely(!(outcome)))                                                                  \
            return error_no_memory();                                                              \
    } while (0)

/* clang 14's analyzer ignores returns_nonnull, and would take a failure for a success. */
#ifdef __clang_analyzer__
static inline struct error *error_is_made(struct error *error)
{
    if (!error)
        __builtin_unreachable();
    return error;
}
#define error_create(...) error_is_made(error_create(__VA_ARGS__))
#define error_from_errno(...) error_is_made(error_from_errno(__VA_ARGS__))
#define error_no_memory() error_is_made(error_no_memory())
#endif
