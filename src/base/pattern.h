/*
 * POSIX extended regular expressions, found anywhere in a name. A leading "(?i)" ignores case, and
 * \d, \w and \s work as in Perl, also between brackets.
 */
#pragma once

#include "base/error.h"

struct pattern;

must_check struct error *pattern_create(const char *expression, bool ignore_case,
                                        struct pattern **result);
bool pattern_matches(const struct pattern *pattern, const char *text);
void pattern_destroy(struct pattern *pattern);
DEFINE_DESTROY_POINTER(pattern)
