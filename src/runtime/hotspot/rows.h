/*
 * Unwind rows for compiled methods and stubs. A blob states the size of its frame, but that holds
 * only once the frame is made, until it is taken down, and while nothing more is pushed. Which is
 * the case at a pc is told by the instructions that follow it.
 */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "unwind/rows/row_store.h"

/* The ways that may lead from a pc to its caller, in the order to try them. */
struct row_choices {
    const struct unwind_row *rows[2]; /* NULL for none */
    bool needs_interpreter;           /* only it, or the stub that calls Java, can be the caller */
};

/* For any blob but the interpreter. The rows are kept in STORE. */
struct row_choices blob_rows(const struct blob *blob, const struct jvm *jvm, uint64_t pc,
                             bool interrupted, struct row_store *store);
