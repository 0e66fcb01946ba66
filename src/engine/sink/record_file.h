/*
 * One file of a recording, which outlives what happens to it meanwhile. The recorded command may
 * remove it or its folder, as `git clean` does, or write over it, and a second recording may take
 * its name. It is then written again from the open descriptor, or from a nameless spare if its very
 * bytes were changed. What others have put at its path stays, and it takes a free name instead.
 */
#pragma once

#include "base/os/folder.h"
#include "engine/export.h"

/* A zeroed one is closed. The caller sets the first four members, and they last through a close. */
struct record_file {
    const struct folder *folder;
    const struct exporter *exporter;
    const struct reporter *reporter; /* is told when the file is put back, or gets another name */
    bool keeps_spare;

    char *base; /* the name that it should have in the folder */
    struct output output;
    uint64_t size;
    struct output spare;    /* the same bytes, while there is room for them */
    bool overwritten;       /* others have changed `output`, which is therefore left alone */
    uint64_t missing_since; /* when it was first seen to have no name */
};

/* Opens PATH, which may be a pipe or a device. A file that is there now will be replaced. */
must_check struct error *record_file_open_given(struct record_file *file, const char *path,
                                                bool keep_old);
/* Opens BASE in the folder, which is made again if it has gone. No file will be replaced. */
must_check struct error *record_file_open_new(struct record_file *file, const char *base);
void record_file_close(struct record_file *file);

/* False for a pipe or a device, and when it is closed. */
bool record_file_is_on_disk(const struct record_file *file);

/* Adds BYTES. The file is at its path from the first call on. After an error, `size` is as before.
 */
must_check struct error *record_file_append(struct record_file *file, const struct buffer *bytes);
/* Writes PROFILE as the whole file. */
must_check struct error *record_file_export(struct record_file *file, const struct profile *profile,
                                            const struct export_options *options);
/* Sees to it that the file, as it was written, is at `output.name`. */
must_check struct error *record_file_restore(struct record_file *file);

/* Whether the `size` bytes that were written can still be had, and appends them to OUTPUT. */
bool record_file_can_be_copied(const struct record_file *file);
must_check struct error *record_file_copy(const struct record_file *file, struct output *output);
