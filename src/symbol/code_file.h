/* A program or library with its debug files, and the names that they give without DWARF. */
#pragma once

#include "base/hash.h"
#include "symbol/elf_symbols.h"
#include "symbol/go_table.h"
#include "symbol/plt.h"

enum { FULL_SYMBOLS, DYNAMIC_SYMBOLS, SYMBOL_TABLE_COUNT };

/* A zeroed one has no file. It holds a reference to each object. */
struct code_file {
    struct object *object;
    struct object *debug;      /* what has the DWARF or the full symbol table; may be `object` */
    struct object *supplement; /* dwz's part of it */

    /* Built by code_file_load. */
    bool loaded, dynamic_loaded, variables_loaded;
    struct elf_symbols tables[SYMBOL_TABLE_COUNT], variables;
    struct plt plt;
    struct go_table *go;
    struct unwind_table *unwind;
    struct buffer symbol;
    struct buffer names;       /* that have been demangled */
    struct map name_by_symbol; /* where each starts in `names`, and its length */
};

void code_file_deinit(struct code_file *file);

/* Sets `debug` and `supplement`, if they can be found in the usual places or in PLACES. */
void code_file_find_debug(struct code_file *file, const struct object_request *places);
bool code_file_has_dwarf(const struct code_file *file);
/* False if a file has been overwritten in place, so that its names are another program's. */
bool code_file_is_unchanged(const struct code_file *file);

/* Builds the tables, unless they are there. It must come before the lookups below. */
must_check struct error *code_file_load(struct code_file *file);
/* Frees the tables. */
void code_file_unload(struct code_file *file);
/* After a run of lookups. */
void code_file_release_pages(const struct code_file *file);

/* Appends the demangled name of the function at an ELF address, if a symbol surely gives it. */
bool code_file_append_name(struct code_file *file, uint64_t address, struct buffer *name);
/* The same for the variable that holds it, and where that starts. */
bool code_file_append_variable(struct code_file *file, uint64_t address, struct buffer *name,
                               uint64_t *start);
/* NULL if memory ran out. */
struct unwind_table *code_file_unwind_table(struct code_file *file);
/* Where the function at ADDRESS starts, going by the unwind data. */
bool code_file_function_start(struct code_file *file, uint64_t address, uint64_t *start);
/* Where it starts and ends, going by its symbol, the unwind data or its instructions. */
bool code_file_function_range(struct code_file *file, uint64_t address, uint64_t *start,
                              uint64_t *end);
/* Appends the name of the function whose address the loader puts in a GOT slot. */
bool code_file_append_slot_name(struct code_file *file, uint64_t slot, struct buffer *name);
