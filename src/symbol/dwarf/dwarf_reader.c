#include "symbol/dwarf/dwarf_reader.h"

#include "base/search/sorted.h"
#include "base/string_table.h"
#include "symbol/dwarf/dwarf_name.h"
#include "symbol/dwarf/split_ranges.h"

#include <dwarf.h>

enum {
    NESTING_MAX = 64,
    RANGES_MAX = 16 << 20,
    /* Ranges overlap where a linker has merged equal functions. */
    LOOK_BACK = 8,
    /* What libdw allocates, roughly. */
    BYTES_PER_UNIT = 2048,
    BYTES_PER_LINE = 64,
};

struct range {
    uint64_t start, end;
    uint64_t owner; /* a unit's index, or the offset of a function's entry */
};

typedef VECTOR(struct range) range_vector;

/* The other half of a unit that is only a skeleton. */
struct split_half {
    struct split_unit unit;
    struct split_tables tables;
};

struct unit {
    Dwarf_Die die;            /* has the lines */
    struct split_half *split; /* has the functions, unless it is NULL */
    bool indexed;
    range_vector functions;
};

struct dwarf_reader {
    struct dwarf_image image, supplement;
    struct object *debug;
    struct split_files split_files;
    VECTOR(struct unit) units;
    range_vector unit_ranges;
    size_t range_count, line_count;
    struct string_table names;
    struct map name_of_entry; /* by the entry's address in memory */
};

/* Goes through an entry's ranges, whichever kind of unit it is in. */
struct entry_ranges {
    Dwarf_Die *die;
    struct split_ranges split; /* if it has tables */
    ptrdiff_t next;
    Dwarf_Addr base, start, end;
};

static struct entry_ranges ranges_of(const struct unit *unit, Dwarf_Die *die)
{
    struct entry_ranges ranges = {die};
    if (unit->split)
        ranges.split = split_ranges_of(&unit->split->tables, die);
    return ranges;
}

static bool next_range(struct entry_ranges *ranges)
{
    if (ranges->split.tables)
        return split_ranges_next(&ranges->split, &ranges->start, &ranges->end);
    ranges->next =
        dwarf_ranges(ranges->die, ranges->next, &ranges->base, &ranges->start, &ranges->end);
    return ranges->next > 0;
}

static bool holds(struct entry_ranges ranges, uint64_t address)
{
    while (next_range(&ranges))
        if (address >= ranges.start && address < ranges.end)
            return true;
    return false;
}

static bool add_ranges(struct dwarf_reader *reader, struct entry_ranges entry, uint64_t owner,
                       range_vector *ranges)
{
    bool any = false;
    for (; reader->range_count < RANGES_MAX && next_range(&entry); reader->range_count++)
        /* Linkers leave the code that they discard at 0 or 1. */
        if (entry.start > 1 && entry.start < entry.end)
            any |= vector_push(ranges, (struct range){entry.start, entry.end, owner});
    return any;
}

static const struct range *find_range(const range_vector *ranges, uint64_t address)
{
    size_t after = count_at_or_below(ranges->items, ranges->count, sizeof(struct range), address);
    for (size_t i = after; i > after - MIN(after, LOOK_BACK); i--)
        if (address < ranges->items[i - 1].end)
            return &ranges->items[i - 1];
    return NULL;
}

/* .debug_aranges would be quicker, but clang writes none. */
static void index_units(struct dwarf_reader *reader, Dwarf *dwarf)
{
    Dwarf_CU *handle = NULL;
    struct unit unit = {0};
    while (dwarf_get_units(dwarf, handle, &handle, NULL, NULL, &unit.die, NULL) == 0 &&
           vector_reserve(&reader->units, reader->units.count + 1))
        if (unit.die.addr && add_ranges(reader, ranges_of(&unit, &unit.die), reader->units.count,
                                        &reader->unit_ranges))
            reader->units.items[reader->units.count++] = unit;
    vector_sort(&reader->unit_ranges, compare_addresses);
}

static Dwarf *open_whole(const struct object *object, struct dwarf_image *image)
{
    return dwarf_image_init(object, false, 1, image) ? dwarf_image_view(image, &image->layout)
                                                     : NULL;
}

struct dwarf_reader *dwarf_reader_create(struct object *debug, const struct object *supplement,
                                         const struct object_request *places)
{
    struct dwarf_reader *reader = calloc(1, sizeof(*reader));
    Dwarf *dwarf = reader ? open_whole(debug, &reader->image) : NULL;
    if (!dwarf) {
        dwarf_reader_destroy(reader);
        return NULL;
    }
    if (places) {
        reader->debug = object_retain(debug);
        reader->split_files = (struct split_files){debug, *places};
    }
    Dwarf *shared = supplement ? open_whole(supplement, &reader->supplement) : NULL;
    if (shared)
        dwarf_setalt(dwarf, shared);
    index_units(reader, dwarf);
    return reader;
}

void dwarf_reader_destroy(struct dwarf_reader *reader)
{
    if (!reader)
        return;
    vector_for_each (unit, &reader->units) {
        vector_deinit(&unit->functions);
        free(unit->split);
    }
    split_files_deinit(&reader->split_files);
    object_destroy(reader->debug);
    vector_deinit(&reader->units);
    vector_deinit(&reader->unit_ranges);
    string_table_deinit(&reader->names);
    map_deinit(&reader->name_of_entry);
    dwarf_image_deinit(&reader->image);
    dwarf_image_deinit(&reader->supplement);
    free(reader);
}

size_t dwarf_reader_bytes(const struct dwarf_reader *reader)
{
    if (!reader)
        return 0;
    return reader->image.size + reader->supplement.size + reader->split_files.bytes +
           reader->names.arena.bytes + reader->units.count * BYTES_PER_UNIT +
           reader->line_count * BYTES_PER_LINE + reader->range_count * sizeof(struct range);
}

const char *dwarf_reader_missing_file(const struct dwarf_reader *reader)
{
    return reader->split_files.missing;
}

static void join_split_half(struct dwarf_reader *reader, struct unit *unit)
{
    struct split_unit found;
    if (reader->debug && split_files_find(&reader->split_files, &unit->die, &found) &&
        (unit->split = malloc(sizeof(*unit->split))))
        *unit->split =
            (struct split_half){found, split_tables_of(&reader->image, &unit->die, &found)};
}

/* The entry that has the unit's functions below it. */
static Dwarf_Die *root_of(struct unit *unit)
{
    return unit->split ? &unit->split->unit.die : &unit->die;
}

static bool may_hold_functions(Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_subprogram)
        return !dwarf_hasattr(die, DW_AT_declaration);
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_lexical_block ||
           tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

static void index_functions(struct dwarf_reader *reader, struct unit *unit)
{
    unit->indexed = true;
    join_split_half(reader, unit);
    Dwarf_Die path[NESTING_MAX];
    size_t depth = dwarf_child(root_of(unit), &path[0]) == 0;
    while (depth) {
        Dwarf_Die *die = &path[depth - 1];
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges)))
            add_ranges(reader, ranges_of(unit, die), dwarf_dieoffset(die), &unit->functions);
        if (depth < NESTING_MAX && may_hold_functions(die, tag) &&
            dwarf_child(die, &path[depth]) == 0) {
            depth++;
            continue;
        }
        while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
            depth--;
    }
    vector_sort(&unit->functions, compare_addresses);
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(&unit->die, &lines, &count) == 0)
        reader->line_count += count;
}

/* Moves from a function or block to the block or inlined call in it that holds ADDRESS. */
static bool descend(const struct unit *unit, Dwarf_Die *die, uint64_t address)
{
    Dwarf_Die child;
    for (int outcome = dwarf_child(die, &child); outcome == 0;
         outcome = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
             tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
            holds(ranges_of(unit, &child), address)) {
            *die = child;
            return true;
        }
    }
    return false;
}

static size_t add_name(struct dwarf_reader *reader, Dwarf_Die *function,
                       struct source_frames *found)
{
    Dwarf_Attribute reference;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &reference), &origin))
        origin = *function;
    uint64_t *id = map_insert(&reader->name_of_entry, (uintptr_t)origin.addr);
    size_t position = source_frames_begin_text(found);
    if (id && *id)
        buffer_append_string(&found->text, string_table_text(&reader->names, (uint32_t)*id));
    else if (id && dwarf_name_append(&found->text, &origin) && !found->text.failed)
        *id = string_table_intern(&reader->names, found->text.data + position,
                                  found->text.length - position);
    return found->text.length > position ? position : 0;
}

static void set_source(struct unit *unit, const char *path, uint64_t line,
                       struct source_frame *frame, struct source_frames *found)
{
    if (!path || !line)
        return;
    frame->line = (uint32_t)line;
    frame->file = source_frames_begin_text(found);
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    if (path[0] != '/' && folder && folder[0] == '/')
        buffer_printf(&found->text, "%s/", folder);
    while (starts_with(path, "./"))
        path += 2;
    buffer_append_string(&found->text, path);
}

static void set_call_site(struct unit *unit, Dwarf_Die *call, struct source_frame *caller,
                          struct source_frames *found)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        set_source(unit, dwarf_filesrc(files, file, NULL, NULL), line, caller, found);
}

void dwarf_reader_find(struct dwarf_reader *reader, uint64_t address, struct source_frames *found)
{
    const struct range *range = find_range(&reader->unit_ranges, address);
    if (!range)
        return;
    struct unit *unit = &reader->units.items[range->owner];
    if (!unit->indexed)
        index_functions(reader, unit);
    struct source_frame frame = {0};
    Dwarf_Die die;
    range = find_range(&unit->functions, address);
    if (range && dwarf_offdie(dwarf_cu_getdwarf(root_of(unit)->cu), range->owner, &die)) {
        frame.name = add_name(reader, &die, found);
        for (int depth = 1; depth < INLINE_DEPTH_MAX && descend(unit, &die, address); depth++) {
            if (dwarf_tag(&die) != DW_TAG_inlined_subroutine)
                continue;
            set_call_site(unit, &die, &frame, found);
            source_frames_push(found, frame);
            frame = (struct source_frame){.name = add_name(reader, &die, found)};
            /* As when dwz's file is missing. */
            if (!frame.name)
                return;
        }
    }
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0 && line > 0)
        set_source(unit, dwarf_linesrc(row, NULL, NULL), (uint64_t)line, &frame, found);
    source_frames_push(found, frame);
}
