#include "base/error.h"

#include <errno.h>
#include <stdarg.h>

#undef error_create
#undef error_from_errno
#undef error_no_memory

static const struct error no_memory = {ERROR_NO_MEMORY, 0, "out of memory"};

struct error *error_no_memory(void)
{
    /* Nothing writes to an error, so this one can be constant and need no allocation. */
    return (struct error *)&no_memory;
}

static struct error *join(enum error_code code, int number, const char *first,
                          const char *separator, const char *second)
{
    if (!first || !second)
        return error_no_memory();
    size_t size = strlen(first) + strlen(separator) + strlen(second) + 1;
    struct error *error = malloc(sizeof(*error) + size);
    if (!error)
        return error_no_memory();
    char *message = (char *)(error + 1);
    snprintf(message, size, "%s%s%s", first, separator, second);
    *error = (struct error){code, number, message};
    return error;
}

#define FORMAT_ARGUMENTS(text, format)                                                             \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        if (vasprintf(&(text), format, arguments) < 0)                                             \
            (text) = NULL;                                                                         \
        va_end(arguments);                                                                         \
    } while (0)

struct error *error_create(enum error_code code, const char *format, ...)
{
    cleanup_free char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    return join(code, 0, text, "", "");
}

struct error *error_from_errno(int number, const char *format, ...)
{
    cleanup_free char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    if (number == EMFILE)
        return join(ERROR_SYSTEM, number, text, ": ",
                    "too many open files; raise the limit with `ulimit -n`");
    char reason[128];
    return join(ERROR_SYSTEM, number, text, ": ", strerror_r(number, reason, sizeof(reason)));
}

static struct error *replace(struct error *inner, struct error *outer)
{
    if (outer != &no_memory)
        outer->cause = inner->cause;
    error_destroy(inner);
    return outer;
}

struct error *error_wrap(struct error *inner, const char *format, ...)
{
    cleanup_free char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    return replace(inner, join(inner->code, inner->number, text, ": ", inner->message));
}

struct error *error_add_remedy(struct error *inner, const char *format, ...)
{
    cleanup_free char *text = NULL;
    FORMAT_ARGUMENTS(text, format);
    return replace(inner, join(inner->code, inner->number, inner->message, "; ", text));
}

void error_destroy(struct error *error)
{
    if (error != &no_memory)
        free(error);
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_destroy(second);
    return first;
}
