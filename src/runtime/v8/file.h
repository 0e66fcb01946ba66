/* A program or library with V8 in it, and its layout as the constants named v8dbg_… state it. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/layout.h"

/* What leads from an address in compiled code, or in bytecode, to lines and inlined functions. */
struct v8_code_layout {
    /* Instructions follow a header, which is the Code object or, from V8 11, points to it. */
    uint16_t header_type, header_size, code_type;
    uint16_t code_data, code_positions, code_flags, code_size, baseline_kind;
    uint16_t data_literals, data_id, data_shared, data_inlinings; /* indexes in optimised code's */
    uint16_t bytecode_type, bytecode_start, bytecode_positions;
    uint16_t bytes_type, trusted_bytes_type, wrapper_type, interpreter_data_type;
};

struct v8_file {
    struct runtime_file common;
    struct object *object;
    struct v8_layout layout;
    struct v8_code_layout code;
    unsigned machine; /* EM_… */
    bool is_stripped;
    /* Of each instruction of bytecode, for operands of 1, 2 and 4 bytes. The count may be 0. */
    uint8_t bytecode_sizes[3 * 256];
    size_t bytecode_count;
};

must_check struct error *v8_recognize(struct object *object, struct unwind_table *table,
                                      struct runtime_file **result);
