/* Results, written out. Each function appends to TEXT. */
#pragma once

#include "bench/bench.h"

void report_text(const struct bench_results *results, bool ascii, struct buffer *text);
void report_json(const struct bench_results *results, struct buffer *text);
/* Of a comparison or a check, for a pull request. */
void report_markdown(const struct bench_results *results, struct buffer *text);
/* Of a history: a chart for each benchmark. */
void report_svg(const struct bench_results *results, struct buffer *text);

/* The diff's functions as a JSON list, the largest change first. DIFF may be NULL. */
void report_functions_json(const struct diff *diff, size_t limit, struct buffer *text);
