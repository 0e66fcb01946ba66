/*
 * The first half of reading `perf script` text: from a chunk of lines to one token for each. It
 * needs neither the profile nor the lines before, so each thread has a scanner of its own.
 */
#pragma once

#include "format/perf_script/perf_script_line.h"
#include "format/perf_script/perf_script_read.h"
#include "format/text/text_cache.h"

/* What all frames of one function have in common. */
struct perf_symbol {
    /* Where the samples' builder keeps its location, in any task and in a Java task. */
    uint32_t locations[2];
    /* The function, then those that were inlined into it; each ends in a newline. */
    struct span names;
    struct span module;
    uint64_t address; /* if `located` */
    uint8_t kind;     /* enum frame_kind */
    bool unnamed, inlined, located, has_module;
};

/* A frame line, as the scanner remembers it. */
struct perf_frame_token {
    uint32_t symbol;  /* 0 for none */
    uint32_t address; /* its low half, which tells whether two frames are at one address */
};

struct perf_token {
    uint8_t kind;    /* enum perf_line_kind */
    uint32_t offset; /* of the line in the chunk */
    struct perf_frame_token frame;
};

/* Zeroed but for `options`, it is ready. */
struct perf_scanner {
    const struct perf_script_options *options;
    struct buffer chunk;
    VECTOR(struct perf_token) tokens;
    VECTOR(struct script_header) headers; /* one for each token that is a header, in order */
    VECTOR(struct perf_symbol) symbols;   /* 0 is blank */

    struct text_cache lines, symbol_keys;
    struct arena texts;
    struct buffer scratch;
};

/* Replaces the tokens and headers with those of `chunk`. */
must_check struct error *perf_scanner_scan(struct perf_scanner *scanner);
/* Drops every symbol. */
void perf_scanner_forget(struct perf_scanner *scanner);
void perf_scanner_deinit(struct perf_scanner *scanner);

static inline struct span perf_token_line(const struct perf_scanner *scanner,
                                          const struct perf_token *token)
{
    struct span rest =
        span_over(scanner->chunk.data + token->offset, scanner->chunk.length - token->offset);
    return span_take_line(&rest);
}
