/*
 * Puts a jitdump's timestamps on the samples' clock. The format does not say which clock they are
 * from, but for a flag that means the processor's cycle counter. Most writers use CLOCK_MONOTONIC,
 * which a time namespace shifts. So the first record decides: its clock is the first of the usual
 * ones by which it was written while it could have been. If none fits, the times count as unknown.
 */
#pragma once

#include "base/util.h"

/* When code came: the time that it is taken to have, and the bounds of what is known. */
struct jit_time {
    uint64_t likely, earliest, latest;
};

#define JIT_TIME_UNKNOWN ((struct jit_time){.latest = UINT64_MAX})

/* The processor's counter and the samples' clock, at one moment. */
struct counter_reading {
    uint64_t count, time;
};

/* A zeroed one is for a stored recording of which nothing is known. Times are the samples'. */
struct jit_clock {
    /* What the caller knows. */
    bool live;
    uint64_t process_start;   /* when live */
    uint64_t namespace_shift; /* when live: added to the process's monotonic clock, gives ours */
    uint64_t mapped_time;     /* when not: when the process mapped its jitdump, or 0 */

    enum {
        JIT_CLOCK_UNDECIDED,
        JIT_CLOCK_SHIFTED,
        JIT_CLOCK_ESTIMATED, /* the shift is a lower bound */
        JIT_CLOCK_COUNTER,
        JIT_CLOCK_UNKNOWN,
    } kind;
    uint64_t shift; /* wraps if it is negative */
    struct counter_reading first, latest;
};

/* Notes what /proc tells of the clocks of a process that still runs. */
void jit_clock_observe(struct jit_clock *clock, uint32_t pid);

/* HEADER and FIRST are the timestamps of the file and of its first record. */
void jit_clock_decide(struct jit_clock *clock, bool is_counter, uint64_t header, uint64_t first);
/* Call it before each batch of new records, since the counter's rate is only measured. */
void jit_clock_calibrate(struct jit_clock *clock);
struct jit_time jit_clock_convert(const struct jit_clock *clock, uint64_t timestamp);
