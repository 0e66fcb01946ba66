/* How waits become rows, in off-cpu, wall and lock alike. */
#pragma once

#include "base/clock.h"
#include "capture/message.h"
#include "capture/recording.h"

/* A wait is held back for so long, to learn who ends it. Meanwhile it is provisional. */
#define LONGEST_HOLD (10 * SECOND)

/* A long wait is cut into rows of this length, so that any range of time has its part. */
static inline uint64_t wait_slice(size_t threads)
{
    return MAX(20 * MILLISECOND, threads * 100 * MICROSECOND);
}

/* STACK, under the frame that names the task that ended its wait. */
static inline uint32_t woken_stack(struct profile *profile, uint32_t stack, const char *waker)
{
    char name[2 * COMM_SIZE];
    snprintf(name, sizeof(name), "[woken by %.*s]", COMM_SIZE - 1, waker);
    return marker_stack(profile, stack, name, FRAME_WAIT);
}
