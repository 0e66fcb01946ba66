/*
 * DWARF for libdw to read. It gets a private, decompressed copy of only the sections that names
 * need: so it never meets zstd, never opens a file by itself, and no file can shrink under it.
 * libdw sees the copy through views, each a small ELF header that points at all or part of each
 * section. A package of split DWARF has a view for each unit, and any other file has one.
 */
#pragma once

#include "object/elf.h"

#include <elfutils/libdw.h>

enum dwarf_section {
    DWARF_INFO,
    DWARF_ABBREV,
    DWARF_STR,
    DWARF_LINE,
    DWARF_LINE_STR,
    DWARF_STR_OFFSETS,
    DWARF_ADDR,
    DWARF_RANGES,
    DWARF_RNGLISTS,
    DWARF_SECTION_COUNT,
};

/* Where each section, or a part of it, lies in an image's bytes. */
struct dwarf_layout {
    struct dwarf_extent {
        uint64_t offset, size;
    } sections[DWARF_SECTION_COUNT];
};

/* A zeroed one is empty. */
struct dwarf_image {
    char *bytes;
    size_t size;
    unsigned machine;
    struct dwarf_layout layout;
    size_t most_views;
    VECTOR(struct dwarf_view) views;
};

/* About how large OBJECT's image is. Accepts NULL. */
uint64_t dwarf_image_size(const struct object *object);

/*
 * IS_SPLIT takes the sections that end in ".dwo". False if OBJECT has no DWARF that can be read.
 * Call dwarf_image_deinit in any case.
 */
bool dwarf_image_init(const struct object *object, bool is_split, size_t most_views,
                      struct dwarf_image *image);
void dwarf_image_deinit(struct dwarf_image *image);

/* A new view, which lasts as long as the image; or NULL. LAYOUT must lie within the image's own. */
Dwarf *dwarf_image_view(struct dwarf_image *image, const struct dwarf_layout *layout);

static inline struct cursor dwarf_image_cursor(const struct dwarf_image *image,
                                               struct dwarf_extent extent)
{
    return cursor_over(image->bytes + extent.offset, extent.size);
}
