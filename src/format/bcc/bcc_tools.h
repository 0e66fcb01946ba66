/* The tools of bcc whose output has a form of its own, and what all of bcc's readers share. */
#pragma once

#include "format/text/printed_stack.h"

struct bcc_tool {
    /* Whether this line, which is not trimmed, can start the tool's stacks. */
    bool (*is_heading)(struct span line);
    /* Whether this line is one that stands between the frames. */
    bool (*is_row)(struct span line);
    /* Reads HEADING, which is the last line given, and all that follows it. */
    struct error *(*read)(struct printed_stack *stack, struct span heading);
};

extern const struct bcc_tool bcc_memleak, bcc_klockstat, bcc_futexctn, bcc_biostacks, bcc_deadlock,
    bcc_events;

/* For the TEXT after a tool's heading, before which stood LINES_BEFORE lines of something else. */
enum confidence bcc_tool_confidence(const struct bcc_tool *tool, struct span text,
                                    size_t lines_before);

/* A blank line, a comment, or what a tool says as it starts and ends. */
bool bcc_is_chatter(struct span line);
/* The line that stands before each report, if the tool is asked for times. */
bool bcc_is_time_of_day(struct span line);
/* A decimal number times 10^EXPONENT. */
bool bcc_read_scaled(struct span word, unsigned exponent, uint64_t *result);
/* NAME may be written as Python 3 writes bytes. */
void bcc_set_task(struct printed_stack *stack, struct span name, uint32_t pid);
/* A frame, or the tool's word that it lost the stack. */
must_check struct error *bcc_add_frame(struct printed_stack *stack, struct span text);
/* Whether LINE is the last, lacks its newline, and lacks the offset or module of a whole frame. */
bool bcc_frame_is_cut(const struct printed_stack *stack, struct span line);
