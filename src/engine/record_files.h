/*
 * A recording's output files. A .wick file is streamed as samples arrive, unless only a window is
 * kept; the other formats are written when their part of the recording is over.
 */
#pragma once

#include "engine/safety_copy.h"
#include "engine/session.h"

struct record_file {
    const struct record_output *plan;
    unsigned number; /* in its name, or 0 */
    struct output output;
    struct wick_writer *writer; /* if it is streamed */
};

struct record_files {
    const struct record_options *options;
    struct record_file *files;
    unsigned number; /* of the last numbered set */
    size_t completed;
    bool all_streamed;
    struct safety_copy safety_copy; /* while none is streamed to a disk */
};

/* Makes sure that each can be written. What stands at their paths stays, for now. */
must_check struct error *record_files_open(struct record_files *files,
                                           const struct record_options *options);
/* Accepts a zeroed struct. */
void record_files_deinit(struct record_files *files);

/* Brings the streamed files up to date, and puts them at their paths. */
must_check struct error *record_files_flush(struct record_files *files, struct profile *profile);
/* Completes every file, even if one fails, and sorts the profile. */
must_check struct error *record_files_complete(struct record_files *files, struct profile *profile);
/* After record_files_complete: opens the next numbered set. */
must_check struct error *record_files_rotate(struct record_files *files);
/* Writes the profile as it is now to a numbered set, beside the files that are open. */
must_check struct error *record_files_save_copy(struct record_files *files,
                                                const struct profile *profile);
