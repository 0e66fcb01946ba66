#include "symbol/go_table.h"

#include "base/search/sorted.h"
#include "object/go_layout.h"

enum {
    PCDATA_INLINE_INDEX = 2,
    FUNCDATA_INLINE_TREE = 3,
    FUNCTION_BYTES_MAX = 160,
    VALUE_TABLE_MAX = 1 << 20,
};

struct go_table {
    const struct object *object;
    struct go_layout layout;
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

static bool read_index(struct go_table *table)
{
    const struct go_layout *layout = &table->layout;
    table->index = (void *)object_copy_new(table->object, layout->offset + layout->functions,
                                           (layout->count + UINT64_C(1)) * sizeof(*table->index));
    return table->index != NULL;
}

struct go_table *go_table_create(const struct object *object)
{
    struct go_layout layout;
    struct go_table *table = go_layout_read(object, &layout) ? calloc(1, sizeof(*table)) : NULL;
    if (!table)
        return NULL;
    *table = (struct go_table){object, layout};
    if (!read_index(table))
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
    uint64_t wanted = address - table->layout.text;
    uint32_t count = table->layout.count;
    if (wanted < table->index[0][0] || wanted >= table->index[count][0])
        return false;
    size_t low = count_leading(count - 1, i, table->index[i + 1][0] <= wanted);
    struct cursor record =
        read_window(table, table->layout.offset + table->layout.functions + table->index[low][1],
                    FUNCTION_BYTES_MAX);
    *function = (struct function){.start = cursor_u32(&record)};
    function->size = table->index[low + 1][0] - function->start;
    function->name = cursor_u32(&record);
    cursor_skip(&record, 3 * 4); /* the arguments' size, deferreturn, the stack pointer's table */
    function->files = cursor_u32(&record);
    function->lines = cursor_u32(&record);
    uint64_t value_tables = cursor_u32(&record);
    function->unit = cursor_u32(&record);
    cursor_skip(&record, table->layout.modern ? 4 + 3 : 3); /* the first line, and flags */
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
        if (!record.failed && tree != UINT32_MAX && table->layout.function_data)
            elf_address_to_offset(table->object, table->layout.function_data + tree,
                                  &function->inline_tree, &left);
    }
    return true;
}

/* What a table of (change of value, advance of address) pairs holds at DISTANCE; or -1. */
static int32_t value_at(struct go_table *table, uint32_t position, uint64_t distance)
{
    for (size_t size = 256; position && size <= VALUE_TABLE_MAX; size *= 16) {
        struct cursor pairs =
            read_window(table, table->layout.offset + table->layout.values + position, size);
        uint32_t value = UINT32_MAX;
        for (uint64_t end = 0;;) {
            bool first = pairs.position == 0;
            uint32_t change = (uint32_t)cursor_uleb(&pairs);
            if (!change && !first && !pairs.failed)
                return -1;
            value += change & 1 ? ~(change >> 1) : change >> 1;
            end += cursor_uleb(&pairs) * table->layout.quantum;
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
    struct source_frame frame = {
        .name = add_string(table, table->layout.offset + table->layout.names + name, found)};
    int32_t line = value_at(table, function->lines, distance);
    int32_t file = value_at(table, function->files, distance);
    if (line < 0 || file < 0)
        return frame;
    struct cursor entry = read_window(table,
                                      table->layout.offset + table->layout.units +
                                          ((uint64_t)function->unit + (uint32_t)file) * 4,
                                      4);
    uint32_t path = cursor_u32(&entry);
    if (!entry.failed && path != UINT32_MAX) {
        frame.file = add_string(table, table->layout.offset + table->layout.files + path, found);
        frame.line = (uint32_t)line;
    }
    return frame;
}

/* An entry of the inline tree. It is checked, as only moduledata's layout says where that lies. */
static bool read_inlined_call(struct go_table *table, const struct function *function,
                              uint32_t index, uint32_t *name, uint64_t *call_site)
{
    size_t size = table->layout.modern ? 16 : 20;
    struct cursor entry = read_window(table, function->inline_tree + index * size, size);
    uint32_t head = cursor_u32(&entry);
    cursor_skip(&entry, table->layout.modern ? 0 : 8);
    *name = cursor_u32(&entry);
    *call_site = cursor_u32(&entry);
    if (entry.failed || (table->layout.modern && head > UINT8_MAX) ||
        *call_site >= function->size || *name >= table->layout.units - table->layout.names)
        return false;
    struct cursor before =
        read_window(table, table->layout.offset + table->layout.names + *name - 1, 1);
    return *name == 0 || cursor_u8(&before) == 0;
}

bool go_table_find(struct go_table *table, uint64_t address, struct source_frames *found)
{
    struct function function;
    if (!read_function(table, address, &function))
        return false;
    uint64_t distance = address - table->layout.text - function.start;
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
