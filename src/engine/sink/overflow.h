/*
 * What a full queue costs. New samples are then dropped, so that memory stays bounded. They are
 * counted as lost, and their weight stands under [lost] once there is room again.
 */
#pragma once

#include "model/profile.h"

struct overflow_counters {
    uint64_t samples;               /* in this interval */
    uint64_t earlier_samples;       /* in those before */
    uint64_t rows, weight;          /* that were dropped and are not yet under [lost] */
    uint64_t first_time, last_time; /* of those */
};

/* A zeroed one has lost nothing. Free it with vector_deinit. */
typedef VECTOR(struct overflow_counters) overflow_by_event;

/* Drops the samples past each event's `barrier`. */
must_check struct error *overflow_drop(overflow_by_event *overflow, struct profile *profile);
/* Puts what was dropped since the last call under [lost], spread evenly over its time. */
void overflow_place(overflow_by_event *overflow, struct profile *profile);
/*
 * Adds this interval's losses, or the WHOLE recording's, to the counters and problems that the
 * capture has just set.
 */
void overflow_report(const overflow_by_event *overflow, struct profile *profile, bool whole);
void overflow_begin_interval(overflow_by_event *overflow);
