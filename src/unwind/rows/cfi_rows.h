/* Running a function's call frame instructions, to get its rows. */
#pragma once

#include "unwind/architecture.h"
#include "unwind/rows/cfi.h"

/* Takes the row that holds from START until the next one's. Gives false to stop. */
typedef bool row_consumer(void *context, uint64_t start, const struct unwind_row *row);

/*
 * Gives CONSUME the rows of FUNCTION in rising order. From a malformed instruction on, the row is
 * one that can't be used. False if CONSUME stopped it.
 */
bool cfi_compile_rows(const struct cfi *cfi, const struct cfi_function *function,
                      const struct architecture *architecture, row_consumer *consume,
                      void *context);
