/* Which of a module's files debuginfod is asked for, and what becomes of them. */
#include "object/search.h"
#include "symbol/state.h"

enum { DOWNLOADS_MAX = 4 };

/* The build id of what debuginfod is to be asked for; gives its length, or 0. */
static size_t wanted_build_id(const struct module_names *names, uint8_t id[BUILD_ID_MAX])
{
    const struct object *object = names->file.object;
    if (names->fetching == FETCHING_SUPPLEMENT)
        return object_supplement_id(names->file.debug, id);
    memcpy(id, object ? object->build_id : names->module.build_id, BUILD_ID_MAX);
    return object ? object->build_id_size : names->module.build_id_size;
}

void fetching_plan(struct symbolizer *symbolizer, struct module_names *names)
{
    const struct code_file *file = &names->file;
    bool has_symbols = file->debug || (file->object && object_has_section(file->object, ".symtab"));
    uint8_t id[BUILD_ID_MAX];
    if (code_file_has_dwarf(file))
        names->fetching = file->supplement ? FETCHING_NOTHING : FETCHING_SUPPLEMENT;
    else
        names->fetching = FETCHING_DEBUG_FILE;
    if (!symbolizer->downloads_wanted || (has_symbols && symbolizer->options.no_inline) ||
        !wanted_build_id(names, id))
        names->fetching = FETCHING_NOTHING;
}

void fetching_stop(struct symbolizer *symbolizer, struct module_names *names)
{
    symbolizer->download_count -= names->download.pid != 0;
    download_deinit(&names->download);
    names->fetching = FETCHING_NOTHING;
}

static struct error *use_download(struct symbolizer *symbolizer, struct module_names *names)
{
    uint8_t id[BUILD_ID_MAX];
    struct code_file *file = &names->file;
    bool is_supplement = names->fetching == FETCHING_SUPPLEMENT;
    struct object *object = NULL;
    if (names->download.path.length && (!is_supplement || file->debug)) {
        struct object_request request = {.path = buffer_string(&names->download.path),
                                         .build_id = id,
                                         .build_id_size = wanted_build_id(names, id)};
        cleanup(error_destroy_pointer) struct error *error = object_open(&request, &object);
        if (error)
            reporter_notice(&symbolizer->notices, "%s", error->message);
    }
    fetching_stop(symbolizer, names);
    if (!object || is_supplement) {
        file->supplement = object;
        return NULL;
    }
    object_destroy(file->debug);
    file->debug = object;
    file->object = file->object ? file->object : object_retain(object);
    free(TAKE(names->failure));
    struct object_request places = native_request(symbolizer, names);
    code_file_find_debug(file, &places);
    if (code_file_has_dwarf(file))
        fetching_plan(symbolizer, names);
    return native_name_again(symbolizer, names);
}

struct error *fetching_advance(struct symbolizer *symbolizer, struct module_names *names)
{
    if (names->download.pid)
        return download_has_ended(&names->download) ? use_download(symbolizer, names) : NULL;
    if (symbolizer->download_count == DOWNLOADS_MAX)
        return NULL;
    uint8_t id[BUILD_ID_MAX];
    cleanup(error_destroy_pointer) struct error *error =
        download_start(id, wanted_build_id(names, id), &names->download);
    if (error) {
        reporter_notice(&symbolizer->notices, "%s", error->message);
        names->fetching = FETCHING_NOTHING;
    }
    symbolizer->download_count += !error;
    return NULL;
}
