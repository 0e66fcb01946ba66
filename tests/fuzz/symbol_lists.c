/* The input is read as a perf map, as a jitdump and as kallsyms. */
#include "fuzz.h"
#include "symbol/jit/jitdump.h"
#include "symbol/kernel/kallsyms.h"
#include "unwind/rows/jit_rows.h"

static void read_jit_map(const uint8_t *data, size_t size)
{
    struct jit_map map = {0};
    struct jitdump_state state = {0};
    jit_map_add_lines(&map, (const char *)data, size, (struct jit_time){1, 0, 2});
    jitdump_read(&state, &(struct jit_clock){.mapped_time = size % 2}, data, size, &map);
    for (size_t i = 0; i < MIN(map.codes.count, 64); i++) {
        uint64_t address = map.codes.items[i].start;
        const struct jit_code *code = jit_map_find(&map, address, i).code;
        if (code && (address - code->start >= code->size || !jit_code_name(&map, code)[0]))
            abort();
        if (code && code->unwinding.size) {
            const uint8_t *bytes = (const uint8_t *)map.unwinding.data + code->unwinding.position;
            struct jit_frame_data frames = {bytes, code->unwinding.size, code->start, code->size};
            jit_row(&architecture_x86_64, &frames, address, &(struct unwind_row){0});
        }
    }
    jit_map_deinit(&map);
}

static void read_kallsyms(const uint8_t *data, size_t size)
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
}

void fuzz_symbol_lists(const uint8_t *data, size_t size)
{
    read_jit_map(data, size);
    read_kallsyms(data, size);
}
