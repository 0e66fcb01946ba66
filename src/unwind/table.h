/*
 * A module's unwind rows: from Go's function table, else .eh_frame, else .debug_frame. Creating a
 * table is cheap: a function's rows are compiled when they are first needed. One thread uses a
 * table. Addresses are ELF addresses.
 */
#pragma once

#include "unwind/architecture.h"

struct unwind_table;

/* Keeps a reference to OBJECT. A file without unwind data gives an empty table. */
must_check struct error *unwind_table_create(struct object *object, struct unwind_table **result);
void unwind_table_destroy(struct unwind_table *table);
DEFINE_DESTROY_POINTER(unwind_table)

/* Lets it look for .debug_frame in a separate debug file. What PLACES points to must outlive it. */
void unwind_table_use_debug_file(struct unwind_table *table, const struct object_request *places);

/* Where the function that holds an ELF address starts, as far as the unwind data knows. */
bool unwind_table_function_start(struct unwind_table *table, uint64_t address, uint64_t *start);

/* The same, and where it ends. */
bool unwind_table_function_range(struct unwind_table *table, uint64_t address, uint64_t *start,
                                 uint64_t *end);

/* The start of code without unwind data, as its instructions show. */
bool unwind_table_derived_start(struct unwind_table *table, uint64_t address, uint64_t *start);

/*
 * The row at ADDRESS, which lasts as long as the table. Signal trampolines and entry points have
 * one even without unwind data. NULL if there is none, or if memory ran out.
 */
const struct unwind_row *unwind_table_row(struct unwind_table *table, uint64_t address);

/*
 * What the machine code tells of a place that has no row. Here ADDRESS is that of the next
 * instruction to run. Answers are remembered.
 */

/* The nearest instruction before ADDRESS, with no row either, that sets the frame pointer; or 0. */
uint64_t unwind_table_prologue(struct unwind_table *table, uint64_t address);
/* As the architecture's follows_call. */
bool unwind_table_follows_call(struct unwind_table *table, uint64_t address, uint64_t *target);

/* Notes that the file holds a JIT compiler, whose own code without rows has its conventions. */
void unwind_table_mark_runtime(struct unwind_table *table);
bool unwind_table_is_runtime(const struct unwind_table *table);

/* See unwind/derive/bare_code.h. It lasts as long as the table, and may be NULL. */
struct bare_code *unwind_table_bare_code(struct unwind_table *table);
struct code_reader *unwind_table_reader(struct unwind_table *table);
