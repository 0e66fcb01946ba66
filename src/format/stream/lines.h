/* What the text importers share: reading lines, and accounting for those that made no sense. */
#pragma once

#include "format/import.h"
#include "format/stream/span.h"

enum { QUOTED_LINE_BYTES = 80 };

/* Zeroed but for its first two members, it is ready. */
struct line_reader {
    struct import *import;
    const char *expected; /* what a line should be like, for the remedy */

    uint64_t number;     /* of the last line given */
    bool unterminated;   /* the last line given ends the input without a newline */
    struct error *error; /* why line_next gave false, unless the input ended */

    struct buffer chunk, carry;
    bool may_be_cut;
    struct span rest;
    uint64_t skipped, skipped_reported, first_skipped_number;
    char first_skipped[QUOTED_LINE_BYTES + sizeof("...")];
};

void line_reader_deinit(struct line_reader *reader);

/*
 * Gives the next line as span_take_line does; it lasts until the next call. The profile may be
 * compacted meanwhile.
 */
bool line_next(struct line_reader *reader, struct span *line);

/*
 * For an importer that splits and numbers lines itself: replaces CHUNK with the next whole lines,
 * or with nothing at the end. Only the input's last line, which comes alone, can lack its newline.
 * An overlong line sets *TOO_LONG instead; see line_too_long. It does not touch the profile.
 */
must_check struct error *line_read_chunk(struct line_reader *reader, struct buffer *chunk,
                                         bool *too_long);
/* Between chunks: renews the problem about skipped lines, and calls import_checkpoint. */
must_check struct error *line_checkpoint(struct line_reader *reader);

/* Counts LINE, the last one given, as not understood; if it is unterminated, the input is cut. */
void line_skip(struct line_reader *reader, struct span line);

/* These name the last line given, or for line_too_long the one after it. */
makes_error struct error *line_too_long(const struct line_reader *reader);
makes_error struct error *line_too_deep(const struct line_reader *reader);
makes_error struct error *line_too_heavy(const struct line_reader *reader);

/* Gives the reader's or the profile's failure, or notes in the profile what was skipped or cut. */
must_check struct error *line_reader_finish(struct line_reader *reader);

bool head_is_text(const struct input_head *head);
/* The whole lines of an input's start, or nothing if it is not text. */
struct span head_lines(const struct input_head *head);

/* A comment, as all these formats may have. LINE has no blanks at its start. */
static inline bool line_is_comment(struct span line)
{
    return span_starts(line, "#");
}
