/* The functions, or the variables, in one of an ELF file's symbol tables. Their names stay in the
 * file. */
#pragma once

#include "object/elf.h"

struct elf_symbol {
    uint64_t address;
    uint32_t size : 31;
    uint32_t unsized : 1; /* `size` is only the distance to whatever comes next */
    uint32_t name;
};

/* A zeroed one is empty. */
struct elf_symbols {
    struct object *object;
    uint64_t names_offset;
    bool complete;                     /* it has the local functions too */
    VECTOR(struct elf_symbol) symbols; /* by address; of several aliases, the best known */
};

/* Keeps a reference to OBJECT. A section that is missing or damaged gives an empty table. */
must_check struct error *elf_symbols_init(struct object *object, const char *section,
                                          struct elf_symbols *table);
/* The same for the variables in it. */
must_check struct error *elf_variables_init(struct object *object, const char *section,
                                            struct elf_symbols *table);
void elf_symbols_deinit(struct elf_symbols *table);

/* The symbol that covers ADDRESS, or NULL. One that has a size comes first. */
const struct elf_symbol *elf_symbols_find(const struct elf_symbols *table, uint64_t address);
/* Appends the name as it is stored. */
bool elf_symbols_append_name(const struct elf_symbols *table, const struct elf_symbol *symbol,
                             struct buffer *name);

struct elf_function {
    const char *name; /* as it is stored */
    uint64_t address;
    bool indirect; /* the code there only says where the function is */
};

typedef struct error *elf_function_visitor(void *context, const struct elf_function *function);

/* Visits every function of a symbol table, under each of its names. */
must_check struct error *elf_for_each_function(const struct object *object, const char *section,
                                               elf_function_visitor *visit, void *context);
