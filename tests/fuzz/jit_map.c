/* The input is read both as a perf map and as a jitdump. */
#include "symbol/jit_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jit_map map = {0};
    struct jitdump_state state = {0};
    jit_map_add_lines(&map, (const char *)data, size, 1);
    jit_map_add_records(&map, &state, data, size);
    for (size_t i = 0; i < MIN(map.codes.count, 64); i++) {
        bool replacement;
        uint64_t address = map.codes.items[i].start;
        const struct jit_code *code = jit_map_find(&map, address, i, &replacement);
        if (code && (address - code->start >= code->size || !jit_code_name(&map, code)[0]))
            abort();
    }
    jit_map_deinit(&map);
    return 0;
}
