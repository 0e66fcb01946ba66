/*
 * Where to put probes so that each call of a function is one hit. That is mostly its first
 * instruction. But that one runs again if it is the top of a loop, or when Go has grown the stack
 * and starts the function over; and the kernel refuses some instructions. The probes then go on the
 * nearest instructions of which every way through the function passes exactly one, once.
 */
#pragma once

#include "capture/probe/binaries.h"

/* Appends their ELF addresses; or nothing, if the function has no such instructions. */
must_check struct error *find_call_points(const struct binary *binary,
                                          const struct symbol_options *options, uint64_t function,
                                          u64_vector *points);
