/* The public API's errors, and its structs that carry their size. */
#include "engine/api.h"
#include "version.h"

#include <math.h>

const char *wick_version(void)
{
    return WICK_VERSION;
}

static const struct error *inner_error(const wick_error *error)
{
    return (const struct error *)error;
}

int wick_error_code(const wick_error *error)
{
    switch (inner_error(error)->code) {
    case ERROR_USAGE:
        return WICK_BAD_ARGUMENT;
    case ERROR_INPUT:
        return WICK_BAD_INPUT;
    case ERROR_SYSTEM:
        return WICK_SYSTEM_ERROR;
    case ERROR_PERMISSION:
        return WICK_NO_PERMISSION;
    case ERROR_UNSUPPORTED:
        return WICK_UNSUPPORTED;
    case ERROR_NOT_FOUND:
        return WICK_NOT_FOUND;
    case ERROR_NOT_EXECUTABLE:
        return WICK_NOT_EXECUTABLE;
    case ERROR_NO_MEMORY:
        return WICK_NO_MEMORY;
    default:
        return WICK_FAILED;
    }
}

int wick_error_errno(const wick_error *error)
{
    return inner_error(error)->number;
}

const char *wick_error_message(const wick_error *error)
{
    return inner_error(error)->message;
}

void wick_error_destroy(wick_error *error)
{
    error_destroy((struct error *)error);
}

/* A size past this was never set, and reading that far could fault. */
enum { LARGEST_STRUCT = 4096 };

static struct error *read_size(struct layout layout, const void *theirs, size_t *size)
{
    memcpy(size, theirs, sizeof(*size));
    if (*size >= layout.first_size && *size <= LARGEST_STRUCT)
        return NULL;
    return error_create(ERROR_USAGE,
                        "the `size` of a struct %s is %zu; set it to sizeof(struct %s)",
                        layout.name, *size, layout.name);
}

struct error *api_read_struct(struct layout layout, const void *theirs, void *ours)
{
    size_t size;
    memset(ours, 0, layout.size);
    if (!theirs)
        return NULL;
    TRY(read_size(layout, theirs, &size));
    for (size_t at = layout.size; at < size; at++)
        if (((const char *)theirs)[at])
            return error_create(ERROR_UNSUPPORTED,
                                "a struct %s sets a member, at byte %zu, that libwick " WICK_VERSION
                                " does not know; install a newer libwick",
                                layout.name, at);
    memcpy(ours, theirs, MIN(size, layout.size));
    return NULL;
}

struct error *api_write_struct(struct layout layout, const void *ours, void *theirs)
{
    size_t size;
    if (!theirs)
        return error_create(ERROR_USAGE, "the struct %s to fill is NULL", layout.name);
    TRY(read_size(layout, theirs, &size));
    memset(theirs, 0, size);
    memcpy(theirs, ours, MIN(size, layout.size));
    memcpy(theirs, &size, sizeof(size));
    return NULL;
}

struct error *api_check_index(const char *what, size_t index, size_t count)
{
    if (index < count)
        return NULL;
    return error_create(ERROR_USAGE, "there is no %s %zu; the index must be below %zu", what, index,
                        count);
}

size_t api_list_length(const char *const *list)
{
    size_t length = 0;
    while (list && list[length])
        length++;
    return length;
}

double api_weight(uint64_t weight, unsigned scale)
{
    return (double)weight / pow(10, scale);
}
