/*
 * A module's unwind rows, from .eh_frame, else .debug_frame. Creating a table is cheap: a
 * function's rows are compiled when they are first needed. One thread uses a table.
 */
#pragma once

#include "object/object.h"

struct unwind_table;

/* Keeps a reference to OBJECT. A file without unwind data gives an empty table. */
must_check struct error *unwind_table_create(struct object *object, struct unwind_table **result);
void unwind_table_destroy(struct unwind_table *table);
DEFINE_DESTROY_POINTER(unwind_table)

/* Where the function that holds an ELF address starts, as far as the unwind data knows. */
bool unwind_table_function_start(struct unwind_table *table, uint64_t address, uint64_t *start);
