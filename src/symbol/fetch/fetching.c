/* Asks debuginfod for the file that a module lacks, and puts the answer to use. */
#include "symbol/state.h"

enum { DOWNLOADS_MAX = 4 };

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
                                         .build_id_size = native_wanted_build_id(names, id)};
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
        native_plan_fetching(symbolizer, names);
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
        download_start(id, native_wanted_build_id(names, id), &names->download);
    if (error) {
        reporter_notice(&symbolizer->notices, "%s", error->message);
        names->fetching = FETCHING_NOTHING;
    }
    symbolizer->download_count += !error;
    return NULL;
}
