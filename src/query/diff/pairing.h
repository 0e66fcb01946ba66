/* Which events of two profiles measure the same thing. */
#pragma once

#include "query/view.h"

/* Names the events that are most alike. If none can be compared, it leaves the names alone. */
void pair_events(const struct profile *old, const struct profile *new, const char **old_name,
                 const char **new_name);
/* Refuses two views in different units, or that count different events. */
must_check struct error *check_pair(const struct view *old, const struct view *new);
