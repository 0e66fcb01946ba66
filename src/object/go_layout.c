#include "object/go_layout.h"

#include "object/elf.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    HEADER_WORDS = 8,
    /* Positions in runtime.moduledata, in words. Go 1.20 put two more before `gofunc`. */
    MODULE_TEXT = 22,
    MODULE_GOFUNC_1_18 = 38,
    MODULE_GOFUNC_1_20 = 40,
};

static bool is_header(struct cursor header, const struct object *object)
{
    uint32_t magic = cursor_u32(&header);
    uint16_t padding = cursor_u16(&header);
    uint8_t quantum = cursor_u8(&header);
    return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && !padding && quantum && quantum <= 4 &&
           cursor_u8(&header) == (object->wide ? 8 : 4);
}

/* An external linker merges the table's section into another in a PIE. */
static const struct elf_section *find_header(const struct object *object, uint64_t *position)
{
    const struct elf_section *section = elf_find_section(object, ".gopclntab");
    *position = 0;
    if (section || (section = elf_find_section(object, ".data.rel.ro.gopclntab")))
        return section;
    if (!elf_find_section(object, ".go.buildinfo"))
        return NULL;
    size_t size;
    section = elf_find_section(object, ".data.rel.ro");
    cleanup_free uint8_t *bytes = elf_section_read_new(object, section, &size);
    for (; *position + 8 <= size; *position += 8)
        if (is_header(cursor_over(bytes + *position, 8), object))
            return section;
    return NULL;
}

/* Some linkers leave a PIE's pointers zero in the file, for the loader to fill in. */
static void apply_relocations(const struct object *object, uint64_t address, uint8_t *bytes,
                              size_t size)
{
    const struct elf_section *section = elf_find_section(object, ".rela.dyn");
    section = section ? section : elf_find_section(object, ".rela");
    size_t relocations_size;
    cleanup_free uint8_t *relocations = elf_section_read_new(object, section, &relocations_size);
    struct cursor cursor = cursor_over(relocations, object->wide ? relocations_size : 0);
    while (cursor_left(&cursor) >= sizeof(Elf64_Rela)) {
        uint64_t position = cursor_u64(&cursor) - address, info = cursor_u64(&cursor);
        uint64_t value = cursor_u64(&cursor);
        if ((info == R_X86_64_RELATIVE || info == R_AARCH64_RELATIVE) && position < size &&
            size - position >= sizeof(value))
            memcpy(bytes + position, &value, sizeof(value));
    }
}

/* runtime.moduledata starts with pointers to the table and to its names. */
static void read_module_data(const struct object *object, struct go_layout *layout)
{
    const struct elf_section *section = elf_find_section(object, ".go.module");
    section = section ? section : elf_find_section(object, ".noptrdata");
    size_t size, word = object->wide ? 8 : 4;
    cleanup_free uint8_t *bytes = elf_section_read_new(object, section, &size);
    if (bytes && object->type == ET_DYN)
        apply_relocations(object, section->address, bytes, size);
    for (size_t position = 0; position < size; position += word) {
        struct cursor data = cursor_over(bytes + position, size - position);
        if (elf_word(object, &data) != layout->address ||
            elf_word(object, &data) != layout->address + layout->names)
            continue;
        cursor_seek(&data, MODULE_TEXT * word);
        layout->text = elf_word(object, &data);
        cursor_seek(&data, (layout->modern ? MODULE_GOFUNC_1_20 : MODULE_GOFUNC_1_18) * word);
        layout->function_data = elf_word(object, &data);
        return;
    }
}

bool go_layout_read(const struct object *object, struct go_layout *layout)
{
    uint64_t position;
    const struct elf_section *section = object->big_endian ? NULL : find_header(object, &position);
    if (!section)
        return false;
    *layout =
        (struct go_layout){section->name, section->address + position, section->offset + position};
    uint8_t bytes[8 + HEADER_WORDS * 8];
    struct cursor header = cursor_over(bytes, sizeof(bytes));
    if (!object_copy(object, layout->offset, bytes, sizeof(bytes)) || !is_header(header, object))
        return false;
    layout->modern = cursor_u32(&header) == MAGIC_1_20;
    cursor_skip(&header, 2);
    layout->quantum = cursor_u8(&header);
    cursor_skip(&header, 1);
    layout->count = (uint32_t)elf_word(object, &header);
    elf_word(object, &header);                /* the number of files */
    layout->text = elf_word(object, &header); /* 0 since Go 1.26 */
    uint64_t *parts[] = {&layout->names, &layout->units, &layout->files, &layout->values,
                         &layout->functions};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        *parts[i] = elf_word(object, &header);
    read_module_data(object, layout);
    return layout->text && layout->count;
}
