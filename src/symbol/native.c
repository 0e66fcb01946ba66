/* Finds the files of programs and libraries, and names their locations from symbols. */
#include "base/clock.h"
#include "base/search/sorted.h"
#include "object/search.h"
#include "symbol/state.h"

#include <malloc.h>

#define IDLE_TIME (30 * SECOND)

struct object_request native_request(struct symbolizer *symbolizer,
                                     const struct module_names *names)
{
    return (struct object_request){.path = names->path,
                                   .owner = symbolizer->profile->owner,
                                   .build_id = names->module.build_id,
                                   .build_id_size = names->module.build_id_size,
                                   .identity = names->module.identity,
                                   .sysroot = symbolizer->options.sysroot,
                                   .directories = symbolizer->options.directories,
                                   .directory_count = symbolizer->options.directory_count,
                                   .reporter = &symbolizer->notices};
}

static void open_vdso(struct module_names *names)
{
    cleanup(object_destroy_pointer) struct object *vdso = NULL;
    error_destroy(object_open_vdso(&vdso));
    /* Without a build id, it could be a 32-bit process's or another kernel's. */
    if (vdso && object_has_build_id(vdso, names->module.build_id, names->module.build_id_size))
        names->file.object = TAKE(vdso);
}

static void open_by_path(struct symbolizer *symbolizer, struct module_names *names)
{
    if (string_equal(names->path, "[vdso]"))
        open_vdso(names);
    if (names->file.object || (!names->path[0] && !names->module.build_id_size))
        return;
    struct object_request request = native_request(symbolizer, names);
    cleanup(error_destroy_pointer) struct error *error = object_open(&request, &names->file.object);
    if (error && !names->failure)
        names->failure = strdup(error->message);
}

bool native_uses_dwarf(const struct symbolizer *symbolizer, const struct module_names *names)
{
    return !symbolizer->options.no_inline && !names->dwarf_unusable &&
           code_file_has_dwarf(&names->file);
}

size_t native_wanted_build_id(const struct module_names *names, uint8_t id[BUILD_ID_MAX])
{
    const struct object *object = names->file.object;
    if (names->fetching == FETCHING_SUPPLEMENT)
        return object_supplement_id(names->file.debug, id);
    memcpy(id, object ? object->build_id : names->module.build_id, BUILD_ID_MAX);
    return object ? object->build_id_size : names->module.build_id_size;
}

void native_plan_fetching(struct symbolizer *symbolizer, struct module_names *names)
{
    const struct code_file *file = &names->file;
    bool has_symbols = file->debug || (file->object && object_has_section(file->object, ".symtab"));
    uint8_t id[BUILD_ID_MAX];
    if (code_file_has_dwarf(file))
        names->fetching = file->supplement ? FETCHING_NOTHING : FETCHING_SUPPLEMENT;
    else
        names->fetching = FETCHING_DEBUG_FILE;
    if (!symbolizer->downloads_wanted || (has_symbols && symbolizer->options.no_inline) ||
        !native_wanted_build_id(names, id))
        names->fetching = FETCHING_NOTHING;
}

static void find_files(struct symbolizer *symbolizer, struct module_names *names)
{
    names->searched = true;
    symbolizer->searching = names;
    if (!names->file.object)
        open_by_path(symbolizer, names);
    struct object_request request = native_request(symbolizer, names);
    if (names->file.object)
        code_file_find_debug(&names->file, &request);
    symbolizer->searching = NULL;
    native_plan_fetching(symbolizer, names);
}

static struct error *name_location(struct symbolizer *symbolizer, struct module_names *names,
                                   struct location_key key)
{
    struct code_file *file = &names->file;
    uint32_t location = location_of_key(symbolizer, names, key);
    enum naming naming = names->fetching ? NAMING_SYMBOL : NAMING_SETTLED;
    uint64_t address = key.address;
    if (!location)
        return NULL;
    if (!file->object || (!names->module.virtual_addresses &&
                          !object_offset_to_address(file->object, key.address, &address))) {
        location_set_unnamed(symbolizer, location, address, naming);
        return NULL;
    }
    bool keeps_code = symbolizer->live && !symbolizer->options.for_server;
    if (keeps_code)
        TRY(code_keeper_offer(&symbolizer->keeper, symbolizer->profile, file, names->id,
                              key.address));
    struct source_frames *found = &symbolizer->found;
    source_frames_clear(found);
    if (file->go && go_table_find(file->go, address, found)) {
        location_set_frames(symbolizer, location, found, 0, found->frames.count, NAMING_SETTLED);
        if (keeps_code)
            TRY(code_keeper_hash_sources(&symbolizer->keeper, symbolizer->profile, file, location));
        return buffer_check(&found->text);
    }
    if (native_uses_dwarf(symbolizer, names)) {
        naming = NAMING_SYMBOL;
        TRY_ALLOC(vector_push(&names->queries, (struct dwarf_query){address, key.address}));
    }
    if (location_has_name(symbolizer->profile, location))
        return NULL;
    source_frames_push(found, (struct source_frame){.name = source_frames_begin_text(found)});
    uint64_t start;
    if (code_file_append_name(file, address, &found->text))
        location_set_frames(symbolizer, location, found, 0, found->frames.count, naming);
    else if (code_file_function_start(file, address, &start))
        location_set_start(symbolizer, location, start, naming);
    else
        location_set_unnamed(symbolizer, location, address, naming);
    return buffer_check(&found->text);
}

struct error *native_name_new(struct symbolizer *symbolizer, struct module_names *names)
{
    if (!names->unnamed.count)
        return NULL;
    if (!names->searched)
        find_files(symbolizer, names);
    struct code_file *file = &names->file;
    if (file->object && !code_file_is_unchanged(file)) {
        code_file_deinit(file);
        free(names->failure);
        names->failure = string_printf("%s was overwritten during the recording", names->path);
        names->fetching = names->download.pid ? names->fetching : FETCHING_NOTHING;
    }
    if (file->object)
        TRY(code_file_load(file));
    vector_sort(&names->unnamed, compare_addresses);
    vector_for_each (key, &names->unnamed)
        TRY(name_location(symbolizer, names, *key));
    vector_deinit(&names->unnamed);
    code_file_release_pages(file);
    names->last_use = clock_now();
    return NULL;
}

struct error *native_load_file(struct symbolizer *symbolizer, struct module_names *names,
                               struct code_file **file)
{
    if (!names->searched)
        find_files(symbolizer, names);
    names->last_use = clock_now();
    if (!names->file.loaded && !code_file_is_unchanged(&names->file))
        return NULL;
    *file = &names->file;
    return code_file_load(*file);
}

struct error *native_queue_all(struct symbolizer *symbolizer, struct module_names *names)
{
    names->queries.count = 0;
    vector_for_each (row, &symbolizer->profile->locations)
        if (row->has_address && row->module == names->id)
            TRY_ALLOC(
                vector_push(&names->unnamed, (struct location_key){row->address, row->generation}));
    return NULL;
}

struct error *native_name_again(struct symbolizer *symbolizer, struct module_names *names)
{
    code_file_unload(&names->file);
    TRY(native_queue_all(symbolizer, names));
    return native_name_new(symbolizer, names);
}

struct error *native_keep_hot_code(struct symbolizer *symbolizer)
{
    cleanup_vector u32_vector hot = {0};
    struct profile *profile = symbolizer->profile;
    if (symbolizer->options.for_server)
        return NULL;
    TRY(code_keeper_find_hot(&symbolizer->keeper, profile, &hot));
    vector_for_each (id, &hot) {
        const struct location *location = &profile->locations.items[*id];
        struct module_names *names = map_get_pointer(&symbolizer->module_by_id, location->module);
        if (!names || !names->file.object ||
            code_store_find(&profile->code, module_build(&names->module), location->address))
            continue;
        TRY(code_file_load(&names->file));
        TRY(code_keeper_keep(&symbolizer->keeper, profile, &names->file, names->id,
                             location->address));
        code_file_release_pages(&names->file);
        names->last_use = clock_now();
    }
    return NULL;
}

void native_tidy(struct symbolizer *symbolizer, uint64_t now)
{
    bool freed = false;
    vector_for_each (item, &symbolizer->modules) {
        struct module_names *names = *item;
        if (now - names->last_use < IDLE_TIME || !(names->file.loaded || names->reader))
            continue;
        code_file_unload(&names->file);
        dwarf_reader_destroy(TAKE(names->reader));
        freed = true;
    }
    if (freed)
        malloc_trim(0);
}
