/* The text of a source file that a profile names. */
#pragma once

#include "base/vector.h"
#include "model/profile.h"

/* A zeroed file has no lines. */
struct source_file {
    struct buffer named; /* the path as the profile has it */
    const char *path;    /* the end of that which was found, or NULL */
    struct error *error; /* why none was */
    uint64_t modified;   /* nanoseconds since 1970 */
    struct buffer text;
    u32_vector starts;
};

/*
 * Reads PATH, unless it is the file that is held. If it does not exist, the longest end of it that
 * exists under the working directory stands in. Whoever wrote the path into PROFILE must be
 * allowed to read it.
 */
void source_file_load(struct source_file *file, const char *path, const struct profile *profile);
void source_file_deinit(struct source_file *file);

/* Appends a line, counted from 1, with tabs as spaces. */
void source_file_append_line(const struct source_file *file, uint32_t line, struct buffer *text);
