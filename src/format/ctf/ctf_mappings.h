/*
 * perf's CTF keeps only the start and the path of a mapping: no length, offset or protection. The
 * rest is worked out from the file's own segments, or else from where the next mapping starts.
 */
#pragma once

#include "format/perf_data/perf_recording.h"

/* Starts zeroed, but for the first three members. */
struct ctf_mappings {
    const struct symbol_options *symbols; /* or NULL */
    bool same_host;
    uid_t owner;     /* of the trace */
    bool used_files; /* a file was trusted by its path alone */

    struct string_table paths;
    VECTOR(struct file_shape) shapes; /* by the id in `paths` */
    VECTOR(struct process_starts) processes;
    struct map process_indexes; /* by pid, counted from 1 */
};

void ctf_mappings_deinit(struct ctf_mappings *mappings);

/* Fills in the length and offset of RECORD. A length of 0 means that it maps no code. */
must_check struct error *ctf_mappings_complete(struct ctf_mappings *mappings,
                                               struct record *record);
