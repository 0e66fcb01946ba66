/*
 * Short code that toolchains add without unwind data: _init and _fini, crtstuff's functions, the
 * procedure linkage tables of lld and of static programs, entry points. Its rows come from
 * following its instructions to where it returns.
 */
#pragma once

#include "unwind/architecture.h"

/* Gives the row at an address, or NULL where unwind data has none. */
typedef const struct unwind_row *row_finder(void *context, uint64_t address);

/*
 * The row for a thread that is about to run the instruction at ADDRESS. False unless the code is
 * short, has no loop, and is made of instructions whose effect is known. With a link register it
 * may also loop, if it calls nothing: aarch64's vDSO is such code, and has no unwind data.
 */
bool stub_row(const struct architecture *architecture, struct code_reader *reader, uint64_t address,
              row_finder *find, void *context, struct unwind_row *row);

/* Where the code at the file's entry point ends, or 0 if that is no place where a process starts.
 */
uint64_t stub_entry_end(const struct architecture *architecture, struct code_reader *reader);
