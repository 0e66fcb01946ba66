/*
 * Regular expressions that are matched against names, by bytes. PCRE2 does the matching, under
 * limits that keep its work in proportion to a name's length. One thread at a time uses a pattern.
 */
#pragma once

#include "base/error.h"

struct pattern;

/*
 * A POSIX extended expression, found anywhere in a name. A leading "(?i)" ignores case, and \d, \w
 * and \s work as in Perl, also between brackets.
 */
must_check struct error *pattern_create(const char *expression, struct pattern **result);
/* An expression in Perl's syntax, as other tools' files hold them. */
must_check struct error *pattern_create_perl(const char *expression, struct pattern **result);
void pattern_destroy(struct pattern *pattern);
DEFINE_DESTROY_POINTER(pattern)

/* A match that passes a limit is an error, since its answer is not known. */
must_check struct error *pattern_match(struct pattern *pattern, const char *text, bool *found);
