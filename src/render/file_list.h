/* The report's table of files. */
#pragma once

#include "query/view.h"

/* At most LIMIT rows, as text or as one more member of a JSON object. */
must_check struct error *append_file_list(const struct view *view, size_t limit, bool json,
                                          struct buffer *text);
