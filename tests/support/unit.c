#include "support/unit.h"

#include "base/hash.h"

void unit_fail(const char *file, int line, const char *message)
{
    print_error("%s\n", message);
    _fail(file, line);
    abort();
}

void unit_check_error(const char *file, int line, struct error *error, const char *text)
{
    if (!error)
        unit_fail(file, line, "an error was expected");
    if (!strstr(error->message, text))
        unit_fail(file, line, error->message);
    error_destroy(error);
}

uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    *seed += 0x9e3779b97f4a7c15ULL;
    return hash_pair(*seed, 1) % bound;
}
