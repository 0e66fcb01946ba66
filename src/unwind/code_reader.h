/* Reads machine code a few bytes at a time, where each read of the file itself is slow. */
#pragma once

#include "object/object.h"

struct code_reader {
    struct object *object;
    struct code_line *lines; /* NULL until the first read */
};

/* As object_read. */
bool code_read(struct code_reader *reader, uint64_t address, void *bytes, size_t size);
void code_reader_deinit(struct code_reader *reader);
