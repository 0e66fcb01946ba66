/*
 * Makes stacks of a trace's durations. They come in any order, whole or as a begin and an end, and
 * only their times tell which lies inside which. So they are gathered, then sorted, and each
 * stretch between two boundaries becomes a sample of those that are open.
 */
#pragma once

#include "format/trace/trace_tasks.h"

struct trace_duration {
    int64_t start, end; /* the same, for a begin or an end alone */
    uint32_t title;     /* see trace_title */
    uint32_t order;     /* in the file */
};

enum trace_phase { TRACE_WHOLE, TRACE_BEGIN, TRACE_END };

/* Zeroed but for `profile`, it is empty. */
struct trace_durations {
    struct profile *profile;
    VECTOR(struct duration_track) tracks;
    VECTOR(struct duration_title) titles;
    struct map title_indexes; /* by a pair of strings: a name and a detail */
    bool has_details;
    bool has_headers; /* of clang 19 or later, which need not nest */
    uint32_t count;
    uint64_t misfits; /* that overlap another without lying inside it */
};

void trace_durations_deinit(struct trace_durations *durations);

/* NAME and DETAIL, such as the header that clang is parsing, are strings; either may be "". */
must_check struct error *trace_title(struct trace_durations *durations, uint32_t name,
                                     uint32_t detail, uint32_t *title);
/* Sets the duration's order. */
must_check struct error *trace_add_duration(struct trace_durations *durations, uint32_t track,
                                            enum trace_phase phase, struct trace_duration duration);
/* Adds the events "time" and "time-detail", if they have samples. Times count from ORIGIN. */
must_check struct error *trace_finish_durations(struct trace_durations *durations,
                                                const struct trace_tasks *tasks, int64_t origin);
