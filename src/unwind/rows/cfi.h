/* Call frame information: the entries of .eh_frame or .debug_frame, found by address. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"
#include "object/object.h"

/* The addresses from `start` up to, but not including, `end`. */
struct address_range {
    uint64_t start, end;
};

struct cfi_index_entry {
    uint64_t start, position;
};

struct cfi {
    struct object_section section;
    bool is_eh_frame;
    /* The sorted table of .eh_frame_hdr, if there is one; else `index`, made by a scan. */
    struct cursor sorted;
    uint64_t sorted_base;
    VECTOR(struct cfi_index_entry) index;
};

/* One function's entry, with what its common entry adds. */
struct cfi_function {
    struct address_range range;
    struct cursor initial_instructions, instructions;
    uint64_t code_alignment, return_register;
    int64_t data_alignment;
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

/* HEADER is .eh_frame_hdr, or NULL. The sections must outlive CFI. False when memory runs out. */
must_check bool cfi_init(struct cfi *cfi, const struct object_section *section, bool is_eh_frame,
                         const struct object_section *header);
void cfi_deinit(struct cfi *cfi);

/* The function that holds ADDRESS. If none does, narrows GAP to the space between its neighbours.
 */
bool cfi_find(const struct cfi *cfi, uint64_t address, struct cfi_function *function,
              struct address_range *gap);

/* Reads an address in one of the DW_EH_PE encodings. The cursor's origin is its ELF address. */
uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding);
