/*
 * The instructions by which a function returns. The kernel's own probe of returns replaces the
 * return address, and no exception can be unwound past that. Probes on these change nothing.
 */
#pragma once

#include "capture/probe/binaries.h"

/*
 * Appends their ELF addresses, with those of the functions in this file that it jumps to. Code that
 * is reached only through a pointer, an exception or an unknown instruction is not seen.
 */
must_check struct error *find_exits(const struct binary *binary, uint64_t function,
                                    u64_vector *exits);
