/* Reading the tables that lead from an offset in code to a line and the calls inlined there. */
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/lines.h"

/* Fills the tables of CODE, which has its head and function. False if inlined calls may be missed.
 */
bool v8_read_tables(struct v8_heap *heap, struct v8_functions *functions, struct v8_lines *lines,
                    struct v8_code *code);
