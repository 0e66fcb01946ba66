/*
 * The lines of `perf script` text, each judged by itself. Any field may be missing, and names hold
 * spaces, so fields are told apart by their form and by the widths that perf pads them to.
 */
#pragma once

#include "format/stream/span.h"

enum perf_line_kind {
    PERF_LINE_JUNK,
    PERF_LINE_BLANK,
    PERF_LINE_COMMENT,
    PERF_LINE_EXTRA,       /* registers, instructions, source text: nothing that a profile holds */
    PERF_LINE_RECORD,      /* not a sample, such as PERF_RECORD_MMAP */
    PERF_LINE_HEADER,      /* starts a sample, and has a time or an event */
    PERF_LINE_BARE_HEADER, /* has neither, so almost any line could be one */
    PERF_LINE_FRAME,       /* of a call chain */
    PERF_LINE_LONE_FRAME,  /* padded as a whole sample is, under -F ip,sym without call chains */
    PERF_LINE_SOURCE,      /* the file and line of the frame above */
};

enum script_header_fields {
    PERF_FIELD_PID = 1,
    PERF_FIELD_TID = 2,
    PERF_FIELD_CPU = 4,
    PERF_FIELD_TIME = 8,
    PERF_FIELD_PERIOD = 16,
    PERF_FIELD_EVENT = 32,
};

struct script_header {
    struct span comm, event;
    struct span frame; /* of a sample without a call chain, from its address on; or empty */
    uint64_t time, period;
    uint32_t pid, tid, cpu;
    unsigned fields; /* enum script_header_fields */
};

struct script_frame {
    uint64_t address;
    struct span symbol; /* without its offset; empty if the text has no such field */
    struct span module; /* likewise */
    bool inlined;       /* says perf */
    bool blank;         /* the symbol field is there, and empty */
};

struct script_source_line {
    struct span text; /* all of it, but for the mark that sets `inlined` */
    struct span file; /* empty if perf knew none */
    uint32_t line;
    bool inlined;
};

/* HEADER is filled for the two kinds of header, and its `frame` for a lone frame. */
enum perf_line_kind perf_line_classify(struct span line, struct script_header *header);
bool script_frame_parse(struct span text, struct script_frame *frame);
bool script_source_line_parse(struct span line, struct script_source_line *source);
