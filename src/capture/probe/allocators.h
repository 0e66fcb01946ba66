/* Finds the functions of a binary that allocate and free, by their names. */
#pragma once

#include "capture/bpf/kernel/shared.h"
#include "capture/probe/binaries.h"

struct allocator_function {
    uint64_t address;
    struct alloc_signature signature;
};

typedef VECTOR(struct allocator_function) allocator_functions;

/* Each once, whatever names it has. None, unless the binary holds an allocator. */
must_check struct error *find_allocator(const struct binary *binary,
                                        const struct symbol_options *options,
                                        allocator_functions *functions);
