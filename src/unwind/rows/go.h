/*
 * Rows from the function table of Go 1.18 and later. Stripping leaves that table in place, and
 * unlike .debug_frame it says which functions begin a stack and which move to another.
 */
#pragma once

#include "unwind/rows/cfi_rows.h"

struct go_frames {
    struct cursor names, value_tables, functions;
    uint64_t function_count, text_start;
    unsigned quantum, flags_position;
};

struct go_frames_function {
    struct address_range range;
    const char *name;
    uint32_t frame_sizes; /* where their table starts, or 0 */
    uint8_t flags;
};

/* OBJECT must outlive FRAMES. False if it has no such table. */
bool go_frames_init(struct go_frames *frames, struct object *object);
bool go_frames_find(const struct go_frames *frames, uint64_t address,
                    struct go_frames_function *function);
/* As cfi_compile_rows. */
bool go_frames_compile_rows(const struct go_frames *frames,
                            const struct go_frames_function *function,
                            const struct architecture *architecture, row_consumer *consume,
                            void *context);
