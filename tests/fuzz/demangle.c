#include "symbol/demangle.h"
#include "fuzz.h"

void fuzz_demangle(const uint8_t *data, size_t size)
{
    cleanup_buffer struct buffer name = {0};
    demangle_append(&name, (const char *)data, size);
}
