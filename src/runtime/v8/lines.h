/* V8 knows a place in a script by its offset. The lines come from reading the script's text once.
 */
#pragma once

#include "runtime/v8/functions.h"

/* A zeroed one is empty. */
struct v8_lines {
    struct map by_script;
    size_t bytes;
};

void v8_lines_deinit(struct v8_lines *lines);

/* The line, from 1, of OFFSET in the script of FUNCTION; or 0. */
uint32_t v8_line(struct v8_lines *lines, struct v8_heap *heap, const struct v8_function *function,
                 uint32_t offset);
