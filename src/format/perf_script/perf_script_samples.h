/* The second half of reading `perf script` text: from tokens, in their order, to samples. */
#pragma once

#include "format/perf_script/perf_script_scan.h"
#include "format/stream/lines.h"

/* What starts a sample in this text. */
enum perf_headers { PERF_HEADERS_NONE, PERF_HEADERS_BARE, PERF_HEADERS_FULL };

struct perf_samples;

/* LINES, whose import has the profile, and OPTIONS must outlive the result. */
must_check struct error *perf_samples_create(struct line_reader *lines,
                                             const struct perf_script_options *options,
                                             enum perf_headers headers,
                                             struct perf_samples **result);
void perf_samples_destroy(struct perf_samples *samples);
DEFINE_DESTROY_POINTER(perf_samples)

/* Takes the next chunk. The scanner must have forgotten its symbols at each compaction. */
must_check struct error *perf_samples_add(struct perf_samples *samples,
                                          struct perf_scanner *scanner);
/* Adds the last sample, which needs no blank line after it. */
must_check struct error *perf_samples_finish(struct perf_samples *samples);
