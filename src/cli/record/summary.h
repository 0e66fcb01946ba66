/* How far an event can be trusted, in the words of `wick info` and of a recording's last line. */
#pragma once

#include "query/table/quality.h"

/* "99.9% whole stacks, 98.0% of frames named, 0 lost, 99.5% of the CPU time sampled" */
void append_trust(struct buffer *text, const struct event *event, const struct quality *quality);

/* "eBPF" for "bpf", "perf_event" for "perf", and NULL for NULL. */
const char *backend_title(const char *backend);
