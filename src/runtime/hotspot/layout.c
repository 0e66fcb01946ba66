#include "runtime/hotspot/layout.h"

enum { MOST_ENTRIES = 8192, LONGEST_NAME = 48, LARGEST_OFFSET = 1024 };

#define AT(member) offsetof(struct hotspot_layout, member)

static const struct wanted {
    const char *type, *field; /* without a field, the type's size */
    size_t member;
    unsigned first, last; /* the releases that have it; 0 for no bound */
} wanted[] = {
    {"CodeCache", "_heaps", AT(code_heaps)},
    {"AbstractInterpreter", "_code", AT(interpreter_queue)},
    {"StubRoutines", "_call_stub_return_address", AT(call_stub_return)},
    {"Universe", "_collectedHeap", AT(java_heap)},
    {"CollectedHeap", "_total_collections", AT(collections)},
    {"GenericGrowableArray", "_len", AT(array_length), .last = 11},
    {"GrowableArrayBase", "_len", AT(array_length), .first = 17},
    {"GrowableArray<int>", "_data", AT(array_items)},
    {"CodeHeap", "_memory", AT(heap_memory)},
    {"CodeHeap", "_segmap", AT(heap_segment_map)},
    {"CodeHeap", "_log2_segment_size", AT(heap_segment_shift)},
    {"VirtualSpace", "_low_boundary", AT(space_start)},
    {"VirtualSpace", "_high_boundary", AT(space_end)},
    {"HeapBlock::Header", "_used", AT(block_is_used)},
    {"CodeBlob", "_name", AT(blob_name)},
    {"CodeBlob", "_size", AT(blob_size)},
    {"CodeBlob", "_frame_size", AT(blob_frame_words)},
    {"CodeBlob", "_frame_complete_offset", AT(blob_frame_complete)},
    {"CodeBlob", "_data_offset", AT(blob_data)},
    {"CodeBlob", "_code_begin", AT(blob_code), .last = 21},
    {"CodeBlob", "_code_offset", AT(blob_code), .first = 25},
    {"CodeBlob", "_mutable_data", AT(blob_mutable_data), .first = 25},
    {"CodeBlob", "_mutable_data_size", AT(blob_mutable_size), .first = 25},
    {"CodeBlob", "_relocation_size", AT(blob_relocation_size), .first = 25},
    {"CompiledMethod", "_method", AT(compiled_method), .last = 21},
    {"CompiledMethod", "_deopt_handler_begin", AT(compiled_deopt), .last = 21},
    {"CompiledMethod", "_deopt_mh_handler_begin", AT(compiled_deopt_mh), .last = 21},
    {"CompiledMethod", "_scopes_data_begin", AT(compiled_scopes), .last = 21},
    {"nmethod", "_compile_id", AT(compiled_id)},
    {"nmethod", "_stub_offset", AT(compiled_stubs)},
    {"nmethod", "_orig_pc_offset", AT(compiled_original_pc)},
    {"nmethod", "_scopes_pcs_offset", AT(compiled_pcs)},
    {"nmethod", "_metadata_offset", AT(compiled_metadata), .last = 21},
    {"nmethod", "_dependencies_offset", AT(compiled_after_pcs), .last = 21},
    {"nmethod", "_method", AT(compiled_method), .first = 25},
    {"nmethod", "_deopt_handler_offset", AT(compiled_deopt), .first = 25},
    {"nmethod", "_deopt_mh_handler_offset", AT(compiled_deopt_mh), .first = 25},
    {"nmethod", "_scopes_data_offset", AT(compiled_scopes), .first = 25},
    {"nmethod", "_immutable_data", AT(compiled_immutable_data), .first = 25},
    {"nmethod", "_immutable_data_size", AT(compiled_immutable_size), .first = 25},
    {"PcDesc", "_pc_offset", AT(pc_offset)},
    {"PcDesc", "_scope_decode_offset", AT(pc_scope)},
    {"StubQueue", "_stub_buffer", AT(queue_buffer)},
    {"StubQueue", "_queue_end", AT(queue_end)},
    {"InterpreterCodelet", "_size", AT(codelet_size)},
    {"InterpreterCodelet", "_description", AT(codelet_description)},
    {"Method", "_constMethod", AT(method_constant)},
    {"ConstMethod", "_constants", AT(constant_pool)},
    {"ConstMethod", "_constMethod_size", AT(constant_words)},
    {"ConstMethod", "_flags", AT(constant_flags), .last = 17},
    {"ConstMethod", "_flags._flags", AT(constant_flags), .first = 21},
    {"ConstMethod", "_code_size", AT(constant_code_size)},
    {"ConstMethod", "_name_index", AT(constant_name)},
    {"ConstantPool", "_pool_holder", AT(pool_class)},
    {"ConstantPool", "_length", AT(pool_length)},
    {"ConstantPool", "_source_file_name_index", AT(pool_source), .first = 17},
    {"InstanceKlass", "_source_file_name_index", AT(class_source), .last = 11},
    {"Klass", "_name", AT(class_name)},
    {"Symbol", "_length", AT(symbol_length)},
    {"Symbol", "_body", AT(symbol_body)},
    {"HeapBlock", NULL, AT(sizeof_block)},
    {"nmethod", NULL, AT(sizeof_compiled)},
    {"PcDesc", NULL, AT(sizeof_pc)},
    {"ConstMethod", NULL, AT(sizeof_constant)},
    {"ConstantPool", NULL, AT(sizeof_pool)},
};

struct reading {
    const struct hotspot_file *file;
    uint64_t bias;
    struct memory *memory;
    struct hotspot_layout *layout;
    bool found[ARRAY_SIZE(wanted)];
};

void read_c_string(struct memory *memory, uint64_t address, char *text, size_t size)
{
    size_t in_block = MIN(size, MEMORY_BLOCK_SIZE - address % MEMORY_BLOCK_SIZE);
    memory_read(memory, address, text, in_block);
    if (!memchr(text, '\0', in_block))
        memory_read(memory, address, text, size);
    text[size - 1] = '\0';
}

static bool is_in_release(const struct wanted *row, unsigned release)
{
    return release >= row->first && (!row->last || release <= row->last);
}

/* TABLE holds the values of the variables that describe it. */
static void take_entry(struct reading *reading, const struct hotspot_table *table, uint64_t entry,
                       const char *type, bool is_field)
{
    struct memory *memory = reading->memory;
    char field[LONGEST_NAME] = "";
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        const struct wanted *row = &wanted[i];
        if (is_field != (row->field != NULL) || row->type[0] != type[0] ||
            !string_equal(row->type, type) || !is_in_release(row, reading->file->release))
            continue;
        if (is_field && !field[0])
            read_c_string(memory, read_word(memory, entry + table->field_name), field,
                          sizeof(field));
        if (is_field && !string_equal(row->field, field))
            continue;
        bool is_static = is_field && read_unsigned(memory, entry + table->is_static, 4);
        uint64_t value = read_word(memory, entry + (is_static ? table->address : table->value));
        memcpy((char *)reading->layout + row->member, &value, sizeof(value));
        reading->found[i] = row->member <= AT(java_heap) ? is_static : value < LARGEST_OFFSET;
    }
}

static void read_table(struct reading *reading, const struct hotspot_table *variables)
{
    struct memory *memory = reading->memory;
    uint64_t words[sizeof(*variables) / sizeof(uint64_t)], last_name = 0;
    struct hotspot_table table;
    char type[LONGEST_NAME];
    memcpy(words, variables, sizeof(words));
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        words[i] = words[i] ? read_word(memory, words[i] + reading->bias) : 0;
    memcpy(&table, words, sizeof(table));
    for (size_t i = 0; table.stride && i < MOST_ENTRIES; i++) {
        uint64_t entry = table.entries + i * table.stride;
        uint64_t name = read_word(memory, entry + table.type_name);
        if (!name)
            break;
        if (name != last_name)
            read_c_string(memory, last_name = name, type, sizeof(type));
        take_entry(reading, &table, entry, type, variables->field_name != 0);
    }
}

bool hotspot_read_layout(const struct hotspot_file *file, uint64_t bias, struct memory *memory,
                         struct hotspot_layout *layout)
{
    struct reading reading = {file, bias, memory, layout};
    *layout = (struct hotspot_layout){0};
    read_table(&reading, &file->fields);
    read_table(&reading, &file->types);
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        if (!reading.found[i] && is_in_release(&wanted[i], file->release))
            return false;
    return layout->sizeof_pc >= MAX(layout->pc_offset, layout->pc_scope) + sizeof(int32_t);
}
