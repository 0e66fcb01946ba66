/* How far an event can be trusted, in the words of `wick info` and of a recording's last line. */
#pragma once

#include "model/curve.h"
#include "query/table/quality.h"

/* "99.9% whole stacks, 98.0% of frames named, 0 lost, 99.5% of the CPU time sampled" */
void append_trust(struct buffer *text, const struct event *event, const struct quality *quality);

/* "eBPF" for "bpf", "perf_event" for "perf", and NULL for NULL. */
const char *backend_title(const char *backend);

/* Its time counts from the profile's first sample, as the next two take it. */
struct peak peak_in_profile(const struct profile *profile, const struct event *curve);
/* The words that follow the peak's amount. */
void append_peak_time(struct buffer *text, uint64_t time);
/* Two members, each after a comma. */
void append_json_peak(struct buffer *text, uint64_t weight, uint64_t time);
