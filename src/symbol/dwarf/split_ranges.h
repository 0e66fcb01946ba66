/*
 * The addresses of an entry in a split unit. They are indexes into a table that stays with the
 * skeleton, and libdw follows them only between files that it has opened by itself.
 */
#pragma once

#include "symbol/dwarf/split_files.h"

/* What a split unit's addresses are read from. */
struct split_tables {
    unsigned version, address_size;
    uint64_t base;           /* the skeleton's low pc */
    struct cursor addresses; /* the unit's part of .debug_addr */
    struct cursor lists;     /* of .debug_rnglists.dwo; before version 5, of .debug_ranges */
};

/* Goes through one entry's ranges. */
struct split_ranges {
    const struct split_tables *tables;
    struct cursor list;
    uint64_t base;
    uint64_t start, end; /* the only range, if there is no list */
};

/* IMAGE is the one that has SKELETON. */
struct split_tables split_tables_of(const struct dwarf_image *image, Dwarf_Die *skeleton,
                                    const struct split_unit *unit);

struct split_ranges split_ranges_of(const struct split_tables *tables, Dwarf_Die *die);
bool split_ranges_next(struct split_ranges *ranges, uint64_t *start, uint64_t *end);
