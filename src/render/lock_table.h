/* The report's list of locks. */
#pragma once

#include "query/view.h"

/* Appends up to LIMIT locks, if VIEW has any: a table, or a JSON member that starts with a comma.
 */
must_check struct error *append_lock_table(const struct view *view, size_t limit, bool json,
                                           struct buffer *text);
