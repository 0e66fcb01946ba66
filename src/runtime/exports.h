/* Finding one symbol of a 64-bit little-endian file by its name, be it a function or data. */
#pragma once

#include "object/object.h"

struct export
{
    uint64_t address, size; /* 0 if the file does not define it */
};

/* Among the dynamic symbols, by their hash table. Quick enough to ask of every mapped file. */
struct export find_export(struct object *object, const char *name);
/* The same, or else by a search of the full symbol table. */
struct export find_any_symbol(struct object *object, const char *name);
