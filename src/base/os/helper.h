/* Finds the programs that wick runs for its own ends, such as curl. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Looks in PATH, but never in a relative folder, where a profiled project could have put one. */
bool find_helper(const char *name, char path[PATH_MAX]);
