/*
 * One function's instructions and lines, each with its weight in a view. Where the profile has no
 * addresses or the code can't be had, there are only lines; and without those, only addresses.
 */
#pragma once

#include "annotate/build_files.h"
#include "annotate/weights.h"
#include "machine/instruction.h"

/* A line of source that code came from. Its strings are never NULL. */
struct origin {
    const char *file;
    uint32_t line;              /* 0 if it is not known */
    const char *function;       /* which the line is in */
    const struct origin *outer; /* the line that this function was inlined at, or NULL */
};

struct annotated_instruction {
    uint64_t address; /* as objdump prints it */
    unsigned length;
    const char *text;
    uint64_t self, calls;
    const struct origin *origin; /* or NULL */
    enum flow flow;
    bool is_system_call;
    uint64_t target;         /* of a direct jump or call, or 0 */
    const char *target_name; /* if that lies outside the function; or NULL */
    /* Where most of `calls` went, or NULL. */
    const char *callee, *callee_module;
    bool starts_piece; /* the compiler's pieces of a function, and its namesakes, lie apart */
};

struct annotated_line {
    const char *file;
    uint32_t line;
    const char *function;
    uint64_t self, calls;
};

struct annotation_request {
    const char *name;   /* NULL for the function with most self weight */
    const char *module; /* the last part of its path, or "" for any */
    bool prefers_own;   /* see weigher_find_holder */
    bool no_inline;     /* inlined code belongs to the line of its call */
    /* With a build: the function at this ELF address is listed too, even if it has no samples. */
    uint64_t build, address;
    const struct symbol_options *symbols; /* or NULL */
};

/* A zeroed one is empty. It needs neither the view nor the profile once it is made. */
struct annotation {
    const char *function, *module; /* NULL if there is no such function in the view */
    const char *inlined; /* the function that was asked for, if it is only inlined in this one */
    uint64_t build;
    uint64_t self, total;
    bool has_code;      /* otherwise `instructions` are sampled addresses, with no text */
    bool has_all_lines; /* otherwise only sampled instructions have an origin */
    VECTOR(struct annotated_instruction) instructions; /* by rising address */
    VECTOR(struct annotated_line) lines;               /* by file and line */
    VECTOR(const char *) notes;                        /* on what is left out, and why */

    struct build_files files;
    struct arena arena;
    bool out_of_memory;
};

/* Replaces what ANNOTATION held. VIEW must not be reversed. */
must_check struct error *annotation_make(struct annotation *annotation, const struct view *view,
                                         const struct annotation_request *request);
void annotation_deinit(struct annotation *annotation);

/* The instruction that holds an address, or NULL. */
struct annotated_instruction *annotation_instruction_at(const struct annotation *annotation,
                                                        uint64_t address);
/* NULL if no instruction or sample is known to be of that line. */
const struct annotated_line *annotation_line(const struct annotation *annotation, const char *file,
                                             uint32_t line);
/* The text of a file that `lines` names, or NULL if it is not to be shown. */
const struct source_file *annotation_source(const struct annotation *annotation, const char *file);
