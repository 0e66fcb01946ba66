/* The phrases that the reports share. They hold no untrusted text, unless one says so. */
#pragma once

#include "bench/bench.h"

enum { FUNCTIONS_SHOWN = 8 };

/* "+12%", "-3.4%" */
struct short_text format_change(double ratio);
/* "+10% to +14%", or "too few runs" */
struct short_text format_interval(struct estimate ratio);
/* "15% faster", "220% slower", "the same", "undecided" */
struct short_text format_verdict(const struct comparison *comparison, enum metric metric);

/* "15% faster (99% interval: -18% to -12%)", and for a gate, how that stands to its limit. */
void append_conclusion(struct buffer *text, const struct finding *finding);
/* A sentence of advice on what the numbers leave open, or NULL. */
const char *advice_for(const struct finding *finding);

/* The changes to show, largest first: those beyond noise, and the responsible function. */
size_t choose_functions(const struct diff *diff, enum verdict verdict,
                        const struct diff_function *chosen[FUNCTIONS_SHOWN]);
/* The largest change in the direction of the verdict, or NULL. DIFF may be NULL. */
const struct diff_function *responsible_function(const struct diff *diff, enum verdict verdict);
/* Its name, which is untrusted. */
const char *function_name(const struct diff *diff, const struct diff_function *function);
/* "500 ms → 55 ms", "new, 5 ms" or "gone, was 5 ms", made printable. */
void append_function_change(struct buffer *text, const struct diff *diff,
                            const struct diff_function *function, bool ascii);

/* Why a commit has no time, or NULL if it has. */
const char *point_excuse(const struct point *point);
/* Whether the point may be a step, although the budget ended before that was clear. */
bool point_is_doubtful(const struct point *point, const struct finding *finding);
