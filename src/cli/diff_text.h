/* What `wick diff` prints: the LIMIT largest changes, as a table or as JSON. */
#pragma once

#include "base/buffer.h"
#include "query/diff/diff.h"

/* With GROUP_FILE or GROUP_LOCK, they list the files or the locks too. */
void append_diff_text(const struct diff *diff, enum grouping group, size_t limit, bool ascii,
                      struct buffer *text);
void append_diff_json(const struct diff *diff, enum grouping group, size_t limit,
                      struct buffer *text);
