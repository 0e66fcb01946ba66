/* Whether a program was computing or waiting, in words. */
#pragma once

#include "query/view.h"

/*
 * For an event with waits: appends one line that says whether the program was computing or waiting,
 * and on what. Appends nothing for other events.
 */
must_check struct error *describe_waiting(const struct profile *profile, const struct event *event,
                                          struct buffer *line);
/* The same for the part that a view, which is not reversed, has weighed. */
must_check struct error *describe_view_waiting(const struct view *view, struct buffer *line);
