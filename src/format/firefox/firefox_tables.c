#include "format/firefox/firefox_tables.h"

#include "base/cause.h"
#include "base/input_limits.h"
#include "format/code_names.h"

#include <inttypes.h>

/* Most strings belong to markers, so each is decoded only when a frame uses it. */
struct firefox_string {
    struct span text;
    uint32_t id;
};

#define NONE UINT64_MAX /* a cell that is null, -1, or past the end of its column */

struct column {
    struct span text;
    u64_vector cells;
};

enum {
    RESOURCE_LIBRARY,
    FUNCTION_NAME,
    FUNCTION_RESOURCE,
    FUNCTION_FILE,
    FUNCTION_SOURCE,
    FUNCTION_LINE,
    FUNCTION_IS_SCRIPT,
    FRAME_FUNCTION,
    FRAME_LINE,
    FRAME_ADDRESS,
    FRAME_INLINE_DEPTH,
    FRAME_CATEGORY,
    FRAME_OWN_LIBRARY,
    STACK_FRAME,
    STACK_PARENT,
    STACK_PARENT_OFFSET,
    COLUMNS,
};

struct columns {
    struct column of[COLUMNS];
};

static void columns_deinit(struct columns *columns)
{
    for (size_t i = 0; i < COLUMNS; i++)
        vector_deinit(&columns->of[i].cells);
}

void firefox_tables_deinit(struct firefox_tables *tables)
{
    vector_deinit(&tables->strings);
    vector_deinit(&tables->libraries);
    vector_deinit(&tables->sources);
    vector_deinit(&tables->stacks);
}

static uint64_t read_cell(struct json_reader *json, struct span cell)
{
    if (span_is(cell, "true") || span_is(cell, "false"))
        return span_is(cell, "true");
    return span_is(cell, "null") || span_starts(cell, "-") ? NONE : json_read_index(json, cell);
}

/* KEYS name some of TABLE's columns, which go to COLUMNS in that order. The first must be there. */
static struct error *read_columns(struct json_reader *json, struct span table,
                                  const char *const *keys, struct column *columns)
{
    struct span texts[COLUMNS], cell;
    json_members(json, table, keys, texts);
    for (size_t i = 0; keys[i]; i++) {
        columns[i].text = texts[i];
        if (i && !json_present(texts[i]))
            continue;
        struct json_walk walk = json_elements(json, texts[i], keys[i]);
        while (json_next(json, &walk, &cell))
            TRY_ALLOC(vector_push(&columns[i].cells, read_cell(json, cell)));
    }
    return json_reader_check(json);
}

static uint64_t cell_at(const struct column *column, uint64_t row)
{
    return row < column->cells.count ? column->cells.items[row] : NONE;
}

/* A cell that refers to a table of COUNT rows. */
static uint64_t reference_at(struct json_reader *json, const struct column *column, uint64_t row,
                             size_t count)
{
    uint64_t cell = cell_at(column, row);
    if (cell < count || cell == NONE)
        return cell;
    json_fail(json, column->text, "row %" PRIu64 " refers to row %" PRIu64 " of a table of %zu",
              row, cell, count);
    return NONE;
}

static uint32_t string_at(struct firefox_tables *tables, const struct column *column, uint64_t row)
{
    uint64_t index = reference_at(tables->json, column, row, tables->strings.count);
    if (index == NONE)
        return 0;
    struct firefox_string *string = &tables->strings.items[index];
    if (!string->id)
        string->id = json_read_string(tables->json, tables->import->profile, string->text);
    return string->id;
}

static struct error *read_strings(struct firefox_tables *tables, struct span array)
{
    struct json_walk walk = json_elements(tables->json, array, "\"stringArray\"");
    tables->strings.count = 0;
    for (struct span text; json_next(tables->json, &walk, &text);)
        TRY_ALLOC(vector_push(&tables->strings, (struct firefox_string){text}));
    return NULL;
}

static struct error *read_libraries(struct firefox_tables *tables, struct span array)
{
    enum { NAME, PATH, CODE_ID, KEYS };
    struct json_reader *json = tables->json;
    struct profile *profile = tables->import->profile;
    struct json_walk walk = json_elements(json, array, "\"libs\"");
    tables->libraries.count = 0;
    for (struct span library, members[KEYS]; json_next(json, &walk, &library);) {
        json_members(json, library, (const char *[]){"name", "path", "codeId", NULL}, members);
        struct module module = {json_read_string(json, profile, members[PATH]),
                                .virtual_addresses = true};
        if (!module.path)
            module.path = json_read_string(json, profile, members[NAME]);
        module.kind = (uint8_t)kind_of_module_path(profile_string(profile, module.path));
        uint32_t code_id = json_read_string(json, profile, members[CODE_ID]);
        module.build_id_size =
            build_id_from_text(profile_string(profile, code_id), module.build_id);
        TRY_ALLOC(vector_push(&tables->libraries,
                              (struct firefox_library){profile_intern_module(profile, &module)}));
    }
    return NULL;
}

static struct error *read_sources(struct firefox_tables *tables, struct span table)
{
    cleanup(columns_deinit) struct columns columns = {0};
    TRY(read_columns(tables->json, table, (const char *[]){"filename", NULL}, columns.of));
    tables->sources.count = 0;
    for (size_t row = 0; row < columns.of->cells.count; row++)
        TRY_ALLOC(vector_push(&tables->sources, string_at(tables, columns.of, row)));
    return NULL;
}

/*
 * An address counts from its library's first segment, and only the library's file tells where that
 * lies. A file is trusted only by its build id.
 */
static bool find_library(const struct firefox_tables *tables, struct firefox_library *library)
{
    const struct profile *profile = tables->import->profile;
    const struct module *module = &profile->modules.items[library->module];
    const struct symbol_options *symbols = tables->import->symbols;
    if (library->looked_for || !symbols || !module->build_id_size || module->kind == FRAME_KERNEL)
        return library->found;
    struct object_request request = {
        .path = profile_string(profile, module->path),
        .owner = profile->owner,
        .build_id = module->build_id,
        .build_id_size = module->build_id_size,
        .sysroot = symbols->sysroot,
        .directories = symbols->directories,
        .directory_count = symbols->directory_count,
    };
    cleanup(object_destroy_pointer) struct object *object = NULL;
    error_destroy(object_open(&request, &object));
    *library = (struct firefox_library){library->module, true, object != NULL,
                                        object ? object_base_address(object) : 0};
    return library->found;
}

static uint32_t intern_address(struct firefox_tables *tables, struct firefox_library *library,
                               uint64_t address, struct frame frame)
{
    struct profile *profile = tables->import->profile;
    char name[320];
    snprintf(name, sizeof(name), "%.256s+0x%" PRIx64, profile_module_name(profile, library->module),
             address);
    frame.name = profile_intern_string(profile, name);
    frame.flags = FRAME_UNNAMED;
    if (!find_library(tables, library)) {
        tables->unnamed = tables->unnamed ? tables->unnamed : library->module;
        return profile_intern_named(profile, library->module, &frame, 1);
    }
    uint32_t location =
        profile_intern_location(profile, library->module, library->base + address, 0);
    if (location)
        profile_set_frames(profile, location, &frame, 1, NAMING_SETTLED);
    tables->has_addresses = true;
    return location;
}

static struct firefox_library *library_of_frame(struct firefox_tables *tables,
                                                const struct column *columns, uint64_t row)
{
    const struct column *column = &columns[FRAME_OWN_LIBRARY];
    if (!json_present(column->text)) {
        row = cell_at(&columns[FUNCTION_RESOURCE], cell_at(&columns[FRAME_FUNCTION], row));
        column = &columns[RESOURCE_LIBRARY];
    }
    uint64_t index = reference_at(tables->json, column, row, tables->libraries.count);
    return index == NONE ? NULL : &tables->libraries.items[index];
}

static uint32_t file_of_function(struct firefox_tables *tables, const struct column *columns,
                                 uint64_t row)
{
    uint64_t source =
        reference_at(tables->json, &columns[FUNCTION_SOURCE], row, tables->sources.count);
    return source == NONE ? string_at(tables, &columns[FUNCTION_FILE], row)
                          : tables->sources.items[source];
}

static uint32_t intern_frame(struct firefox_tables *tables, const struct column *columns,
                             uint64_t row)
{
    struct profile *profile = tables->import->profile;
    uint64_t function = reference_at(tables->json, &columns[FRAME_FUNCTION], row,
                                     columns[FUNCTION_NAME].cells.count);
    struct firefox_library *library = library_of_frame(tables, columns, row);
    uint32_t module = library ? library->module : 0;
    uint64_t kind = cell_at(&columns[FUNCTION_IS_SCRIPT], function) == true
                        ? FRAME_JIT
                        : profile->modules.items[module].kind;
    /* wick's own categories are its kinds of frame. */
    if (tables->from_wick && cell_at(&columns[FRAME_CATEGORY], row) < FRAME_KIND_COUNT)
        kind = cell_at(&columns[FRAME_CATEGORY], row);
    uint32_t name = string_at(tables, &columns[FUNCTION_NAME], function);
    struct frame frame =
        frame_from_name(profile, name ? name : profile_intern_string(profile, "[unknown]"),
                        file_of_function(tables, columns, function), (enum frame_kind)kind);
    uint64_t line = cell_at(&columns[FRAME_LINE], row);
    line = line == NONE ? cell_at(&columns[FUNCTION_LINE], function) : line;
    frame.line = line <= UINT32_MAX ? (uint32_t)line : 0;
    uint64_t depth = cell_at(&columns[FRAME_INLINE_DEPTH], row);
    frame.flags = depth && depth != NONE ? FRAME_INLINED : 0;
    uint64_t address = cell_at(&columns[FRAME_ADDRESS], row);
    if (module && address != NONE && starts_with(profile_string(profile, name), "0x"))
        return intern_address(tables, library, address, frame);
    return profile_intern_named(profile, module, &frame, 1);
}

/* A row's parent comes before it. */
static struct error *intern_stacks(struct firefox_tables *tables, const struct column *columns)
{
    struct json_reader *json = tables->json;
    cleanup_vector u32_vector locations = {0};
    cleanup_vector u32_vector depths = {0};
    TRY_ALLOC(vector_resize(&locations, columns[FRAME_FUNCTION].cells.count));
    bool by_offset = json_present(columns[STACK_PARENT_OFFSET].text);
    const struct column *parents = &columns[by_offset ? STACK_PARENT_OFFSET : STACK_PARENT];
    if (parents->cells.count != columns[STACK_FRAME].cells.count)
        json_fail(json, parents->text, "the stacks do not have one \"prefix\" each");
    tables->stacks.count = 0;
    for (size_t row = 0; row < parents->cells.count && !json->error; row++) {
        uint64_t frame = reference_at(json, &columns[STACK_FRAME], row, locations.count);
        uint64_t cell = parents->cells.items[row], parent = by_offset ? row - cell : cell;
        bool is_root = cell == NONE || (by_offset && !cell);
        if (frame == NONE || (!is_root && parent >= row)) {
            json_fail(json, parents->text, "stack %zu lacks its frame, or comes before its caller",
                      row);
            break;
        }
        TRY_ALLOC(vector_push(&depths, is_root ? 1 : depths.items[parent] + 1));
        if (depths.items[row] > LIMIT_STACK_DEPTH)
            json_fail(json, parents->text, "a stack is deeper than the limit of %u",
                      LIMIT_STACK_DEPTH);
        if (!locations.items[frame])
            locations.items[frame] = intern_frame(tables, columns, frame);
        uint32_t stack = profile_intern_stack(tables->import->profile,
                                              is_root ? 0 : tables->stacks.items[parent],
                                              locations.items[frame]);
        TRY_ALLOC(vector_push(&tables->stacks, stack));
    }
    return json_reader_check(json);
}

struct error *firefox_read_tables(struct firefox_tables *tables, struct span owner)
{
    enum { STACKS, FRAMES, FUNCTIONS, RESOURCES, SOURCES, STRINGS, LIBRARIES, KEYS };
    static const char *const keys[] = {"stackTable", "frameTable",  "funcTable", "resourceTable",
                                       "sources",    "stringArray", "libs",      NULL};
    static const char *const function_keys[] = {"name",       "resource", "fileName", "source",
                                                "lineNumber", "isJS",     NULL};
    static const char *const frame_keys[] = {"func",     "line", "address", "inlineDepth",
                                             "category", "lib",  NULL};
    static const char *const stack_keys[] = {"frame", "prefix", "prefixOffset", NULL};
    struct json_reader *json = tables->json;
    struct span members[KEYS];
    json_members(json, owner, keys, members);
    if (json_present(members[STRINGS]))
        TRY(read_strings(tables, members[STRINGS]));
    if (json_present(members[LIBRARIES]))
        TRY(read_libraries(tables, members[LIBRARIES]));
    if (json_present(members[SOURCES]))
        TRY(read_sources(tables, members[SOURCES]));
    if (!json_present(members[STACKS]))
        return json_reader_check(json);
    cleanup(columns_deinit) struct columns columns = {0};
    if (json_present(json_member(json, members[RESOURCES], "lib")))
        TRY(read_columns(json, members[RESOURCES], (const char *[]){"lib", NULL},
                         &columns.of[RESOURCE_LIBRARY]));
    TRY(read_columns(json, members[FUNCTIONS], function_keys, &columns.of[FUNCTION_NAME]));
    TRY(read_columns(json, members[FRAMES], frame_keys, &columns.of[FRAME_FUNCTION]));
    TRY(read_columns(json, members[STACKS], stack_keys, &columns.of[STACK_FRAME]));
    return intern_stacks(tables, columns.of);
}

uint32_t firefox_stack(struct firefox_tables *tables, struct span cell)
{
    uint64_t row = read_cell(tables->json, cell);
    if (row < tables->stacks.count)
        return tables->stacks.items[row];
    if (row != NONE)
        json_fail(tables->json, cell, "stack %" PRIu64 " is not among the %zu stacks", row,
                  tables->stacks.count);
    return 0;
}

struct error *firefox_name_addresses(struct firefox_tables *tables)
{
    struct import *import = tables->import;
    if (tables->has_addresses)
        TRY(symbolize_again(import->profile, import->symbols, import->reporter));
    if (!tables->unnamed)
        return NULL;
    cleanup_free char *what = string_printf(
        "it was saved without the names of its functions, and some of the files that ran are not "
        "here, such as %s",
        profile_module_name(import->profile, tables->unnamed));
    TRY_ALLOC(what);
    profile_set_problem(import->profile, "firefox-addresses", what,
                        remedy_for(CAUSE_UNNAMED_IN_FIREFOX));
    return NULL;
}
