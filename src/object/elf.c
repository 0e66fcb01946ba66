/* ELF headers, of either width and byte order. */
#include "object/elf.h"

enum {
    SECTIONS_MAX = 1 << 18,
    SECTION_NAMES_MAX = 16 << 20,
    NOTES_MAX = 1 << 16,
    NOTE_SEGMENTS_MAX = 64,
    DYNAMIC_MAX = 1 << 16,
    EH_POINTER_RELATIVE_SIGNED_4 = 0x1b,
};

struct header_table {
    uint64_t offset, count, entry_size;
};

static struct elf_segment parse_segment(const struct object *object, struct cursor entry)
{
    struct elf_segment segment = {.type = cursor_u32(&entry)};
    if (object->wide)
        segment.flags = cursor_u32(&entry);
    segment.offset = elf_word(object, &entry);
    segment.address = elf_word(object, &entry);
    elf_word(object, &entry);
    segment.file_size = elf_word(object, &entry);
    segment.memory_size = elf_word(object, &entry);
    if (!object->wide)
        segment.flags = cursor_u32(&entry);
    segment.alignment = elf_word(object, &entry);
    return segment;
}

static struct error *read_segments(struct object *object, struct header_table table)
{
    if (!table.count)
        return NULL;
    size_t size = table.count * table.entry_size;
    bool sound = table.entry_size == (object->wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
    cleanup_free uint8_t *bytes = sound ? object_copy_new(object, table.offset, size) : NULL;
    if (!bytes)
        return error_create(ERROR_INPUT, "%s has damaged program headers", object->path);
    struct cursor cursor = elf_cursor(object, bytes, size);
    while (cursor_left(&cursor))
        TRY_ALLOC(vector_push(&object->segments,
                              parse_segment(object, cursor_slice(&cursor, table.entry_size))));
    return NULL;
}

static struct elf_section parse_section(const struct object *object, struct cursor entry,
                                        uint32_t *name)
{
    *name = cursor_u32(&entry);
    struct elf_section section = {.name = "", .type = cursor_u32(&entry)};
    section.flags = elf_word(object, &entry);
    section.address = elf_word(object, &entry);
    section.offset = elf_word(object, &entry);
    section.size = elf_word(object, &entry);
    section.link = cursor_u32(&entry);
    cursor_u32(&entry);
    elf_word(object, &entry);
    section.entry_size = elf_word(object, &entry);
    return section;
}

static bool read_section_header(const struct object *object, struct header_table table,
                                uint64_t index, struct elf_section *section)
{
    uint8_t bytes[sizeof(Elf64_Shdr)];
    uint32_t name;
    if (!object_copy(object, table.offset + index * table.entry_size, bytes, table.entry_size))
        return false;
    *section = parse_section(object, elf_cursor(object, bytes, table.entry_size), &name);
    return true;
}

/* A program runs without its section headers, so damaged ones count as none. */
static struct error *read_sections(struct object *object, struct header_table table,
                                   uint64_t names_index)
{
    struct elf_section first, names;
    if (!table.offset ||
        table.entry_size != (object->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)) ||
        !read_section_header(object, table, 0, &first))
        return NULL;
    table.count = table.count ? table.count : first.size;
    names_index = names_index == SHN_XINDEX ? first.link : names_index;
    if (table.count > SECTIONS_MAX || names_index >= table.count ||
        !read_section_header(object, table, names_index, &names) || names.size > SECTION_NAMES_MAX)
        return NULL;
    size_t size = table.count * table.entry_size;
    cleanup_free uint8_t *bytes = object_copy_new(object, table.offset, size);
    object->section_names = (char *)object_copy_new(object, names.offset, names.size);
    if (!bytes || !object->section_names)
        return NULL;
    struct cursor cursor = elf_cursor(object, bytes, size);
    TRY_ALLOC(vector_reserve(&object->sections, table.count));
    while (cursor_left(&cursor)) {
        uint32_t name;
        struct elf_section section =
            parse_section(object, cursor_slice(&cursor, table.entry_size), &name);
        if (name < names.size)
            section.name = object->section_names + name;
        TRY_ALLOC(vector_push(&object->sections, section));
    }
    return NULL;
}

struct elf_section *elf_find_section(const struct object *object, const char *name)
{
    for (size_t i = 0; i < object->sections.count; i++) {
        struct elf_section *section = &object->sections.items[i];
        if (section->type != SHT_NOBITS && section->size &&
            (string_equal(section->name, name) ||
             (starts_with(section->name, ".zdebug_") && *name &&
              string_equal(section->name + 2, name + 1))))
            return section;
    }
    return NULL;
}

size_t elf_build_id_in_notes(struct cursor notes, uint8_t id[OBJECT_BUILD_ID_MAX])
{
    while (cursor_left(&notes)) {
        uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = cursor_bytes(&notes, (name_size + 3) & ~UINT64_C(3));
        const uint8_t *value = cursor_bytes(&notes, size);
        if (name && value && type == NT_GNU_BUILD_ID && name_size == 4 &&
            memcmp(name, "GNU", 4) == 0) {
            size = MIN(size, OBJECT_BUILD_ID_MAX);
            memcpy(id, value, size);
            return size;
        }
        cursor_skip(&notes, -size & 3);
    }
    return 0;
}

static void read_notes(struct object *object, uint64_t offset, uint64_t size)
{
    size = MIN(size, NOTES_MAX);
    cleanup_free uint8_t *bytes = object_copy_new(object, offset, size);
    if (bytes)
        object->build_id_size =
            elf_build_id_in_notes(elf_cursor(object, bytes, size), object->build_id);
}

static void read_build_id(struct object *object)
{
    const struct elf_section *section = elf_find_section(object, ".note.gnu.build-id");
    if (section)
        read_notes(object, section->offset, section->size);
    size_t tried = 0;
    vector_for_each (segment, &object->segments)
        if (segment->type == PT_NOTE && !object->build_id_size && tried++ < NOTE_SEGMENTS_MAX)
            read_notes(object, segment->offset, segment->file_size);
}

const struct elf_segment *elf_find_segment(const struct object *object, uint32_t type)
{
    for (size_t i = 0; i < object->segments.count; i++)
        if (object->segments.items[i].type == type)
            return &object->segments.items[i];
    return NULL;
}

bool elf_address_to_offset(const struct object *object, uint64_t address, uint64_t *offset,
                           uint64_t *left)
{
    for (size_t i = 0; i < object->segments.count; i++) {
        const struct elf_segment *segment = &object->segments.items[i];
        if (segment->type == PT_LOAD && address - segment->address < segment->file_size) {
            *offset = segment->offset + (address - segment->address);
            *left = segment->file_size - (address - segment->address);
            return true;
        }
    }
    return false;
}

bool elf_dynamic_value(const struct object *object, uint64_t tag, uint64_t *value)
{
    const struct elf_segment *segment = elf_find_segment(object, PT_DYNAMIC);
    size_t size = segment ? MIN(segment->file_size, DYNAMIC_MAX) : 0;
    cleanup_free uint8_t *bytes = size ? object_copy_new(object, segment->offset, size) : NULL;
    struct cursor cursor = elf_cursor(object, bytes, bytes ? size : 0);
    for (uint64_t found; (found = elf_word(object, &cursor)) != DT_NULL;) {
        *value = elf_word(object, &cursor);
        if (found == tag)
            return !cursor.failed;
    }
    return false;
}

/* libc has an interpreter and a static PIE has none, so that is the last thing to go by. */
static bool is_library(const struct object *object)
{
    uint64_t value;
    if (object->type != ET_DYN)
        return false;
    if (elf_dynamic_value(object, DT_FLAGS_1, &value) && (value & DF_1_PIE))
        return false;
    return elf_dynamic_value(object, DT_SONAME, &value) || !elf_find_segment(object, PT_INTERP);
}

/* Stands in for the section headers that a file lacks. */
static struct error *add_unwind_sections(struct object *object)
{
    const struct elf_segment *index = elf_find_segment(object, PT_GNU_EH_FRAME);
    if (!index || object->sections.count)
        return NULL;
    struct elf_section section = {.name = ".eh_frame_hdr",
                                  .type = SHT_PROGBITS,
                                  .address = index->address,
                                  .offset = index->offset,
                                  .size = index->file_size};
    TRY_ALLOC(vector_push(&object->sections, section));
    uint8_t bytes[8];
    if (!object_copy(object, index->offset, bytes, sizeof(bytes)) ||
        bytes[1] != EH_POINTER_RELATIVE_SIGNED_4)
        return NULL;
    struct cursor pointer = elf_cursor(object, bytes + 4, 4);
    section.name = ".eh_frame";
    section.address = index->address + 4 + (uint64_t)(int32_t)cursor_u32(&pointer);
    if (elf_address_to_offset(object, section.address, &section.offset, &section.size))
        TRY_ALLOC(vector_push(&object->sections, section));
    return NULL;
}

/* The same for the dynamic symbols, which end where the next of the loader's tables starts. */
static struct error *add_symbol_sections(struct object *object)
{
    static const uint64_t neighbours[] = {DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM};
    struct elf_section names = {.name = ".dynstr", .type = SHT_STRTAB};
    struct elf_section symbols = {.name = ".dynsym", .type = SHT_DYNSYM};
    uint64_t left, next;
    if (object->section_names || !elf_dynamic_value(object, DT_STRTAB, &names.address) ||
        !elf_dynamic_value(object, DT_STRSZ, &names.size) ||
        !elf_dynamic_value(object, DT_SYMTAB, &symbols.address) ||
        !elf_address_to_offset(object, names.address, &names.offset, &left) ||
        !elf_address_to_offset(object, symbols.address, &symbols.offset, &symbols.size))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(neighbours); i++)
        if (elf_dynamic_value(object, neighbours[i], &next) && next > symbols.address)
            symbols.size = MIN(symbols.size, next - symbols.address);
    symbols.link = (uint32_t)object->sections.count;
    TRY_ALLOC(vector_push(&object->sections, names) && vector_push(&object->sections, symbols));
    return NULL;
}

/*
 * objcopy's debug files keep the segments' addresses but not their offsets. Linkers put a segment
 * at the first offset, after the one before, that agrees with its address modulo its alignment.
 */
static void restore_segment_offsets(struct object *object)
{
    bool emptied = false;
    vector_for_each (segment, &object->segments)
        emptied |= segment->type == PT_LOAD && (segment->flags & (PF_X | PF_W)) == PF_X &&
                   segment->file_size < segment->memory_size;
    if (!emptied || elf_find_section(object, ".text"))
        return;
    uint64_t end = 0;
    vector_for_each (segment, &object->segments) {
        if (segment->type != PT_LOAD)
            continue;
        segment->offset = end + (segment->address - end) % MAX(segment->alignment, 1);
        segment->file_size = 0;
        end = segment->offset + segment->memory_size;
    }
}

struct error *elf_read_headers(struct object *object)
{
    uint8_t bytes[sizeof(Elf64_Ehdr)];
    if (!object_copy(object, 0, bytes, sizeof(bytes)) || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return error_create(ERROR_INPUT, "%s is not an ELF file", object->path);
    object->wide = bytes[EI_CLASS] == ELFCLASS64;
    object->big_endian = bytes[EI_DATA] == ELFDATA2MSB;
    struct cursor header = elf_cursor(object, bytes, sizeof(bytes));
    cursor_skip(&header, EI_NIDENT);
    object->type = cursor_u16(&header);
    object->machine = cursor_u16(&header);
    cursor_skip(&header, sizeof(Elf64_Word));
    object->entry = elf_word(object, &header);
    struct header_table segments = {.offset = elf_word(object, &header)};
    struct header_table sections = {.offset = elf_word(object, &header)};
    cursor_skip(&header, sizeof(Elf64_Word) + sizeof(Elf64_Half));
    segments.entry_size = cursor_u16(&header);
    segments.count = cursor_u16(&header);
    sections.entry_size = cursor_u16(&header);
    sections.count = cursor_u16(&header);

    TRY(read_segments(object, segments));
    TRY(read_sections(object, sections, cursor_u16(&header)));
    TRY(add_unwind_sections(object));
    TRY(add_symbol_sections(object));
    read_build_id(object);
    object->library = is_library(object);
    restore_segment_offsets(object);
    return NULL;
}
