/*
 * Finds the other half of a split unit. With -gsplit-dwarf a program keeps only a skeleton of each
 * unit: its addresses and lines. Its functions lie in a .dwo file, or in a .dwp package that
 * gathers those. The halves share a 64-bit id, and a file without that id is never used.
 */
#pragma once

#include "symbol/dwarf/dwarf_image.h"

/* The files that one program's units have needed so far. Set the first two, and zero the rest. */
struct split_files {
    const struct object *debug; /* has the skeletons */
    struct object_request places;

    VECTOR(struct dwarf_image) images; /* of .dwo files */
    struct dwarf_image package;
    uint8_t *package_index;
    size_t package_index_size;
    size_t bytes;
    char *missing; /* the name of the first file that was not found, or NULL */
};

struct split_unit {
    Dwarf_Die die;
    struct cursor range_lists; /* its part of .debug_rnglists.dwo */
};

void split_files_deinit(struct split_files *files);

/* False if SKELETON is no skeleton, or its other half is not found. UNIT lasts as long as FILES. */
bool split_files_find(struct split_files *files, Dwarf_Die *skeleton, struct split_unit *unit);
