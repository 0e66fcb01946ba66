#include "symbol/dwarf/split_ranges.h"

#include <dwarf.h>

/* As it stands in the entry: libdw would check an offset against a section that it does not have.
 */
static bool read_number(Dwarf_Attribute *attribute, uint64_t *number)
{
    uint8_t offset_size;
    if (!attribute || attribute->form != DW_FORM_sec_offset)
        return dwarf_formudata(attribute, number) == 0;
    if (dwarf_cu_info(attribute->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size) != 0)
        return false;
    /* Each section of an image is followed by at least this much. */
    struct cursor value = cursor_over(attribute->valp, sizeof(uint64_t));
    *number = cursor_unsigned(&value, offset_size);
    return true;
}

static struct cursor rest_from(struct cursor cursor, uint64_t position)
{
    cursor_seek(&cursor, position);
    return cursor_slice(&cursor, cursor_left(&cursor));
}

struct split_tables split_tables_of(const struct dwarf_image *image, Dwarf_Die *skeleton,
                                    const struct split_unit *unit)
{
    Dwarf_Half version = 0;
    uint8_t address_size = 0;
    Dwarf_Attribute attribute;
    uint64_t addresses = 0, ranges = 0;
    dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, NULL, &address_size, NULL);
    struct split_tables tables = {version, address_size, .lists = unit->range_lists};
    dwarf_lowpc(skeleton, &tables.base);
    read_number(
        dwarf_attr(skeleton, version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base, &attribute),
        &addresses);
    read_number(dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute), &ranges);
    const struct dwarf_extent *sections = image->layout.sections;
    tables.addresses = rest_from(dwarf_image_cursor(image, sections[DWARF_ADDR]), addresses);
    if (version < 5)
        tables.lists = rest_from(dwarf_image_cursor(image, sections[DWARF_RANGES]), ranges);
    return tables;
}

/* 0 if there is none. */
static uint64_t indexed_address(const struct split_tables *tables, uint64_t index)
{
    struct cursor addresses = tables->addresses;
    cursor_seek(&addresses, MIN(index, UINT32_MAX) * tables->address_size);
    return cursor_unsigned(&addresses, tables->address_size);
}

static bool is_address_index(unsigned form)
{
    return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

/* The offsets of the lists follow the header, and count from its end. */
static uint64_t indexed_list(struct cursor lists, uint64_t index)
{
    bool wide = cursor_u32(&lists) == UINT32_MAX;
    uint64_t header_size = wide ? 20 : 12, offset_size = wide ? 8 : 4;
    cursor_seek(&lists, header_size + MIN(index, UINT32_MAX) * offset_size);
    uint64_t offset = cursor_unsigned(&lists, offset_size);
    return lists.failed ? UINT64_MAX : header_size + offset;
}

struct split_ranges split_ranges_of(const struct split_tables *tables, Dwarf_Die *die)
{
    struct split_ranges ranges = {tables, .base = tables->base};
    Dwarf_Attribute list, low, high;
    uint64_t number, last;
    if (read_number(dwarf_attr(die, DW_AT_ranges, &list), &number)) {
        if (list.form == DW_FORM_rnglistx)
            number = indexed_list(tables->lists, number);
        ranges.list = rest_from(tables->lists, number);
    } else if (read_number(dwarf_attr(die, DW_AT_low_pc, &low), &number) &&
               is_address_index(low.form) &&
               read_number(dwarf_attr(die, DW_AT_high_pc, &high), &last)) {
        ranges.start = indexed_address(tables, number);
        ranges.end =
            is_address_index(high.form) ? indexed_address(tables, last) : ranges.start + last;
    }
    return ranges;
}

/* Each of these reads one entry of a list, and gives false at its end. */

static bool read_old_entry(struct split_ranges *ranges)
{
    unsigned size = ranges->tables->address_size;
    uint64_t first = cursor_unsigned(&ranges->list, size);
    uint64_t second = cursor_unsigned(&ranges->list, size);
    if (first == (size == 4 ? UINT32_MAX : UINT64_MAX)) {
        ranges->base = second;
    } else {
        ranges->start = ranges->base + first;
        ranges->end = ranges->base + second;
    }
    return first || second;
}

static bool read_entry(struct split_ranges *ranges)
{
    const struct split_tables *tables = ranges->tables;
    struct cursor *list = &ranges->list;
    switch (cursor_u8(list)) {
    case DW_RLE_base_addressx:
        ranges->base = indexed_address(tables, cursor_uleb(list));
        return true;
    case DW_RLE_startx_endx:
        ranges->start = indexed_address(tables, cursor_uleb(list));
        ranges->end = indexed_address(tables, cursor_uleb(list));
        return true;
    case DW_RLE_startx_length:
        ranges->start = indexed_address(tables, cursor_uleb(list));
        ranges->end = ranges->start + cursor_uleb(list);
        return true;
    case DW_RLE_offset_pair:
        ranges->start = ranges->base + cursor_uleb(list);
        ranges->end = ranges->base + cursor_uleb(list);
        return true;
    default: /* the other kinds hold addresses, which no linker has filled in here */
        return false;
    }
}

bool split_ranges_next(struct split_ranges *ranges, uint64_t *start, uint64_t *end)
{
    while (ranges->start >= ranges->end) {
        bool more = cursor_left(&ranges->list) &&
                    (ranges->tables->version < 5 ? read_old_entry(ranges) : read_entry(ranges));
        if (!more || ranges->list.failed)
            return false;
    }
    *start = ranges->start;
    *end = ranges->end;
    ranges->start = ranges->end = 0;
    return true;
}
