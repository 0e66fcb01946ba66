/*
 * An annotation laid out in rows, as both the command and the viewer show it: a line of source
 * before the instructions that came from it, and arrows from jumps to their targets.
 */
#pragma once

#include "annotate/annotation.h"

enum { JUMP_LANES = 6 };

struct listing_row {
    enum listing_kind {
        LISTING_GAP, /* before another piece of code, or lines that lie far on */
        LISTING_FILE,
        LISTING_ORIGIN, /* the line that the next instructions came from */
        LISTING_INSTRUCTION,
        LISTING_LINE, /* where there are no instructions */
    } kind;
    const struct annotated_instruction *instruction; /* for an origin, the first of them */
    const char *file;
    uint32_t line;
    uint64_t self, calls;
    uint8_t lanes[JUMP_LANES];
    bool is_target;
    int jump; /* -1 if it jumps up within the listing, 1 if down */
};

/* A zeroed one is empty. It points into its annotation. */
struct listing {
    const struct annotation *annotation;
    VECTOR(struct listing_row) rows;
    u32_vector instruction_rows;
    unsigned lanes; /* that are used */
    int address_width;
};

/* Replaces what LISTING held. */
must_check struct error *listing_make(struct listing *listing, const struct annotation *annotation);
void listing_deinit(struct listing *listing);

/* The row of the instruction that holds an address, or -1. */
int listing_row_at(const struct listing *listing, uint64_t address);

/* Where to look for weight. Either may be NULL. */
struct listing_scope {
    const char *function; /* only in what was inlined from it */
    const char *file;     /* only in what came from this line, or was inlined there */
    uint32_t line;
};

/*
 * The row that comes STEP places after FROM, in order of falling self weight and then of calls,
 * going round at the ends; the hottest if FROM has no weight. -1 if no row in SCOPE has any.
 */
int listing_hot_row(const struct listing *listing, int from, int step, struct listing_scope scope);

/* The parts of a row's text, from left to right. Untrusted bytes are not made printable here. */
void listing_append_address(const struct listing *listing, const struct listing_row *row,
                            struct buffer *text);
void listing_append_arrows(const struct listing *listing, const struct listing_row *row, bool ascii,
                           struct buffer *text);
void listing_append_text(const struct listing *listing, const struct listing_row *row,
                         struct buffer *text);
/* What is of less weight to the reader, and may follow the text. */
void listing_append_remark(const struct listing *listing, const struct listing_row *row,
                           struct buffer *text);
