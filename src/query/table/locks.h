/* The locks that were waited for in a view of the event `lock`. */
#pragma once

#include "query/view.h"

/* The strings are the profile's. */
struct lock_row {
    const char *name;
    uint64_t total; /* nanoseconds */
    /* Both are 0 if the profile has lost its single waits, as in pprof's format. */
    uint64_t count, longest;
    /* The function whose releases ended most of the waiting, and how much; or NULL. */
    const char *releaser;
    uint64_t released;
};

typedef VECTOR(struct lock_row) lock_rows;

bool view_has_locks(const struct view *view);
/* The longest total first. A wait that crosses an edge of the view's range counts for its part. */
must_check struct error *view_lock_rows(const struct view *view, lock_rows *rows);
