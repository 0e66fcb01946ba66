/* How far an event's samples can be trusted. */
#pragma once

#include "query/view.h"

struct quality {
    uint64_t samples;
    uint64_t complete;             /* stacks that reach their thread's root */
    uint64_t surely_cut;           /* of the rest, perf's chains that no missing name can excuse */
    uint64_t derived;              /* stacks that rest on rows derived from instructions */
    uint64_t frames, named_frames; /* over all samples; markers are not frames */
};

must_check struct error *measure_quality(const struct profile *profile, const struct event *event,
                                         struct quality *quality);
/* Adds only the first COUNT samples to QUALITY. */
must_check struct error *measure_quality_of(const struct profile *profile,
                                            const struct event *event, size_t count,
                                            struct quality *quality);
