/* An ELF file: its headers, symbols, PLT, MiniDebugInfo, Go table, DWARF and machine code. */
#include "capture/probe/exits.h"
#include "fuzz.h"
#include "symbol/code_file.h"
#include "symbol/dwarf/dwarf_reader.h"

enum { SECTIONS = 32, ADDRESSES_PER_SECTION = 8 };

void fuzz_elf_names(const uint8_t *data, size_t size)
{
    cleanup(code_file_deinit) struct code_file file = {0};
    error_destroy(object_from_memory(data, size, "input", &file.object));
    if (!file.object)
        return;
    error_destroy(code_file_load(&file));
    struct dwarf_reader *reader = dwarf_reader_create(file.object, NULL, NULL);
    cleanup(source_frames_deinit) struct source_frames found = {0};
    for (size_t i = 0; i < MIN(file.object->sections.count, SECTIONS); i++) {
        const struct elf_section *section = &file.object->sections.items[i];
        for (uint64_t step = 0; step < ADDRESSES_PER_SECTION; step++) {
            uint64_t address = section->address + section->size / ADDRESSES_PER_SECTION * step;
            source_frames_clear(&found);
            code_file_append_name(&file, address, &found.text);
            if (file.go)
                go_table_find(file.go, address, &found);
            if (reader)
                dwarf_reader_find(reader, address, &found);
        }
        cleanup_vector function_exits exits = {0};
        if (section->flags & SHF_EXECINSTR)
            succeeded(
                find_exits(&(struct binary){.object = file.object}, section->address, &exits));
    }
    dwarf_reader_destroy(reader);
}
