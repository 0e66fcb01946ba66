/*
 * Tells whether a text is stacks with one frame a line, each followed by its count. A list of words
 * with a few numbers among them has that form too, so the lines must also look like frames.
 */
#pragma once

#include "format/text/printed_frame.h"

struct stack_tally {
    size_t stacks;       /* frames, then a count */
    size_t frames;       /* in those stacks */
    size_t clear_frames; /* those of them that are LIKE_A_FRAME */
    size_t set_apart;    /* stacks that a blank line follows */
    size_t others;       /* lines that are no part of a stack */

    size_t open_frames, open_clear_frames; /* of the stack whose count has not come */
    bool after_count;
};

void stack_tally_add(struct stack_tally *tally, struct span line);
/* For a line that the caller knows to be a frame or a task. */
void stack_tally_add_frame(struct stack_tally *tally, enum frame_likeness likeness);

/* Whether the text is stacks, if nothing else in it names the tool that wrote it. */
bool stack_tally_convinces(const struct stack_tally *tally);
