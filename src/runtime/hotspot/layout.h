/*
 * Where HotSpot keeps what wick reads. It lists its structs' fields and sizes by name, for its own
 * debugger, in the tables gHotSpotVMStructs and gHotSpotVMTypes. They are filled in as the library
 * is loaded, so they are read from the process.
 */
#pragma once

#include "runtime/hotspot/file.h"

/* Offsets of fields, but where a comment says otherwise. What a release lacks is 0. */
struct hotspot_layout {
    /* The addresses of static variables. */
    uint64_t code_heaps, interpreter_queue, call_stub_return, java_heap;

    uint64_t collections; /* in the Java heap: how many have begun */
    uint64_t array_length, array_items;
    uint64_t heap_memory, heap_segment_map, heap_segment_shift, space_start, space_end;
    uint64_t block_is_used;
    uint64_t blob_name, blob_size, blob_frame_words, blob_frame_complete, blob_code, blob_data;
    uint64_t blob_mutable_data, blob_mutable_size, blob_relocation_size;
    uint64_t compiled_method, compiled_id, compiled_original_pc, compiled_deopt, compiled_deopt_mh;
    uint64_t compiled_metadata, compiled_scopes, compiled_pcs, compiled_after_pcs, compiled_stubs;
    uint64_t compiled_immutable_data, compiled_immutable_size;
    uint64_t pc_offset, pc_scope;
    uint64_t queue_buffer, queue_end, codelet_size, codelet_description;
    uint64_t method_constant, constant_pool, constant_words, constant_flags, constant_code_size,
        constant_name;
    uint64_t pool_class, pool_length, pool_source, class_name, class_source;
    uint64_t symbol_length, symbol_body;

    /* The sizes of structs. */
    uint64_t sizeof_block, sizeof_compiled, sizeof_pc, sizeof_constant, sizeof_pool;
};

/* False unless the tables have all that the file's release needs. BIAS is the file's. */
bool hotspot_read_layout(const struct hotspot_file *file, uint64_t bias, struct memory *memory,
                         struct hotspot_layout *layout);

/* 0 where nothing can be read. SIZE is at most 8. */
static inline uint64_t read_unsigned(struct memory *memory, uint64_t address, size_t size)
{
    uint64_t value = 0;
    memory_read(memory, address, &value, size);
    return value;
}

static inline uint64_t read_word(struct memory *memory, uint64_t address)
{
    return read_unsigned(memory, address, sizeof(uint64_t));
}

/* A C string, cut to fit; empty where nothing can be read. */
void read_c_string(struct memory *memory, uint64_t address, char *text, size_t size);
