#include "symbol/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct kallsyms table = {0};
    error_destroy(kallsyms_parse(&table, (const char *)data, size));
    const uint64_t addresses[] = {0, table.text + 1, table.text_end, UINT64_MAX};
    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
        const char *name = kallsyms_find(&table, addresses[i]);
        if (name && !name[0])
            abort();
    }
    kallsyms_deinit(&table);
    return 0;
}
