#include "base/clock.h"
#include "object/search.h"
#include "symbol/dwarf_image.h"
#include "symbol/sorted.h"
#include "symbol/state.h"

#include <malloc.h>

#define IDLE_TIME (30 * SECOND)
/* So that two modules which don't fit together are not loaded by turns without pause. */
#define RELOAD_PAUSE (10 * SECOND)

enum {
    DOWNLOADS_MAX = 4,
    BOUNDED_DWARF_BUDGET = 32 << 20,
    DWARF_BUDGET = 512 << 20,
    /* With one CPU, DWARF waits about a thousand times the nanoseconds that loading it takes. */
    DELAY_PER_DWARF_BYTE = 15000,
};

static struct object_request make_request(struct symbolizer *symbolizer,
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
    struct object_request request = make_request(symbolizer, names);
    cleanup(error_destroy_pointer) struct error *error = object_open(&request, &names->file.object);
    if (error && !names->failure)
        names->failure = strdup(error->message);
}

static bool uses_dwarf(const struct symbolizer *symbolizer, const struct module_names *names)
{
    return !symbolizer->options.no_inline && !names->dwarf_unusable &&
           code_file_has_dwarf(&names->file);
}

/* The build id of what debuginfod is to be asked for; gives its length, or 0. */
static size_t wanted_build_id(const struct module_names *names, uint8_t id[BUILD_ID_MAX])
{
    const struct object *object = names->file.object;
    if (names->fetching == FETCHING_SUPPLEMENT)
        return object_supplement_id(names->file.debug, id);
    memcpy(id, object ? object->build_id : names->module.build_id, BUILD_ID_MAX);
    return object ? object->build_id_size : names->module.build_id_size;
}

static void plan_fetching(struct symbolizer *symbolizer, struct module_names *names)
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

static void find_files(struct symbolizer *symbolizer, struct module_names *names)
{
    names->searched = true;
    symbolizer->searching = names;
    if (!names->file.object)
        open_by_path(symbolizer, names);
    struct object_request request = make_request(symbolizer, names);
    if (names->file.object)
        code_file_find_debug(&names->file, &request);
    symbolizer->searching = NULL;
    plan_fetching(symbolizer, names);
}

static struct error *name_place(struct symbolizer *symbolizer, struct module_names *names,
                                struct place place)
{
    struct code_file *file = &names->file;
    uint32_t location = place_location(symbolizer, names, place);
    enum naming naming = names->fetching ? NAMING_SYMBOL : NAMING_SETTLED;
    uint64_t address = place.address;
    if (!location)
        return NULL;
    if (!file->object || (!names->module.virtual_addresses &&
                          !object_offset_to_address(file->object, place.address, &address))) {
        location_set_unnamed(symbolizer, location, address, naming);
        return NULL;
    }
    struct source_frames *found = &symbolizer->found;
    source_frames_clear(found);
    if (file->go && go_table_find(file->go, address, found)) {
        location_set_frames(symbolizer, location, found, 0, found->frames.count, NAMING_SETTLED);
        return buffer_check(&found->text);
    }
    if (uses_dwarf(symbolizer, names)) {
        naming = NAMING_SYMBOL;
        TRY_ALLOC(vector_push(&names->queries, (struct dwarf_query){address, place.address}));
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

struct error *native_name_places(struct symbolizer *symbolizer, struct module_names *names)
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
    vector_for_each (place, &names->unnamed)
        TRY(name_place(symbolizer, names, *place));
    vector_deinit(&names->unnamed);
    code_file_release_pages(file);
    names->last_use = clock_now();
    return NULL;
}

static struct error *name_all_again(struct symbolizer *symbolizer, struct module_names *names)
{
    code_file_unload(&names->file);
    names->queries.count = 0;
    vector_for_each (row, &symbolizer->profile->locations)
        if (row->has_address && row->module == names->id)
            TRY_ALLOC(vector_push(&names->unnamed, (struct place){row->address, row->generation}));
    return native_name_places(symbolizer, names);
}

void native_stop_fetching(struct symbolizer *symbolizer, struct module_names *names)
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
    native_stop_fetching(symbolizer, names);
    if (!object || is_supplement) {
        file->supplement = object;
        return NULL;
    }
    object_destroy(file->debug);
    file->debug = object;
    file->object = file->object ? file->object : object_retain(object);
    free(TAKE(names->failure));
    struct object_request places = make_request(symbolizer, names);
    code_file_find_debug(file, &places);
    if (code_file_has_dwarf(file))
        plan_fetching(symbolizer, names);
    return name_all_again(symbolizer, names);
}

static struct error *advance_download(struct symbolizer *symbolizer, struct module_names *names)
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

static size_t dwarf_budget(const struct symbolizer *symbolizer)
{
    return symbolizer->options.bounded_memory ? BOUNDED_DWARF_BUDGET : DWARF_BUDGET;
}

static struct error *submit_job(struct symbolizer *symbolizer, struct module_names *names)
{
    struct dwarf_job *job = calloc(1, sizeof(*job));
    TRY_ALLOC(job);
    const struct code_file *file = &names->file;
    *job =
        (struct dwarf_job){.owner = names,
                           .debug = object_retain(file->debug),
                           .supplement = file->supplement ? object_retain(file->supplement) : NULL,
                           .reader = TAKE(names->reader),
                           .queries = names->queries};
    names->queries = (dwarf_query_vector){0};
    vector_sort(&job->queries, compare_addresses);
    names->busy = true;
    symbolizer->bytes_in_jobs += names->dwarf_size;
    dwarf_workers_submit(&symbolizer->workers, job);
    return NULL;
}

/* What waits for symbolizer_finish must not pile up as locations expire and come back. */
static void drop_expired_queries(struct symbolizer *symbolizer, struct module_names *names)
{
    dwarf_query_vector *queries = &names->queries;
    vector_sort(queries, compare_addresses);
    size_t kept = 0;
    vector_for_each (query, queries)
        if ((!kept || queries->items[kept - 1].address != query->address) &&
            place_location(symbolizer, names, (struct place){query->location_address}))
            queries->items[kept++] = *query;
    queries->count = kept;
}

static bool may_submit(const struct symbolizer *symbolizer, const struct module_names *names)
{
    /* Each job may load an image. */
    if (symbolizer->bytes_in_jobs &&
        symbolizer->bytes_in_jobs + names->dwarf_size > dwarf_budget(symbolizer))
        return false;
    if (symbolizer->finishing)
        return true;
    uint64_t delay = symbolizer->shares_cpu ? names->dwarf_size * DELAY_PER_DWARF_BYTE : 0;
    return clock_now() >= MAX(names->next_job_time, symbolizer->start_time + delay);
}

struct error *native_advance(struct symbolizer *symbolizer, struct module_names *names)
{
    if (names->fetching)
        TRY(advance_download(symbolizer, names));
    if (names->queries.count && !uses_dwarf(symbolizer, names))
        vector_deinit(&names->queries);
    if (names->queries.count && !names->busy && !names->fetching) {
        if (!names->dwarf_size)
            names->dwarf_size =
                dwarf_image_size(names->file.debug) + dwarf_image_size(names->file.supplement);
        if (!symbolizer->finishing && names->dwarf_size > dwarf_budget(symbolizer))
            return NULL;
        if (may_submit(symbolizer, names))
            TRY(submit_job(symbolizer, names));
    }
    symbolizer->has_work |= names->fetching || names->queries.count;
    return NULL;
}

/* Drops the readers that were used longest ago. */
static void keep_within_budget(struct symbolizer *symbolizer)
{
    for (;;) {
        struct module_names *oldest = NULL;
        size_t total = 0;
        vector_for_each (names, &symbolizer->modules) {
            total += dwarf_reader_bytes((*names)->reader);
            if ((*names)->reader && (!oldest || (*names)->last_use < oldest->last_use))
                oldest = *names;
        }
        if (!oldest || total <= dwarf_budget(symbolizer))
            return;
        dwarf_reader_destroy(TAKE(oldest->reader));
        oldest->next_job_time = clock_now() + RELOAD_PAUSE;
    }
}

static struct error *merge_job(struct symbolizer *symbolizer, struct dwarf_job *job)
{
    struct module_names *names = job->owner;
    names->busy = false;
    symbolizer->bytes_in_jobs -= names->dwarf_size;
    names->dwarf_unusable = !job->reader;
    if (!job->reader)
        reporter_notice(&symbolizer->notices, "the DWARF in %s is damaged, and is left out",
                        job->debug->path);
    /* At the end, a module has one job. */
    if (!symbolizer->finishing || names->queries.count)
        names->reader = TAKE(job->reader);
    TRY(buffer_check(&job->found.text));
    vector_for_each (query, &job->queries) {
        uint32_t location =
            place_location(symbolizer, names, (struct place){query->location_address});
        if (location)
            location_set_frames(symbolizer, location, &job->found, query->first_frame,
                                query->frame_count, NAMING_SETTLED);
    }
    return NULL;
}

struct error *native_merge_jobs(struct symbolizer *symbolizer, bool wait)
{
    for (size_t merged = 0;; merged++) {
        cleanup(dwarf_job_destroy_pointer) struct dwarf_job *job =
            dwarf_workers_take(&symbolizer->workers, wait && !merged);
        if (!job && merged && !symbolizer->finishing)
            keep_within_budget(symbolizer);
        if (!job)
            return NULL;
        TRY(merge_job(symbolizer, job));
    }
}

void native_tidy(struct symbolizer *symbolizer, uint64_t now)
{
    bool freed = false;
    vector_for_each (item, &symbolizer->modules) {
        struct module_names *names = *item;
        drop_expired_queries(symbolizer, names);
        if (now - names->last_use < IDLE_TIME || !(names->file.loaded || names->reader))
            continue;
        code_file_unload(&names->file);
        dwarf_reader_destroy(TAKE(names->reader));
        freed = true;
    }
    if (freed)
        malloc_trim(0);
}
