/*
 * The files of the build that a function is from: its binary, debug information and sources. A file
 * is given out only if it can be shown to be of that build. They stay open from one listing to the
 * next, until another module is asked for.
 */
#pragma once

#include "annotate/source_file.h"
#include "symbol/code_file.h"
#include "symbol/dwarf/dwarf_reader.h"
#include "symbol/symbolizer.h"

struct checked_source {
    struct source_file file;
    bool is_shown;
    const char *remark; /* why it is not, or why it may still be another; or NULL */
};

/* A zeroed one has none. */
struct build_files {
    struct module module;
    char *path;
    struct object_request places;
    struct code_file file;
    struct dwarf_reader *dwarf;
    struct error *failure; /* why there is no binary */
    VECTOR(struct checked_source *) sources;
};

/* SYMBOLS may be NULL, and otherwise must outlive FILES. */
must_check struct error *build_files_open(struct build_files *files, const struct profile *profile,
                                          uint32_t module, const struct symbol_options *symbols);
void build_files_deinit(struct build_files *files);

/* The function at a location's address, as the profile or else the binary has it; or NULL. */
must_check struct error *build_files_code(struct build_files *files, const struct profile *profile,
                                          uint64_t address, struct function_code **result);
/* Appends the frames at an ELF address, if debug information is at hand. */
void build_files_frames(struct build_files *files, uint64_t address, struct source_frames *found);
/* NULL only when memory runs out. */
const struct checked_source *build_files_source(struct build_files *files,
                                                const struct profile *profile, const char *path);
