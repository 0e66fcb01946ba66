/* Reading a profile of any format. A new format is one file and one row in registry.c. */
#pragma once

#include "format/stream/input.h"
#include "symbol/symbolizer.h"

struct import {
    struct input *input;
    struct profile *profile; /* empty at first */
    const struct symbol_options *symbols;
    const struct reporter *reporter;
    /* See import_checkpoint; or NULL. */
    struct error *(*checkpoint)(void *context);
    void *context;
};

/* The start of an input. */
struct input_head {
    const char *bytes;
    size_t size;
    bool whole;            /* nothing follows; otherwise the last line may be cut */
    const char *directory; /* its path if the input is one, which has no bytes; else NULL */
};

enum confidence {
    CONFIDENCE_NONE,
    CONFIDENCE_WEAK,    /* taken only if no more bytes bring a better match */
    CONFIDENCE_LIKELY,  /* text that has the format's shape */
    CONFIDENCE_CERTAIN, /* a magic number or a signature */
};

struct importer {
    const char *name;  /* "format" in `wick info --json` */
    const char *title; /* for messages: "perf script text" */
    enum confidence (*detect)(const struct input_head *head);
    /*
     * Adds events and samples. For input that ends early it keeps what it has, sets `truncated` and
     * succeeds; what else the user should know becomes a problem of the profile. Errors need not
     * name the input.
     */
    struct error *(*read)(struct import *import);
    bool names_addresses; /* it applies the symbol options itself */
};

/*
 * An importer that can read an endless stream calls this between samples, at least once per peek.
 * The profile may be compacted: see model/eviction.h for how to keep an id across that.
 */
static inline struct error *import_checkpoint(struct import *import)
{
    return import->checkpoint ? import->checkpoint(import->context) : NULL;
}

/* By its `name`. */
must_check struct error *importer_named(const char *name, const struct importer **importer);
/* Tells the format by content. */
must_check struct error *import_detect(struct input *input, const struct importer **importer);
/* Reads the input with IMPORTER, or the one that its content calls for, and sorts the profile. */
must_check struct error *import_run(struct import *import, const struct importer *importer);

extern const struct importer wick_file_importer, perf_data_importer, ctf_importer, jfr_importer,
    trace_importer, firefox_importer, pprof_importer, speedscope_importer, cpuprofile_importer,
    perf_script_importer, bcc_importer, bpftrace_importer, dtrace_importer, backtraces_importer,
    plain_stacks_importer, folded_importer;
