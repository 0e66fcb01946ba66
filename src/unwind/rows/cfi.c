#include "unwind/rows/cfi.h"

#include "base/search/sorted.h"

#include <dwarf.h>

enum { FORMAT_MASK = 0x0f, BASE_MASK = 0x70, SORTED_ENTRY_SIZE = 8, MAX_AUGMENTATION = 16 };

static uint64_t read_encoded_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        cursor->failed = true;
        return 0;
    }
}

uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding)
{
    uint64_t here = cursor->origin + cursor->position;
    uint64_t value = read_encoded_number(cursor, encoding);
    if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
        return here + value;
    if (encoding & BASE_MASK)
        cursor->failed = true;
    return value;
}

static struct cursor section_cursor(const struct object_section *section)
{
    struct cursor cursor = cursor_over(section->data, section->size);
    cursor.origin = section->address;
    return cursor;
}

struct entry {
    struct cursor body; /* what follows the id */
    bool is_common;
    uint64_t common_position, next_position;
};

/* False at the end of the section. */
static bool read_entry(const struct cfi *cfi, uint64_t position, struct entry *entry)
{
    struct cursor cursor = section_cursor(&cfi->section);
    cursor_seek(&cursor, position);
    uint64_t length = cursor_u32(&cursor);
    bool wide = length == UINT32_MAX;
    if (wide)
        length = cursor_u64(&cursor);
    uint64_t id_position = cursor.position;
    entry->body = cursor_slice(&cursor, length);
    entry->next_position = cursor.position;
    uint64_t id = cursor_unsigned(&entry->body, wide && !cfi->is_eh_frame ? 8 : 4);
    entry->is_common = id == (cfi->is_eh_frame ? 0 : wide ? UINT64_MAX : UINT32_MAX);
    entry->common_position = cfi->is_eh_frame ? id_position - id : id;
    return !cursor.failed && (length || !cfi->is_eh_frame);
}

static bool read_augmentation(const char *letters, struct cursor data,
                              struct cfi_function *function)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            function->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            read_encoded_number(&data, cursor_u8(&data));
        else if (*letters == 'L')
            cursor_skip(&data, 1);
        else if (*letters == 'S')
            function->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') /* aarch64's second key, and tagged stacks */
            return false;
    }
    return !data.failed;
}

static bool read_common(const struct cfi *cfi, uint64_t position, struct cfi_function *function,
                        bool *augmented)
{
    struct entry entry;
    if (!read_entry(cfi, position, &entry) || !entry.is_common)
        return false;
    struct cursor *body = &entry.body;
    uint8_t version = cursor_u8(body);
    struct cursor ahead = *body;
    ahead = cursor_slice(&ahead, MIN(cursor_left(body), MAX_AUGMENTATION));
    const char *letters = cursor_string(&ahead);
    cursor_skip(body, ahead.position);
    if (ahead.failed || (version != 1 && version != 3 && version != 4))
        return false;
    if (version == 4 && cursor_u16(body) != sizeof(uint64_t)) /* address and segment sizes */
        return false;
    function->code_alignment = cursor_uleb(body);
    function->data_alignment = cursor_sleb(body);
    function->return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);
    *augmented = letters[0] == 'z';
    struct cursor data = cursor_slice(body, *augmented ? cursor_uleb(body) : 0);
    function->initial_instructions = cursor_slice(body, cursor_left(body));
    return read_augmentation(letters + *augmented, data, function) && !body->failed;
}

static bool read_function(const struct cfi *cfi, uint64_t position, struct cfi_function *function)
{
    struct entry entry;
    bool augmented;
    *function = (struct cfi_function){0};
    if (!read_entry(cfi, position, &entry) || entry.is_common ||
        !read_common(cfi, entry.common_position, function, &augmented))
        return false;
    struct cursor *body = &entry.body;
    function->range.start = cfi_read_pointer(body, function->pointer_encoding);
    function->range.end =
        function->range.start + read_encoded_number(body, function->pointer_encoding);
    if (augmented)
        cursor_skip(body, cursor_uleb(body));
    function->instructions = cursor_slice(body, cursor_left(body));
    return !body->failed && function->range.start <= function->range.end;
}

/* Linkers leave the entries of discarded functions at address 0. */
static bool read_live_function(const struct cfi *cfi, uint64_t position,
                               struct cfi_function *function)
{
    return read_function(cfi, position, function) && function->range.start &&
           function->range.start < function->range.end;
}

static bool use_header(struct cfi *cfi, const struct object_section *header)
{
    struct cursor cursor = section_cursor(header);
    uint8_t version = cursor_u8(&cursor), pointer_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor), table_encoding = cursor_u8(&cursor);
    read_encoded_number(&cursor, pointer_encoding);
    uint64_t count = read_encoded_number(&cursor, count_encoding);
    if (version != 1 || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || !count ||
        count > cursor_left(&cursor) / SORTED_ENTRY_SIZE)
        return false;
    cfi->sorted = cursor_slice(&cursor, count * SORTED_ENTRY_SIZE);
    cfi->sorted_base = header->address;
    return true;
}

static int compare_entries(const void *first, const void *second)
{
    const struct cfi_index_entry *a = first, *b = second;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->position, b->position);
}

static bool scan(struct cfi *cfi)
{
    struct entry entry;
    for (uint64_t position = 0; read_entry(cfi, position, &entry); position = entry.next_position) {
        struct cfi_function function;
        if (read_live_function(cfi, position, &function) &&
            !vector_push(&cfi->index, (struct cfi_index_entry){function.range.start, position}))
            return false;
    }
    vector_sort(&cfi->index, compare_entries);
    return true;
}

void cfi_deinit(struct cfi *cfi)
{
    vector_deinit(&cfi->index);
}

static struct cfi_index_entry entry_at(const struct cfi *cfi, size_t index)
{
    if (!cfi->sorted.size)
        return cfi->index.items[index];
    struct cursor cursor = cfi->sorted;
    cursor_seek(&cursor, index * SORTED_ENTRY_SIZE);
    uint64_t start = cfi->sorted_base + (uint64_t)(int32_t)cursor_u32(&cursor);
    uint64_t address = cfi->sorted_base + (uint64_t)(int32_t)cursor_u32(&cursor);
    return (struct cfi_index_entry){start, address - cfi->section.address};
}

/* Zig's linker lists only the functions of the objects that it was given, and not its own. */
static bool header_is_complete(const struct cfi *cfi)
{
    uint64_t first = UINT64_MAX, last = 0;
    for (size_t i = 0; i < cfi->sorted.size / SORTED_ENTRY_SIZE; i++) {
        uint64_t position = entry_at(cfi, i).position;
        first = MIN(first, position);
        last = MAX(last, position);
    }
    struct entry entry;
    struct cfi_function function;
    for (uint64_t position = 0; read_entry(cfi, position, &entry);) {
        bool listed = position >= first && position <= last;
        if (!listed && read_live_function(cfi, position, &function))
            return false;
        position = listed && position < last ? last : entry.next_position;
    }
    return true;
}

bool cfi_init(struct cfi *cfi, const struct object_section *section, bool is_eh_frame,
              const struct object_section *header)
{
    *cfi = (struct cfi){.section = *section, .is_eh_frame = is_eh_frame};
    if (header && use_header(cfi, header) && header_is_complete(cfi))
        return true;
    cfi->sorted = (struct cursor){0};
    return scan(cfi);
}

bool cfi_find(const struct cfi *cfi, uint64_t address, struct cfi_function *function,
              struct address_range *gap)
{
    size_t count = cfi->sorted.size ? cfi->sorted.size / SORTED_ENTRY_SIZE : cfi->index.count;
    size_t low = count_leading(count, i, entry_at(cfi, i).start <= address);
    if (low && read_function(cfi, entry_at(cfi, low - 1).position, function) &&
        function->range.start <= address) {
        if (address < function->range.end)
            return true;
        gap->start = MAX(gap->start, function->range.end);
    }
    if (low < count)
        gap->end = MIN(gap->end, entry_at(cfi, low).start);
    return false;
}
