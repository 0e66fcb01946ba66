/* The files of a view of io or io-time, each with its weight by what was done to it. */
#pragma once

#include "query/view.h"

enum { FILE_OPERATION_COUNT = 4 };

/* "read", "write", "copy" and "sync". The weight of any other counts only in a row's total. */
extern const char *const file_operations[FILE_OPERATION_COUNT];

struct file_row {
    const char *name; /* the profile's string */
    uint64_t total, by_operation[FILE_OPERATION_COUNT];
};

typedef VECTOR(struct file_row) file_rows;

/* The heaviest first. */
must_check struct error *view_file_rows(const struct view *view, file_rows *rows);
