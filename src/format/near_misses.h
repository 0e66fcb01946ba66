/* Telling the user what an input is, when it is no profile that wick reads. */
#pragma once

#include "base/cause.h"
#include "format/import.h"

/* What follows "FILE is " for a format that wick knows and does not read; else NULL. */
const char *describe_foreign_format(const struct input_head *head);
/* Appends what follows "FILE is ". HEAD is not empty. */
enum cause describe_unknown_head(const struct input_head *head, struct buffer *found);
