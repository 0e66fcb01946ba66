/*
 * Puts Python's frames among the native ones. One native call of the interpreter runs one or more
 * of them, of which the outermost is its entry. From 3.10 an entry has an anchor, an address on the
 * C stack, which says whose it is. Otherwise entries and calls are paired off in order.
 */
#pragma once

#include "runtime/python/codes.h"

/* What is kept between samples to save allocating. A zeroed one is empty. */
struct python_splice {
    u32_vector calls;  /* the indexes of the interpreter's native frames */
    u32_vector places; /* by entry, outermost first: how many native frames come before it */
};

must_check struct error *python_splice(struct python_splice *splice, struct python_codes *codes,
                                       const struct runtime_process *process,
                                       const struct runtime_sample *sample,
                                       struct script_stack *stack);
void python_splice_deinit(struct python_splice *splice);
