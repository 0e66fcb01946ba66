/* Fitting long names into narrow frames. */
#pragma once

#include "base/buffer.h"

/* How many terminal columns printable UTF-8 text takes. */
size_t label_width(const char *text);

/*
 * Appends NAME as printable text of at most WIDTH columns. Template arguments go first, then
 * a Rust trait, then namespaces from the left, so that the function's own name stays longest. With
 * ASCII, a cut is marked ".." rather than "…", and other characters become "?".
 */
void label_append(struct buffer *label, const char *name, size_t width, bool ascii);
