/* The input is machine code with no symbols or tables, after a byte that chooses the processor. */
#include "annotate/text/disassembler.h"
#include "fuzz.h"
#include "unwind/derive/bare_code.h"
#include "unwind/table.h"

#include <elf.h>

enum { TEXT = 0x10000, PLACES = 200 };

static void check_row(const struct unwind_row *row)
{
    PROMISE(!row || (row->flags & ROW_INFERRED && row->rule_count <= REGISTER_COUNT));
    for (size_t i = 0; row && i < row->rule_count; i++)
        PROMISE(row->rules[i].target < REGISTER_COUNT &&
                (row->rules[i].kind != RULE_AT_EXPRESSION || row->expressions));
}

static void check_text(uint16_t machine, const uint8_t *code, size_t size)
{
    cleanup(disassembler_destroy_pointer) struct disassembler *disassembler = NULL;
    cleanup_buffer struct buffer text = {0};
    PROMISE(succeeded(disassembler_create(machine, &disassembler)));
    struct instruction instruction;
    for (size_t at = 0; at < size; at += instruction.length) {
        buffer_clear(&text);
        disassemble(disassembler, code + at, size - at, TEXT + at, &instruction, &text);
        PROMISE(text.length && instruction.length && instruction.length <= size - at);
    }
}

void fuzz_machine_code(const uint8_t *data, size_t size)
{
    if (size < 2)
        return;
    uint16_t machine = data[0] & 1 ? EM_AARCH64 : EM_X86_64;
    check_text(machine, data + 1, size - 1);
    cleanup(object_destroy_pointer) struct object *object =
        wrap_in_elf(machine, TEXT, data + 1, size - 1);
    cleanup(unwind_table_destroy_pointer) struct unwind_table *table = NULL;
    PROMISE(succeeded(unwind_table_create(object, &table)));
    struct bare_code *bare = unwind_table_bare_code(table);
    PROMISE(bare);
    uint64_t steps = 1 << 16, entry;
    struct return_search generated = {architecture_find(machine), unwind_table_reader(table),
                                      .passes_calls = true, .steps_left = &steps};
    for (uint64_t offset = 0; offset < size; offset += size / PLACES + 1) {
        uint64_t address = TEXT + offset - offset % generated.reader->set->alignment;
        struct instruction instruction;
        struct derived_row derived;
        if (code_decode(generated.reader, address, &instruction))
            PROMISE(instruction.length && address + instruction.length < TEXT + size);
        check_row(bare_code_row(bare, address, &entry));
        check_row(bare_code_leaf_row(bare, address));
        PROMISE(!entry || bare_code_reach(bare, address, entry) == REACH_SURELY);
        bare_code_reach(bare, address, 0);
        row_by_return_path(&generated, address, &derived);
    }
}
