/* A function's weight by line of source. */
#pragma once

#include "query/view.h"

struct line_weight {
    uint32_t line;
    uint64_t self, total; /* a line counts once per stack */
};

struct lines {
    VECTOR(struct line_weight) rows; /* in the function's file, by rising line */
    uint64_t total;                  /* of the function, lines known or not */
};

/* Of the view's slice. With NO_INLINE, what was inlined at a line is that line's own. */
must_check struct error *lines_find(struct lines *lines, const struct view *view,
                                    const struct function *function, bool no_inline);
void lines_deinit(struct lines *lines);
