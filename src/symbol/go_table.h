/*
 * The table that Go's runtime prints tracebacks from (pclntab, as Go 1.18 and later write it).
 * Stripping leaves it, and it has inlined calls, files and lines. Only its index is kept in memory.
 */
#pragma once

#include "object/elf.h"
#include "symbol/source_frames.h"

struct go_table;

/* NULL if OBJECT has none. OBJECT must outlive it. */
struct go_table *go_table_create(const struct object *object);
void go_table_destroy(struct go_table *table);

/* Appends the frames at an ELF address, the real function first. False if Go did not compile it. */
bool go_table_find(struct go_table *table, uint64_t address, struct source_frames *found);
