/* Reading `perf script` text in the ways that `wick collapse` needs and other commands don't. */
#pragma once

#include "format/import.h"

/* Zeroed options are those of perf_script_importer. */
struct perf_script_options {
    /*
     * Spell names as stackcollapse-perf.pl does where it merely differs, and leave a thread's pid
     * 0 if the text gives only one id.
     */
    bool as_script;
    bool unknown_addresses; /* "[libc.so.6 <27249>]" for "[libc.so.6]" */
    bool source_lines;      /* "main:main.c:9" for "main" */
    bool locate;            /* frames in a program's or library's file keep their addresses */
};

must_check struct error *perf_script_read(struct import *import,
                                          const struct perf_script_options *options);
