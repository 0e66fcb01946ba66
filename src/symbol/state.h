/* The inside of a symbolizer, shared by the files that make it up. */
#pragma once

#include "symbol/code/keeper.h"
#include "symbol/code_file.h"
#include "symbol/dwarf/dwarf_workers.h"
#include "symbol/fetch/download.h"
#include "symbol/jit/jit_names.h"
#include "symbol/kernel/kernel_names.h"

/* A location of a known module, in a form that outlasts compaction. */
struct location_key {
    uint64_t address;
    uint32_t generation;
};

/* What debuginfod is being asked for. */
enum fetching { FETCHING_NOTHING, FETCHING_DEBUG_FILE, FETCHING_SUPPLEMENT };

struct module_names {
    uint32_t id; /* in the profile; 0 once compaction has dropped it */
    struct module module;
    char *path;
    VECTOR(struct location_key)
    unnamed; /* new locations; for JIT code, all that still lack a name */

    /* A program or a library. */
    struct code_file file;
    bool searched;
    char *failure; /* why there is no file, or why one was passed over */
    char *remedy;  /* for missing symbols, once it has been worked out */
    uint64_t last_use;

    dwarf_query_vector queries; /* for its next job */
    struct dwarf_reader *reader;
    bool busy; /* a worker has a job of its, and the reader */
    bool dwarf_unusable;
    uint64_t dwarf_size, next_job_time;

    enum fetching fetching;
    struct download download;
    bool fetch_timed_out;

    /* JIT code. */
    struct jit_names *jit;
    size_t locations_tried, codes_tried;
};

struct symbolizer {
    struct profile *profile;
    struct symbol_options options;
    const struct reporter *reporter;
    bool live;
    bool again;      /* the locations have names already, which must not get worse */
    bool finishing;  /* nothing is put off any longer */
    bool shares_cpu; /* with the workload, which would feel any work that can wait */
    uint64_t start_time;

    size_t locations_seen;
    VECTOR(struct module_names *) modules;
    struct map module_by_id;
    bool has_work; /* some module may have something left to do */
    uint64_t next_tidy_time, next_problems_time;

    struct kernel_names kernel;
    struct dwarf_workers workers;
    uint64_t bytes_in_jobs;
    bool downloads_wanted;
    size_t download_count;

    /* Passes each notice on once, and files it under the module that is being searched for. */
    struct reporter notices;
    struct module_names *searching;
    struct map notices_given;

    struct source_frames found;
    struct code_keeper keeper; /* only if `live` */
};

/* frames.c: putting names into the profile. */

/* The location's id, or 0 if compaction has dropped it. */
uint32_t location_of_key(const struct symbolizer *symbolizer, const struct module_names *names,
                         struct location_key key);
bool location_has_name(const struct profile *profile, uint32_t location);
/* Sets COUNT frames of FOUND from FIRST on. A function that has a name keeps it. */
void location_set_frames(struct symbolizer *symbolizer, uint32_t location,
                         struct source_frames *found, size_t first, size_t count,
                         enum naming naming);
/* One frame, from a symbol that may be mangled. */
void location_set_symbol(struct symbolizer *symbolizer, uint32_t location, const char *symbol);
/* "module+0xSTART", for a function that has no symbol. */
void location_set_start(struct symbolizer *symbolizer, uint32_t location, uint64_t start,
                        enum naming naming);
/* "module+0xADDRESS", unless the location has frames. */
void location_set_unnamed(struct symbolizer *symbolizer, uint32_t location, uint64_t address,
                          enum naming naming);

/* native.c: programs and libraries. */

/* Names the module's new locations from symbols, and queues them for DWARF. */
must_check struct error *native_name_new(struct symbolizer *symbolizer, struct module_names *names);
/* Sets *FILE to the module's, with its symbols, unless it has been overwritten. */
must_check struct error *native_load_file(struct symbolizer *symbolizer, struct module_names *names,
                                          struct code_file **file);
/* Makes all the module's locations count as new. */
must_check struct error *native_queue_all(struct symbolizer *symbolizer,
                                          struct module_names *names);
/* Names all its locations, once it has a better file. */
must_check struct error *native_name_again(struct symbolizer *symbolizer,
                                           struct module_names *names);
/* Where to look for the module's files. */
struct object_request native_request(struct symbolizer *symbolizer,
                                     const struct module_names *names);
bool native_uses_dwarf(const struct symbolizer *symbolizer, const struct module_names *names);
/* Sets `fetching` to what the module still lacks. */
void native_plan_fetching(struct symbolizer *symbolizer, struct module_names *names);
/* The build id of what debuginfod is to be asked for; gives its length, or 0. */
size_t native_wanted_build_id(const struct module_names *names, uint8_t id[BUILD_ID_MAX]);
/* Keeps the code of functions that have become hot. */
must_check struct error *native_keep_hot_code(struct symbolizer *symbolizer);
/* Frees tables and DWARF that are idle. */
void native_tidy(struct symbolizer *symbolizer, uint64_t now);

/* fetching.c: debuginfod. */

/* Starts the download, or uses it once it has ended. */
must_check struct error *fetching_advance(struct symbolizer *symbolizer,
                                          struct module_names *names);
void fetching_stop(struct symbolizer *symbolizer, struct module_names *names);

/* dwarf_jobs.c */

/* Hands the module's queries to a worker, or sets `has_work` if they must wait for now. */
must_check struct error *dwarf_jobs_advance(struct symbolizer *symbolizer,
                                            struct module_names *names);
/* Merges the jobs that workers have finished; with WAIT, the next one to finish. */
must_check struct error *dwarf_jobs_merge(struct symbolizer *symbolizer, bool wait);
/* What waits for symbolizer_finish must not pile up as locations expire and come back. */
void dwarf_jobs_drop_expired(struct symbolizer *symbolizer, struct module_names *names);

/* problems.c */

must_check struct error *renew_name_problems(struct symbolizer *symbolizer);

/* remedies.c */

const char *kernel_remedy(const struct symbolizer *symbolizer);
/* PROGRAM is the name of the process. */
const char *jit_remedy(const struct symbolizer *symbolizer, const char *program);
void append_native_remedy(const struct symbolizer *symbolizer, struct module_names *names,
                          struct buffer *what, struct buffer *fix);
