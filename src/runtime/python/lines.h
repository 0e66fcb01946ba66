/* Code's table of lines, which has had three forms. */
#pragma once

#include "base/util.h"

struct python_lines {
    const uint8_t *bytes;
    size_t size;
    bool is_cut; /* the table goes on */
    uint32_t first_line;
};

/* The line of the instruction at OFFSET bytes in CPython 3.MINOR, or 0 if the table doesn't say. */
uint32_t python_line(const struct python_lines *lines, unsigned minor, int32_t offset);
