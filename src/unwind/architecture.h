/*
 * What differs between processors. All are always compiled in, since a recording may come from
 * another machine. The functions that take a reader look at machine code, by ELF address.
 */
#pragma once

#include "unwind/code_reader.h"
#include "unwind/state.h"

struct architecture {
    unsigned machine; /* EM_… */
    unsigned register_count, stack_pointer, frame_pointer, return_register;
    /* A call puts the return address in a register, and a frame record lies anywhere in its frame.
     */
    bool has_link_register;
    uint64_t address_mask; /* what is left of a return address without its authentication code */
    /* Other widths of address that a kernel may be built for, with longer codes. Ends with 0. */
    uint8_t fewer_address_bits[4];

    /* What a linker's stub has pushed for the loader, if the jump at ADDRESS goes there; else 0. */
    int32_t (*pushed_for_resolver)(struct code_reader *reader, uint64_t address);
    /* Whether a call ends at ADDRESS. *TARGET becomes what it calls, or 0 if that is indirect. */
    bool (*follows_call)(struct code_reader *reader, uint64_t address, uint64_t *target);
    /* The last place in CODE where an instruction sets up the frame pointer, or NULL. */
    const uint8_t *(*last_prologue)(const uint8_t *code, size_t size, uint64_t address);
    /* Whether ADDRESS is in, or is the byte before, the code that signal handlers return to. */
    bool (*is_trampoline)(struct code_reader *reader, uint64_t address);
    /* Whether ADDRESS starts the code that makecontext has a fibre's first function return to. */
    bool (*is_fibre_root)(struct code_reader *reader, uint64_t address);
    /* Whether a toolchain is known to get ROW wrong here; if so, fills MENDED. May be NULL. */
    bool (*mend_row)(struct code_reader *reader, uint64_t address, const struct unwind_row *row,
                     struct unwind_row *mended);
    /* The row that reads the kernel's signal frame. */
    struct unwind_row (*trampoline_row)(void);
    /* Whether a thread, stopped at ADDRESS, has just been cloned onto a stack of its own. */
    bool (*is_new_thread)(struct code_reader *reader, uint64_t address, bool has_row,
                          const struct register_set *registers);
    /* Whether a thread in the kernel may be in exec or exit, which take its stack away. */
    bool (*may_be_leaving)(const struct register_set *registers);
};

extern const struct architecture architecture_x86_64, architecture_aarch64;

/* NULL for a machine whose stacks can't be unwound. */
const struct architecture *architecture_find(unsigned machine);
