/*
 * A function that ends by releasing a lock often jumps to the unlock function, and so is not on the
 * stack. But its caller's instruction still says what it called, which puts the function back.
 */
#pragma once

#include "capture/recording.h"

/* It is zeroed, but for `recording`. */
struct tail_calls {
    struct recording *recording;
    struct map restored; /* by stack */
    uint64_t epoch;
    struct buffer name;
};

void tail_calls_deinit(struct tail_calls *calls);

/* Adds to *STACK the functions near its user leaf that were called directly, and have jumped on. */
must_check struct error *restore_tail_calls(struct tail_calls *calls, uint32_t *stack);
