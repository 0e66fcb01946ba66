/*
 * The instructions by which a function returns. The kernel's own probe of returns replaces the
 * return address: no exception can be unwound past that, and on some kernels it is not safe (see
 * return_probes.h). Probes on these change nothing.
 */
#pragma once

#include "capture/probe/binaries.h"

struct function_exit {
    uint64_t address; /* in the ELF file */
    bool to_memset;   /* it jumps there, so the result is what it passes as the first argument */
};

typedef VECTOR(struct function_exit) function_exits;

/*
 * Appends them, with those of the functions in this file that it jumps to. Code that
 * is reached only through a pointer, an exception or an unknown instruction is not seen.
 */
must_check struct error *find_exits(const struct binary *binary, uint64_t function,
                                    function_exits *exits);
