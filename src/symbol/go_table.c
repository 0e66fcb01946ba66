#include "symbol/go_table.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
    HEADER_WORDS = 8,
    /* Positions in runtime.moduledata, in words. Go 1.20 put two more before `gofunc`. */
    MODULE_TEXT = 22,
    MODULE_GOFUNC_1_18 = 38,
    MODULE_GOFUNC_1_20 = 40,
    PCDATA_INLINE_INDEX = 2,
    FUNCDATA_INLINE_TREE = 3,
    FUNCTION_BYTES_MAX = 160,
    VALUE_TABLE_MAX = 1 << 20,
};

struct go_table {
    const struct object *object;
    bool modern; /* Go 1.20 or later */
    uint8_t quantum;
    uint64_t text, function_data; /* ELF addresses; the second is 0 if unknown */
    /* File offsets of its parts. */
    uint64_t names, units, files, values, functions;
    uint32_t count;
    uint32_t (*index)[2]; /* count + 1 times: the start, from `text`, and the record's position */
    struct buffer window;
};

struct function {
    uint32_t start, size, name, files, lines, unit;
    uint32_t inline_indexes;
    uint64_t inline_tree; /* a file offset, or 0 */
};

/* Up to SIZE bytes of the file, good until the next call. */
static struct cursor read_window(struct go_table *table, uint64_t offset, size_t size)
{
    size = MIN(size, table->object->size - MIN(offset, table->object->size));
    buffer_clear(&table->window);
    if (!buffer_reserve(&table->window, size) ||
        !object_copy(table->object, offset, table->window.data, size))
        size = 0;
    return cursor_over(table->window.data, size);
}

static bool is_header(struct cursor header, const struct object *object)
{
    uint32_t magic = cursor_u32(&header);
    uint16_t padding = cursor_u16(&header);
    uint8_t quantum = cursor_u8(&header);
    return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && !padding && quantum && quantum <= 4 &&
           cursor_u8(&header) == (object->wide ? 8 : 4);
}

/* The table's ELF address. An external linker merges its section into another in a PIE. */
static uint64_t find_header(const struct object *object)
{
    const struct elf_section *section = elf_find_section(object, ".gopclntab");
    if (section || (section = elf_find_section(object, ".data.rel.ro.gopclntab")))
        return section->address;
    if (!elf_find_section(object, ".go.buildinfo"))
        return 0;
    size_t size;
    section = elf_find_section(object, ".data.rel.ro");
    cleanup_free uint8_t *bytes = elf_section_read_new(object, section, &size);
    for (size_t position = 0; position + 8 <= size; position += 8)
        if (is_header(cursor_over(bytes + position, 8), object))
            return section->address + position;
    return 0;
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
static void read_module_data(struct go_table *table, uint64_t header, uint64_t names)
{
    const struct object *object = table->object;
    const struct elf_section *section = elf_find_section(object, ".go.module");
    section = section ? section : elf_find_section(object, ".noptrdata");
    size_t size, word = object->wide ? 8 : 4;
    cleanup_free uint8_t *bytes = elf_section_read_new(object, section, &size);
    if (bytes && object->type == ET_DYN)
        apply_relocations(object, section->address, bytes, size);
    for (size_t position = 0; position < size; position += word) {
        struct cursor data = cursor_over(bytes + position, size - position);
        if (elf_word(object, &data) != header || elf_word(object, &data) != names)
            continue;
        cursor_seek(&data, MODULE_TEXT * word);
        table->text = elf_word(object, &data);
        cursor_seek(&data, (table->modern ? MODULE_GOFUNC_1_20 : MODULE_GOFUNC_1_18) * word);
        table->function_data = elf_word(object, &data);
        return;
    }
}

static bool read_header(struct go_table *table, uint64_t address)
{
    const struct object *object = table->object;
    uint64_t offset, left;
    if (!elf_address_to_offset(object, address, &offset, &left))
        return false;
    struct cursor header = read_window(table, offset, 8 + HEADER_WORDS * 8);
    if (!is_header(header, object))
        return false;
    table->modern = cursor_u32(&header) == MAGIC_1_20;
    cursor_skip(&header, 2);
    table->quantum = cursor_u8(&header);
    cursor_skip(&header, 1);
    table->count = (uint32_t)elf_word(object, &header);
    elf_word(object, &header);
    table->text = elf_word(object, &header);
    uint64_t *parts[] = {&table->names, &table->units, &table->files, &table->values,
                         &table->functions};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        *parts[i] = offset + elf_word(object, &header);
    read_module_data(table, address, address + (table->names - offset));
    table->index = (void *)object_copy_new(object, table->functions,
                                           (table->count + UINT64_C(1)) * sizeof(*table->index));
    return !header.failed && table->text && table->count && table->index;
}

struct go_table *go_table_create(const struct object *object)
{
    uint64_t address = object->big_endian ? 0 : find_header(object);
    struct go_table *table = address ? calloc(1, sizeof(*table)) : NULL;
    if (!table)
        return NULL;
    table->object = object;
    if (!read_header(table, address))
        go_table_destroy(TAKE(table));
    return table;
}

void go_table_destroy(struct go_table *table)
{
    if (!table)
        return;
    free(table->index);
    buffer_deinit(&table->window);
    free(table);
}

static bool read_function(struct go_table *table, uint64_t address, struct function *function)
{
    uint64_t wanted = address - table->text;
    uint32_t low = 0, high = table->count;
    if (wanted < table->index[0][0] || wanted >= table->index[high][0])
        return false;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(table->index[middle][0] <= wanted ? &low : &high) = middle;
    }
    struct cursor record =
        read_window(table, table->functions + table->index[low][1], FUNCTION_BYTES_MAX);
    *function = (struct function){.start = cursor_u32(&record)};
    function->size = table->index[high][0] - function->start;
    function->name = cursor_u32(&record);
    cursor_skip(&record, 3 * 4); /* the arguments' size, deferreturn, the stack pointer's table */
    function->files = cursor_u32(&record);
    function->lines = cursor_u32(&record);
    uint64_t value_tables = cursor_u32(&record);
    function->unit = cursor_u32(&record);
    cursor_skip(&record, table->modern ? 4 + 3 : 3); /* the first line, and flags */
    uint8_t data_count = cursor_u8(&record);
    if (record.failed || function->start != table->index[low][0])
        return false;
    if (value_tables > PCDATA_INLINE_INDEX && data_count > FUNCDATA_INLINE_TREE) {
        size_t arrays = record.position;
        cursor_seek(&record, arrays + PCDATA_INLINE_INDEX * 4);
        function->inline_indexes = cursor_u32(&record);
        cursor_seek(&record, arrays + (value_tables + FUNCDATA_INLINE_TREE) * 4);
        uint32_t tree = cursor_u32(&record);
        uint64_t left;
        if (!record.failed && tree != UINT32_MAX && table->function_data)
            elf_address_to_offset(table->object, table->function_data + tree,
                                  &function->inline_tree, &left);
    }
    return true;
}

/* What a table of (change of value, advance of address) pairs holds at DISTANCE; or -1. */
static int32_t value_at(struct go_table *table, uint32_t position, uint64_t distance)
{
    for (size_t size = 256; position && size <= VALUE_TABLE_MAX; size *= 16) {
        struct cursor pairs = read_window(table, table->values + position, size);
        uint32_t value = UINT32_MAX;
        for (uint64_t end = 0;;) {
            bool first = pairs.position == 0;
            uint32_t change = (uint32_t)cursor_uleb(&pairs);
            if (!change && !first && !pairs.failed)
                return -1;
            value += change & 1 ? ~(change >> 1) : change >> 1;
            end += cursor_uleb(&pairs) * table->quantum;
            if (pairs.failed)
                break;
            if (distance < end)
                return (int32_t)value;
        }
    }
    return -1;
}

static size_t add_string(struct go_table *table, uint64_t offset, struct source_frames *found)
{
    size_t position = source_frames_begin_text(found);
    return object_append_string(table->object, offset, &found->text) ? position : 0;
}

static struct source_frame make_frame(struct go_table *table, const struct function *function,
                                      uint32_t name, uint64_t distance, struct source_frames *found)
{
    struct source_frame frame = {.name = add_string(table, table->names + name, found)};
    int32_t line = value_at(table, function->lines, distance);
    int32_t file = value_at(table, function->files, distance);
    if (line < 0 || file < 0)
        return frame;
    struct cursor entry =
        read_window(table, table->units + ((uint64_t)function->unit + (uint32_t)file) * 4, 4);
    uint32_t path = cursor_u32(&entry);
    if (!entry.failed && path != UINT32_MAX) {
        frame.file = add_string(table, table->files + path, found);
        frame.line = (uint32_t)line;
    }
    return frame;
}

/* An entry of the inline tree. It is checked, as only moduledata's layout says where that lies. */
static bool read_inlined_call(struct go_table *table, const struct function *function,
                              uint32_t index, uint32_t *name, uint64_t *call_site)
{
    size_t size = table->modern ? 16 : 20;
    struct cursor entry = read_window(table, function->inline_tree + index * size, size);
    uint32_t head = cursor_u32(&entry);
    cursor_skip(&entry, table->modern ? 0 : 8);
    *name = cursor_u32(&entry);
    *call_site = cursor_u32(&entry);
    if (entry.failed || (table->modern && head > UINT8_MAX) || *call_site >= function->size ||
        *name >= table->units - table->names)
        return false;
    struct cursor before = read_window(table, table->names + *name - 1, 1);
    return *name == 0 || cursor_u8(&before) == 0;
}

bool go_table_find(struct go_table *table, uint64_t address, struct source_frames *found)
{
    struct function function;
    if (!read_function(table, address, &function))
        return false;
    uint64_t distance = address - table->text - function.start;
    struct source_frame inner[INLINE_DEPTH_MAX];
    size_t depth = 0;
    while (function.inline_tree && depth < INLINE_DEPTH_MAX) {
        int32_t index = value_at(table, function.inline_indexes, distance);
        uint32_t name;
        uint64_t call_site;
        if (index < 0 || !read_inlined_call(table, &function, (uint32_t)index, &name, &call_site))
            break;
        inner[depth++] = make_frame(table, &function, name, distance, found);
        distance = call_site;
    }
    struct source_frame outer = make_frame(table, &function, function.name, distance, found);
    if (!outer.name)
        return false;
    source_frames_push(found, outer);
    while (depth--)
        if (inner[depth].name)
            source_frames_push(found, inner[depth]);
    return true;
}
