/* Judges from its first lines whether a text is `perf script`'s, and which fields it has. */
#pragma once

#include "format/perf_script/perf_script_samples.h"

enum confidence perf_script_detect(const struct input_head *head);
/* Reads on, without consuming, until the text shows what its headers are like. */
must_check struct error *perf_script_find_headers(struct input *input, enum perf_headers *headers);
