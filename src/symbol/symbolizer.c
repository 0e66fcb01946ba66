#include "base/clock.h"
#include "base/os/thread.h"
#include "model/eviction.h"
#include "symbol/state.h"

#include <poll.h>

#define TIDY_INTERVAL (5 * SECOND)
#define PROBLEMS_INTERVAL (3 * SECOND)
/* How long finishing waits for debuginfod: at the end of a recording, and for a stored profile. */
#define LIVE_DOWNLOAD_WAIT (5 * SECOND)
#define DOWNLOAD_WAIT (15 * SECOND)

enum {
    NOTICES_MAX = 20,
    DOWNLOAD_POLL_MILLISECONDS = 5,
    /* Renewing the problems takes at most one part in this many of a recording's time. */
    PROBLEMS_COST_RATIO = 1000,
};

static void pass_notice_on(void *context, const char *message)
{
    struct symbolizer *symbolizer = context;
    if (symbolizer->searching && !symbolizer->searching->failure)
        symbolizer->searching->failure = strdup(message);
    uint64_t hash = hash_bytes(message, strlen(message));
    struct map *given = &symbolizer->notices_given;
    if (given->count < NOTICES_MAX && !map_find(given, hash) && map_set(given, hash, 1))
        reporter_notice(symbolizer->reporter, "%s", message);
}

static struct error *check_folder(const char *role, const char *path)
{
    struct stat status;
    if (path && (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)))
        return error_create(ERROR_FAILED, "%s %s: there is no such folder", role, path);
    return NULL;
}

static struct error *check_file(const char *role, const char *path)
{
    struct stat status;
    if (path && (stat(path, &status) != 0 || S_ISDIR(status.st_mode)))
        return error_create(ERROR_FAILED, "%s %s: there is no such file", role, path);
    return NULL;
}

static void destroy_module(struct symbolizer *symbolizer, struct module_names *names)
{
    fetching_stop(symbolizer, names);
    code_file_deinit(&names->file);
    dwarf_reader_destroy(names->reader);
    jit_names_destroy(names->jit);
    vector_deinit(&names->unnamed);
    vector_deinit(&names->queries);
    free(names->path);
    free(names->failure);
    free(names->remedy);
    free(names);
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    profile_release(symbolizer->profile, symbolizer);
    dwarf_workers_deinit(&symbolizer->workers);
    vector_for_each (names, &symbolizer->modules)
        destroy_module(symbolizer, *names);
    vector_deinit(&symbolizer->modules);
    map_deinit(&symbolizer->module_by_id);
    map_deinit(&symbolizer->notices_given);
    kernel_names_deinit(&symbolizer->kernel);
    source_frames_deinit(&symbolizer->found);
    code_keeper_deinit(&symbolizer->keeper);
    free(symbolizer);
}

/* A module that a worker is busy with stays until its job is back. */
static void drop_forgotten_modules(struct symbolizer *symbolizer)
{
    size_t kept = 0;
    vector_for_each (names, &symbolizer->modules) {
        if ((*names)->id || (*names)->busy)
            symbolizer->modules.items[kept++] = *names;
        else
            destroy_module(symbolizer, *names);
    }
    symbolizer->modules.count = kept;
}

/* After compaction, looks each module up again by what it is. */
static struct error *renumber_modules(void *context)
{
    struct symbolizer *symbolizer = context;
    const struct profile *profile = symbolizer->profile;
    symbolizer->locations_seen = 0;
    code_keeper_renumbered(&symbolizer->keeper);
    map_deinit(&symbolizer->module_by_id);
    bool indexed = true;
    vector_for_each (item, &symbolizer->modules) {
        struct module_names *names = *item;
        names->module.path = string_table_find(&profile->strings, names->path, strlen(names->path));
        bool kept = names->id && (names->module.path || !names->path[0]);
        names->id = kept ? profile_find_module(profile, &names->module) : 0;
        names->locations_tried = 0;
        if (names->id)
            indexed &= map_set_pointer(&symbolizer->module_by_id, names->id, names);
    }
    drop_forgotten_modules(symbolizer);
    TRY_ALLOC(indexed);
    return NULL;
}

struct error *symbolizer_create(struct profile *profile, const struct symbol_options *options,
                                bool live, const struct reporter *reporter,
                                struct symbolizer **result)
{
    TRY(check_folder("the sysroot", options ? options->sysroot : NULL));
    TRY(check_file("the kallsyms file", options ? options->kallsyms : NULL));
    /* A program that is being recorded may write its map later. */
    TRY(check_file("the perf map", options && !live ? options->perf_map : NULL));
    for (size_t i = 0; options && i < options->directory_count; i++)
        TRY(check_folder("the symbols folder", options->directories[i]));
    cleanup(symbolizer_destroy_pointer) struct symbolizer *symbolizer =
        calloc(1, sizeof(*symbolizer));
    TRY_ALLOC(symbolizer);
    *symbolizer = (struct symbolizer){
        .profile = profile,
        .options = options ? *options : (struct symbol_options){0},
        .reporter = reporter,
        .live = live,
        .shares_cpu = live && usable_cpu_count() == 1 && !(options && options->bounded_memory),
        .start_time = clock_now(),
        .kernel = {.options = &symbolizer->options, .reporter = &symbolizer->notices, .live = live},
        .downloads_wanted = downloads_are_wanted(),
        .notices = {.notice = pass_notice_on, .context = symbolizer}};
    symbolizer->next_problems_time =
        symbolizer->start_time + PROBLEMS_INTERVAL * (symbolizer->shares_cpu ? 10 : 1);
    dwarf_workers_init(&symbolizer->workers);
    TRY(profile_watch(profile, renumber_modules, symbolizer));
    *result = TAKE(symbolizer);
    return NULL;
}

/* A file that is named for one of the profile's processes is that process's alone. */
static bool perf_map_applies(const struct symbolizer *symbolizer, const struct module *module)
{
    const char *name = path_base(symbolizer->options.perf_map);
    const char *digits = name + strcspn(name, "0123456789");
    uint64_t pid =
        starts_with(name, "perf-") || starts_with(name, "jit-") ? strtoull(digits, NULL, 10) : 0;
    if (!pid || pid == module->pid)
        return true;
    vector_for_each (other, &symbolizer->profile->modules)
        if (other->kind == FRAME_JIT && other->pid == pid)
            return false;
    return true;
}

static struct error *find_module(struct symbolizer *symbolizer, uint32_t id,
                                 struct module_names **result)
{
    if ((*result = map_get_pointer(&symbolizer->module_by_id, id)))
        return NULL;
    const struct module *module = &symbolizer->profile->modules.items[id];
    cleanup_free struct module_names *created = calloc(1, sizeof(*created));
    TRY_ALLOC(created && vector_push(&symbolizer->modules, created));
    struct module_names *names = TAKE(created);
    names->module = *module;
    names->path = strdup(profile_string(symbolizer->profile, module->path));
    if (!names->path) {
        destroy_module(symbolizer, symbolizer->modules.items[--symbolizer->modules.count]);
        return error_no_memory();
    }
    names->id = id;
    TRY_ALLOC(map_set_pointer(&symbolizer->module_by_id, id, names));
    *result = names;
    /* `perf inject` turns JIT code into ordinary libraries. */
    if (module->kind != FRAME_JIT || ends_with(names->path, ".so"))
        return NULL;
    TRY(jit_names_create(module->pid, symbolizer->profile->owner, symbolizer->live,
                         &symbolizer->options, &symbolizer->notices, &names->jit));
    if (symbolizer->options.perf_map && perf_map_applies(symbolizer, module))
        TRY(jit_names_use_file(names->jit, symbolizer->options.perf_map));
    return NULL;
}

struct error *symbolizer_add_file(struct symbolizer *symbolizer, uint32_t module,
                                  struct object *object)
{
    struct module_names *names;
    TRY(find_module(symbolizer, module, &names));
    struct code_file *file = &names->file;
    if (!object || file->object == object || (file->object && code_file_is_unchanged(file)))
        return NULL;
    fetching_stop(symbolizer, names);
    code_file_deinit(file);
    file->object = object_retain(object);
    /* The file was missing or overwritten when its locations were named, and is back. */
    bool had_searched = names->searched;
    names->searched = false;
    free(TAKE(names->failure));
    names->dwarf_unusable = false;
    symbolizer->has_work = true;
    return had_searched ? native_queue_all(symbolizer, names) : NULL;
}

struct error *symbolizer_code_file(struct symbolizer *symbolizer, uint32_t module,
                                   struct code_file **file)
{
    struct module_names *names = map_get_pointer(&symbolizer->module_by_id, module);
    *file = NULL;
    return names && names->file.object ? native_load_file(symbolizer, names, file) : NULL;
}

struct error *symbolizer_add_jit(struct symbolizer *symbolizer, uint32_t module, uint32_t pid,
                                 const char *jitdump)
{
    struct module_names *names;
    TRY(find_module(symbolizer, module, &names));
    return names->jit ? jit_names_add_process(names->jit, pid, jitdump) : NULL;
}

static struct jit_names *find_jit(struct symbolizer *symbolizer, uint32_t module)
{
    const struct module_names *names = map_get_pointer(&symbolizer->module_by_id, module);
    return names ? names->jit : NULL;
}

void symbolizer_set_jit_mapped_time(struct symbolizer *symbolizer, uint32_t module, uint64_t time)
{
    struct jit_names *jit = find_jit(symbolizer, module);
    if (jit)
        jit_names_set_mapped_time(jit, time);
}

bool symbolizer_has_jitdump(struct symbolizer *symbolizer, uint32_t module)
{
    struct jit_names *jit = find_jit(symbolizer, module);
    return jit && jit_names_has_dump(jit);
}

bool symbolizer_jit_frame_data(struct symbolizer *symbolizer, uint32_t module, uint64_t address,
                               uint64_t time, struct jit_frame_data *data)
{
    struct jit_names *jit = find_jit(symbolizer, module);
    return jit && jit_names_frame_data(jit, address, time, data);
}

void symbolizer_end_jit(struct symbolizer *symbolizer, uint32_t module)
{
    struct jit_names *jit = find_jit(symbolizer, module);
    if (jit)
        jit_names_end(jit);
    symbolizer->has_work = true;
}

uint32_t symbolizer_jit_generation(struct symbolizer *symbolizer, uint32_t module, uint64_t address,
                                   uint64_t time)
{
    struct jit_names *jit = find_jit(symbolizer, module);
    return jit ? jit_names_generation(jit, address, time) : 0;
}

struct error *symbolizer_kernel_name(struct symbolizer *symbolizer, uint64_t address,
                                     const char **name)
{
    return kernel_names_find(&symbolizer->kernel, symbolizer->profile, address, name);
}

struct error *symbolizer_add_kernel_symbol(struct symbolizer *symbolizer, uint64_t address,
                                           uint64_t size, const char *name)
{
    return kernel_names_announce(&symbolizer->kernel, address, size, name);
}

/* Hands each new location to its module. */
static struct error *collect_locations(struct symbolizer *symbolizer)
{
    struct profile *profile = symbolizer->profile;
    for (; symbolizer->locations_seen < profile->locations.count; symbolizer->locations_seen++) {
        uint32_t id = (uint32_t)symbolizer->locations_seen;
        const struct location row = profile->locations.items[id];
        if (!row.has_address || (row.naming != NAMING_NONE && !symbolizer->again))
            continue;
        if (!row.module) {
            location_set_unnamed(symbolizer, id, row.address, NAMING_SETTLED);
            continue;
        }
        struct module_names *names;
        TRY(find_module(symbolizer, row.module, &names));
        TRY_ALLOC(vector_push(&names->unnamed, (struct location_key){row.address, row.generation}));
        symbolizer->has_work = true;
    }
    return NULL;
}

static struct error *name_kernel_locations(struct symbolizer *symbolizer,
                                           struct module_names *names)
{
    vector_for_each (key, &names->unnamed) {
        uint32_t location = location_of_key(symbolizer, names, *key);
        const char *name = NULL;
        if (!location || location_has_name(symbolizer->profile, location))
            continue;
        TRY(kernel_names_find(&symbolizer->kernel, symbolizer->profile, key->address, &name));
        if (name)
            location_set_symbol(symbolizer, location, name);
        else
            location_set_unnamed(symbolizer, location, key->address, NAMING_SETTLED);
    }
    vector_deinit(&names->unnamed);
    return NULL;
}

/* A location that has no name yet is tried again whenever the map has grown. */
static void name_jit_locations(struct symbolizer *symbolizer, struct module_names *names)
{
    if (!names->unnamed.count)
        return;
    if (symbolizer->finishing)
        jit_names_end(names->jit);
    else
        jit_names_read(names->jit);
    size_t kept = names->codes_tried == jit_names_count(names->jit) ? names->locations_tried : 0;
    for (size_t i = kept; i < names->unnamed.count; i++) {
        struct location_key key = names->unnamed.items[i];
        uint32_t location = location_of_key(symbolizer, names, key);
        if (!location || location_has_name(symbolizer->profile, location))
            continue;
        const char *name = jit_names_find(names->jit, key.address, key.generation);
        if (name) {
            location_set_symbol(symbolizer, location, name);
        } else {
            location_set_unnamed(symbolizer, location, key.address, NAMING_SYMBOL);
            names->unnamed.items[kept++] = key;
        }
    }
    names->unnamed.count = names->locations_tried = kept;
    names->codes_tried = jit_names_count(names->jit);
}

static struct error *advance(struct symbolizer *symbolizer)
{
    TRY(collect_locations(symbolizer));
    TRY(dwarf_jobs_merge(symbolizer, false));
    if (!symbolizer->has_work)
        return NULL;
    symbolizer->has_work = false;
    /* The kernel comes last, so that the workers are busy while its symbols are read. */
    vector_for_each (item, &symbolizer->modules) {
        struct module_names *names = *item;
        if (names->jit) {
            name_jit_locations(symbolizer, names);
        } else if (names->id && names->module.kind != FRAME_KERNEL) {
            TRY(native_name_new(symbolizer, names));
            if (names->fetching)
                TRY(fetching_advance(symbolizer, names));
            symbolizer->has_work |= names->fetching != FETCHING_NOTHING;
            TRY(dwarf_jobs_advance(symbolizer, names));
        }
    }
    vector_for_each (names, &symbolizer->modules)
        if ((*names)->module.kind == FRAME_KERNEL)
            TRY(name_kernel_locations(symbolizer, *names));
    return error_first(buffer_check(&symbolizer->found.text), profile_check(symbolizer->profile));
}

void symbolizer_expire_problems(struct symbolizer *symbolizer)
{
    symbolizer->next_problems_time = 0;
}

/* A server can't be told better names later, so an interval's end waits a moment for them. */
static struct error *await_workers(struct symbolizer *symbolizer)
{
    uint64_t deadline = clock_now() + 250 * MILLISECOND;
    while (symbolizer->workers.outstanding && clock_now() < deadline) {
        poll(NULL, 0, 5);
        TRY(advance(symbolizer));
    }
    return NULL;
}

struct error *symbolizer_update(struct symbolizer *symbolizer)
{
    uint64_t now = clock_now();
    if (now >= symbolizer->next_tidy_time) {
        symbolizer->next_tidy_time = now + TIDY_INTERVAL;
        drop_forgotten_modules(symbolizer);
        vector_for_each (names, &symbolizer->modules)
            dwarf_jobs_drop_expired(symbolizer, *names);
        native_tidy(symbolizer, now);
        /* A map may have grown without any new location. */
        symbolizer->has_work = true;
    }
    TRY(advance(symbolizer));
    bool ends_interval = !symbolizer->next_problems_time;
    if (symbolizer->options.for_server && ends_interval)
        TRY(await_workers(symbolizer));
    if (symbolizer->live)
        TRY(native_keep_hot_code(symbolizer));
    if (symbolizer->live && now >= symbolizer->next_problems_time) {
        uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
        TRY(renew_name_problems(symbolizer));
        uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - before;
        symbolizer->next_problems_time = now + MAX(PROBLEMS_INTERVAL, cost * PROBLEMS_COST_RATIO);
    }
    return NULL;
}

static void give_up_downloads(struct symbolizer *symbolizer)
{
    symbolizer->downloads_wanted = false;
    vector_for_each (names, &symbolizer->modules) {
        if ((*names)->fetching) {
            (*names)->fetch_timed_out = true;
            fetching_stop(symbolizer, *names);
            reporter_notice(&symbolizer->notices, "debuginfod is slow, and was not waited for");
        }
    }
}

struct error *symbolizer_finish(struct symbolizer *symbolizer)
{
    symbolizer->finishing = symbolizer->has_work = true;
    TRY(advance(symbolizer));
    if (symbolizer->live)
        TRY(native_keep_hot_code(symbolizer));
    uint64_t deadline = clock_now() + (symbolizer->live ? LIVE_DOWNLOAD_WAIT : DOWNLOAD_WAIT);
    while (symbolizer->has_work || symbolizer->workers.outstanding) {
        bool downloading = symbolizer->download_count > 0;
        reporter_progress(symbolizer->reporter,
                          downloading ? "waiting for debuginfod" : "reading debug information", 0,
                          0);
        if (downloading)
            poll(NULL, 0, DOWNLOAD_POLL_MILLISECONDS);
        else
            TRY(dwarf_jobs_merge(symbolizer, true));
        TRY(advance(symbolizer));
        if (clock_now() > deadline)
            give_up_downloads(symbolizer);
    }
    reporter_progress(symbolizer->reporter, NULL, 0, 0);
    symbolizer->finishing = false;
    drop_forgotten_modules(symbolizer);
    vector_for_each (location, &symbolizer->profile->locations)
        if (location->naming == NAMING_SYMBOL)
            location->naming = NAMING_SETTLED;
    return renew_name_problems(symbolizer);
}

struct error *symbolize_again(struct profile *profile, const struct symbol_options *options,
                              const struct reporter *reporter)
{
    cleanup(symbolizer_destroy_pointer) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(profile, options, false, reporter, &symbolizer));
    symbolizer->again = true;
    return symbolizer_finish(symbolizer);
}
