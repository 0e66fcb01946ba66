/*
 * Turns records into rows of a profile: orders them, follows processes and their mappings, unwinds
 * samples and has their locations named. Live capture, perf.data and CTF all come through here. One
 * thread calls all of this. The profile may be compacted between any two calls.
 */
#pragma once

#include "ingest/record.h"
#include "symbol/symbolizer.h"

/* A process runs a runtime that eBPF should read; see `describe` in runtime/runtime.h. */
struct runtime_notice {
    uint32_t pid;
    const char *map_name;
    const void *value;
    bool replaces; /* else a value that the map already has may be newer, and stays */
};

/* What a live back end can learn from ingest. */
struct ingest_listener {
    /*
     * What the unwinder learnt: this thread's stack, at SP, needs nothing from TOP upwards. Called
     * when that is first known, and when it changes; with UINT64_MAX if a copy proved too short.
     */
    void (*stack_top)(void *context, uint32_t tid, uint64_t sp, uint64_t top);
    /* Likewise, when they are first known and when they change. */
    void (*large_frames)(void *context, uint32_t tid, const struct large_frames *frames);
    void (*runtime)(void *context, const struct runtime_notice *notice);
    void *context;
    /* The process has loaded a runtime that has these; see `idle_threads` in runtime/runtime.h. */
    void (*idle_threads)(void *context, uint32_t pid, const char *const *names);
};

struct ingest_options {
    bool live;        /* the processes run on this machine, now: /proc may be asked */
    unsigned machine; /* EM_X86_64 or EM_AARCH64; others can't be unwound, but call chains work */
    bool user_only, kernel_only;
    bool keep_command_lines;
    uint64_t clock_offset; /* if live: clock_now(), less the records' clock */
    const struct symbol_options *symbols;
    const struct reporter *reporter;
    struct ingest_listener listener; /* members may be NULL */
};

struct ingest;

/* PROFILE, and what OPTIONS points to, must outlive it. The caller adds the events. */
must_check struct error *ingest_create(struct profile *profile,
                                       const struct ingest_options *options,
                                       struct ingest **result);
void ingest_destroy(struct ingest *ingest);
DEFINE_DESTROY_POINTER(ingest)

/*
 * Queues a copy of RECORD and of all that it points to. When live, a mapped file is opened at once,
 * while its process may still be there.
 */
must_check struct error *ingest_push(struct ingest *ingest, const struct record *record);
/* Handles the queued records up to TIME, in order. Equal times keep the order of their pushes. */
must_check struct error *ingest_advance(struct ingest *ingest, uint64_t time);

/* A sample or a note, with its ids in the profile. They last until the next compaction. */
struct resolved_record {
    const struct record *record;
    uint32_t stack, thread; /* a note's stack is 0 */
};

/*
 * As ingest_advance, but stops at each record that has an attachment, and adds no row for it. That
 * record lasts until the next call; it is NULL when there are no more.
 */
must_check struct error *ingest_next(struct ingest *ingest, uint64_t time,
                                     struct resolved_record *result);
/* Unwinds a sample now, or finds a note's thread, and adds no row. */
must_check struct error *ingest_resolve(struct ingest *ingest, const struct record *record,
                                        struct resolved_record *result);

/* Handles RECORD now, with no copy, for a caller that does its own ordering. */
must_check struct error *ingest_handle(struct ingest *ingest, const struct record *record);
/*
 * Reads now what the sample's runtime will soon have changed, if it has such a thing. The sample's
 * snapshot lasts until the next call of any function here.
 */
must_check struct error *ingest_poll_runtime(struct ingest *ingest, struct record *record);
/* Whether the mapping that was pushed last is of a runtime that ingest_poll_runtime would read. */
bool ingest_maps_polled_runtime(const struct ingest *ingest);
/* A file that wick has made in memory. Other processes may map it, but no path leads to it. */
must_check struct error *ingest_add_own_file(struct ingest *ingest, uint64_t inode,
                                             const void *bytes, size_t size);
/*
 * Whether JIT code was mapped after TIME, or shortly before it ran in a runtime that is read after
 * its samples. Such a process must be looked at before it has gone.
 */
bool ingest_awaits_jit(const struct ingest *ingest, uint64_t time);
/* Whether a thread of the process has yet to exit, by the records that have been handled. */
bool ingest_process_runs(const struct ingest *ingest, uint32_t pid);

/* Learns a running process's threads, names, parent, command line and mappings from /proc. */
must_check struct error *ingest_add_running_process(struct ingest *ingest, uint32_t pid,
                                                    uint64_t time);

/* The kernel function at ADDRESS, or NULL. It lasts until the next call. */
must_check struct error *ingest_kernel_name(struct ingest *ingest, uint64_t address,
                                            const char **name);

/* The file of a location, and the ELF address there. *FILE is as from symbolizer_code_file. */
must_check struct error *ingest_find_code(struct ingest *ingest, const struct location *location,
                                          struct code_file **file, uint64_t *address);
/* The same for a process's ADDRESS, if it lies among a file's variables; and that file's module. */
must_check struct error *ingest_find_data(struct ingest *ingest, uint32_t pid, uint64_t address,
                                          uint32_t *module, struct code_file **file,
                                          uint64_t *inside);

/* Names the new locations and renews the profile's problems. Call it before the profile is read. */
must_check struct error *ingest_update(struct ingest *ingest);
/* The same, but the problems of names too, which are otherwise renewed only now and then. */
must_check struct error *ingest_end_interval(struct ingest *ingest);
/* From now on, the problems are those of the samples that follow. */
must_check struct error *ingest_begin_interval(struct ingest *ingest);
/* After ingest_finish: the problems of cut stacks become those of all the intervals together. */
must_check struct error *ingest_report_totals(struct ingest *ingest);
/* Handles all that is queued, settles the names and the problems, and sorts the profile. */
must_check struct error *ingest_finish(struct ingest *ingest);
