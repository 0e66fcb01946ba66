/* Rows from the call frame information that a JIT compiler gives with one piece of its code. */
#pragma once

#include "unwind/architecture.h"

/* An .eh_frame that is laid out as if it followed the code, at the next multiple of 8. */
struct jit_frame_data {
    const uint8_t *bytes;
    size_t size;
    uint64_t code_start, code_size;
};

/* The row at ADDRESS, which may point into DATA. False if there is none that can be used. */
bool jit_row(const struct architecture *architecture, const struct jit_frame_data *data,
             uint64_t address, struct unwind_row *row);
