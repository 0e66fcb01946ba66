/* How far an event can be trusted, in the words of `wick info` and of a recording's last line. */
#pragma once

#include "query/quality.h"

/* "99.9% whole stacks, 98.0% of frames named, 0 lost, 99.5% of the CPU time sampled" */
void append_trust(struct buffer *text, const struct event *event, const struct quality *quality);

/* "eBPF" or "perf_event"; NULL for a profile that wick did not record. */
const char *backend_title(const struct profile *profile);
