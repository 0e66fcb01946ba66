/*
 * Where the function table of Go 1.18 and later lies in a file. Both names and unwind rows come
 * from that table, and stripping leaves it in place.
 */
#pragma once

#include "object/object.h"

struct go_layout {
    const char *section;      /* that holds it */
    uint64_t address, offset; /* of its header */
    /* Where its parts start, counted from the header. */
    uint64_t names, units, files, values, functions;
    uint32_t count; /* of functions */
    bool modern;    /* Go 1.20 or later */
    uint8_t quantum;
    uint64_t text, function_data; /* ELF addresses; the second is 0 if unknown */
};

/* False if OBJECT has no such table. The parts' places are as the file claims. */
bool go_layout_read(const struct object *object, struct go_layout *layout);
