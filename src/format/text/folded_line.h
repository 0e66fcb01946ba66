/*
 * One line of folded stacks: the weights at its end, and whether it looks like a stack at all.
 * Almost any line that ends in a number can be read as one, so the look is what tells a file of
 * folded stacks from a log or a table.
 */
#pragma once

#include "format/stream/lines.h"

enum folded_number { FOLDED_NO_NUMBER, FOLDED_NUMBER, FOLDED_NUMBER_TOO_LARGE };

/* Removes the number that ends TEXT, if there is one and something stands before it. */
enum folded_number folded_take_number(struct span *text, struct decimal *value);
/* How many numbers end the line, up to MOST. */
int folded_count_numbers(struct span line, int most);

/*
 * In "main;worker 7  12" the 7 is part of the name, which the two spaces say. wick writes them
 * where every line would otherwise seem to have two weights.
 */
bool folded_weight_is_set_apart(struct span line);

/*
 * A task's name may start with '#', as a comment does. Such a line is a stack if it has frames and
 * a weight, and no blank follows the '#'; or if it has a weight, and one space stands before it.
 */
bool folded_is_comment(struct span line);

enum folded_line_kind {
    FOLDED_COMMENT,   /* or a blank line */
    FOLDED_NO_WEIGHT, /* it can't be read */
    FOLDED_UNLIKELY,  /* it can be read, but looks like prose, a log or a table */
    FOLDED_ONE_FRAME,
    FOLDED_STACK,
};

enum folded_line_kind folded_line_classify(struct span line);

/* How many lines of each kind a text starts with. */
struct folded_tally {
    size_t lines;    /* less comments and blank ones */
    size_t weighted; /* those that can be read */
    size_t one_frame, stacks;
};

struct folded_tally folded_tally_of(const struct input_head *head);
