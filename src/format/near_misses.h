/* Telling the user what an input is, when it is no profile that wick reads. */
#pragma once

#include "format/import.h"

/* Go's profiles in text are full of numbers, and would pass for folded stacks or perf's text. */
bool is_go_text(const struct input_head *head);
/* Appends what follows "FILE is ". HEAD is not empty. */
void describe_unknown_head(const struct input_head *head, struct buffer *found);
