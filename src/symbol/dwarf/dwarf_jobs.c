/* When each module's DWARF is read, within a budget of memory, and how the answers come back. */
#include "base/clock.h"
#include "base/search/sorted.h"
#include "symbol/dwarf/dwarf_image.h"
#include "symbol/state.h"

/* So that two modules which don't fit together are not loaded by turns without pause. */
#define RELOAD_PAUSE (10 * SECOND)

enum {
    BOUNDED_DWARF_BUDGET = 32 << 20,
    DWARF_BUDGET = 512 << 20,
    /* With one CPU, DWARF waits about 400 times the nanoseconds that loading it takes. */
    DELAY_PER_DWARF_BYTE = 6000,
};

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
                           .places = native_request(symbolizer, names),
                           .reader = TAKE(names->reader),
                           .queries = names->queries};
    job->places.reporter = NULL; /* it is for this thread alone */
    names->queries = (dwarf_query_vector){0};
    vector_sort(&job->queries, compare_addresses);
    names->busy = true;
    symbolizer->bytes_in_jobs += names->dwarf_size;
    dwarf_workers_submit(&symbolizer->workers, job);
    return NULL;
}

void dwarf_jobs_drop_expired(struct symbolizer *symbolizer, struct module_names *names)
{
    dwarf_query_vector *queries = &names->queries;
    vector_sort(queries, compare_addresses);
    size_t kept = 0;
    vector_for_each (query, queries)
        if ((!kept || queries->items[kept - 1].address != query->address) &&
            location_of_key(symbolizer, names, (struct location_key){query->location_address}))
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

struct error *dwarf_jobs_advance(struct symbolizer *symbolizer, struct module_names *names)
{
    if (names->queries.count && !native_uses_dwarf(symbolizer, names))
        vector_deinit(&names->queries);
    if (!names->queries.count)
        return NULL;
    if (!names->busy && !names->fetching) {
        if (!names->dwarf_size)
            names->dwarf_size =
                dwarf_image_size(names->file.debug) + dwarf_image_size(names->file.supplement);
        if ((!symbolizer->finishing || symbolizer->options.for_server) &&
            names->dwarf_size > dwarf_budget(symbolizer))
            return NULL;
        if (may_submit(symbolizer, names))
            return submit_job(symbolizer, names);
    }
    symbolizer->has_work = true;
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
    /* A file that was overwritten is not damaged, and the module may have a good copy by now. */
    bool is_damaged = !job->reader && object_is_unchanged(job->debug);
    names->dwarf_unusable = !job->reader && job->debug == names->file.debug;
    if (is_damaged)
        reporter_notice(&symbolizer->notices, "the DWARF in %s is damaged, and is left out",
                        job->debug->path);
    const char *missing = job->reader ? dwarf_reader_missing_file(job->reader) : NULL;
    if (missing)
        reporter_notice(&symbolizer->notices,
                        "inlined functions of %s are left out: no %s or %s.dwp of this build was "
                        "found; put either beside it",
                        names->path, missing, path_base(names->path));
    /* At the end, a module has one job. */
    if (!symbolizer->finishing || names->queries.count)
        names->reader = TAKE(job->reader);
    TRY(buffer_check(&job->found.text));
    vector_for_each (query, &job->queries) {
        uint32_t location =
            location_of_key(symbolizer, names, (struct location_key){query->location_address});
        if (location)
            location_set_frames(symbolizer, location, &job->found, query->first_frame,
                                query->frame_count, NAMING_SETTLED);
        if (symbolizer->live && !symbolizer->options.for_server)
            TRY(code_keeper_hash_sources(&symbolizer->keeper, symbolizer->profile, &names->file,
                                         location));
    }
    return NULL;
}

struct error *dwarf_jobs_merge(struct symbolizer *symbolizer, bool wait)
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
