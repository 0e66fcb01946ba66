#include "symbol/dwarf/split_files.h"

#include "object/search.h"

#include <dwarf.h>

/* How a package's index numbers the sections. In its version 2, the last is something else. */
enum { COLUMN_INFO = 1, COLUMN_ABBREV = 3, COLUMN_STR_OFFSETS = 6, COLUMN_RNGLISTS = 8 };
enum { MAX_COLUMNS = 16 };

/* .debug_cu_index: a hash table from ids to rows, and each row's part of each section. */
struct package_index {
    uint32_t version, column_count, unit_count, slot_count;
    struct cursor ids, rows, columns, offsets, sizes;
};

struct unit_search {
    struct split_files *files;
    uint64_t id;
    struct split_unit *unit;
};

void split_files_deinit(struct split_files *files)
{
    vector_for_each (image, &files->images)
        dwarf_image_deinit(image);
    vector_deinit(&files->images);
    dwarf_image_deinit(&files->package);
    free(files->package_index);
    free(files->missing);
}

static uint64_t unit_id(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    uint64_t id = 0;
    if (dwarf_formudata(dwarf_attr(die, DW_AT_GNU_dwo_id, &attribute), &id) != 0)
        dwarf_cu_info(die->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static bool find_in_view(struct dwarf_image *image, const struct dwarf_layout *layout,
                         const struct unit_search *search)
{
    Dwarf *dwarf = dwarf_image_view(image, layout);
    Dwarf_Die *die = &search->unit->die;
    search->unit->range_lists = dwarf_image_cursor(image, layout->sections[DWARF_RNGLISTS]);
    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, die, NULL) == 0;)
        if (die->addr && dwarf_tag(die) == DW_TAG_compile_unit && unit_id(die) == search->id)
            return true;
    return false;
}

static bool read_index(const uint8_t *bytes, size_t size, struct package_index *index)
{
    struct cursor cursor = cursor_over(bytes, size);
    index->version = cursor_u32(&cursor);
    index->column_count = cursor_u32(&cursor);
    index->unit_count = cursor_u32(&cursor);
    index->slot_count = cursor_u32(&cursor);
    uint64_t row_size = UINT64_C(4) * MIN(index->column_count, MAX_COLUMNS);
    index->ids = cursor_slice(&cursor, UINT64_C(8) * index->slot_count);
    index->rows = cursor_slice(&cursor, UINT64_C(4) * index->slot_count);
    index->columns = cursor_slice(&cursor, row_size);
    index->offsets = cursor_slice(&cursor, row_size * index->unit_count);
    index->sizes = cursor_slice(&cursor, row_size * index->unit_count);
    return !cursor.failed && (index->version == 2 || index->version == 5) && index->column_count &&
           index->column_count <= MAX_COLUMNS;
}

/* Rows count from 1. The table is small enough to go through. */
static uint32_t find_row(struct package_index index, uint64_t id)
{
    while (cursor_left(&index.ids)) {
        uint32_t row = cursor_u32(&index.rows);
        if (cursor_u64(&index.ids) == id && row)
            return row <= index.unit_count ? row : 0;
    }
    return 0;
}

static enum dwarf_section section_of_column(uint32_t column, uint32_t version)
{
    return column == COLUMN_INFO                       ? DWARF_INFO
           : column == COLUMN_ABBREV                   ? DWARF_ABBREV
           : column == COLUMN_STR_OFFSETS              ? DWARF_STR_OFFSETS
           : column == COLUMN_RNGLISTS && version == 5 ? DWARF_RNGLISTS
                                                       : DWARF_SECTION_COUNT;
}

static bool find_in_package(const struct unit_search *search)
{
    struct split_files *files = search->files;
    const struct dwarf_extent *whole = files->package.layout.sections;
    struct package_index index;
    uint32_t row = read_index(files->package_index, files->package_index_size, &index)
                       ? find_row(index, search->id)
                       : 0;
    if (!row)
        return false;
    struct dwarf_layout layout = {.sections[DWARF_STR] = whole[DWARF_STR]};
    cursor_skip(&index.offsets, UINT64_C(4) * index.column_count * (row - 1));
    cursor_skip(&index.sizes, UINT64_C(4) * index.column_count * (row - 1));
    while (cursor_left(&index.columns)) {
        enum dwarf_section section = section_of_column(cursor_u32(&index.columns), index.version);
        uint64_t offset = cursor_u32(&index.offsets), size = cursor_u32(&index.sizes);
        if (section != DWARF_SECTION_COUNT && offset + size <= whole[section].size)
            layout.sections[section] = (struct dwarf_extent){whole[section].offset + offset, size};
    }
    return find_in_view(&files->package, &layout, search);
}

static bool take_package(const struct object *candidate, void *context)
{
    const struct unit_search *search = context;
    struct split_files *files = search->files;
    struct package_index index;
    size_t size;
    cleanup_free uint8_t *bytes =
        elf_section_read_new(candidate, elf_find_section(candidate, ".debug_cu_index"), &size);
    if (!bytes || !read_index(bytes, size, &index) || !find_row(index, search->id))
        return false;
    if (!dwarf_image_init(candidate, true, index.unit_count, &files->package)) {
        dwarf_image_deinit(&files->package);
        return false;
    }
    files->package_index = TAKE(bytes);
    files->package_index_size = size;
    files->bytes += files->package.size;
    return true;
}

static bool take_unit_file(const struct object *candidate, void *context)
{
    const struct unit_search *search = context;
    struct dwarf_image image;
    if (dwarf_image_init(candidate, true, 1, &image) &&
        find_in_view(&image, &image.layout, search) && vector_push(&search->files->images, image)) {
        search->files->bytes += image.size;
        return true;
    }
    dwarf_image_deinit(&image);
    return false;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

bool split_files_find(struct split_files *files, Dwarf_Die *skeleton, struct split_unit *unit)
{
    const char *name = string_attribute(skeleton, DW_AT_dwo_name);
    if (!name && !(name = string_attribute(skeleton, DW_AT_GNU_dwo_name)))
        return false;
    struct unit_search search = {files, unit_id(skeleton), unit};
    if (!files->package_index)
        object_find_package(files->debug, &files->places, take_package, &search);
    if (find_in_package(&search) ||
        object_find_split_file(files->debug, &files->places,
                               string_attribute(skeleton, DW_AT_comp_dir), name, take_unit_file,
                               &search))
        return true;
    if (!files->missing)
        files->missing = strdup(name);
    return false;
}
