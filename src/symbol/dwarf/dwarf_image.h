/*
 * DWARF for libdw to read. It gets a private, decompressed copy of only the sections that names
 * need: so it never meets zstd, never opens a file by itself, and no file can shrink under it.
 */
#pragma once

#include "object/elf.h"

#include <elfutils/libdw.h>

/* A zeroed one is empty. */
struct dwarf_image {
    Dwarf *dwarf;
    Elf *elf;
    char *bytes;
    size_t size;
};

/* About how large OBJECT's image is. Accepts NULL. */
uint64_t dwarf_image_size(const struct object *object);

/* False if OBJECT has no DWARF that can be read. Call dwarf_image_deinit in any case. */
bool dwarf_image_init(const struct object *object, struct dwarf_image *image);
void dwarf_image_deinit(struct dwarf_image *image);
