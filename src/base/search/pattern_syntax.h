/*
 * Rewrites a POSIX extended regular expression in PCRE2's syntax. The two look alike, but differ in
 * what a backslash means between brackets, in a++ and a{,2}, in \< and \>, and more.
 */
#pragma once

#include "base/buffer.h"

/* Gives what is wrong with EXPRESSION, or NULL. Some faults are left for PCRE2 to find. */
const char *pattern_translate(const char *expression, struct buffer *translated);
