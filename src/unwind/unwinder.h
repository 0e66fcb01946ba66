/*
 * Follows one thread's stack from its registers to its root, deciding frame by frame: the code's
 * own step if it has one, else its unwind rows, else the frame pointer where that can be trusted.
 * It stops rather than guess.
 */
#pragma once

#include "unwind/history.h"

struct unwind_result {
    /* The outermost first, and at least one. They last until the history is next used. */
    const struct unwind_frame *frames;
    size_t count;
    size_t reused; /* this many of the first were also the first of the history's last stack */
    enum unwind_end end;
    uint64_t missed; /* with UNWIND_PAST_COPY: an address that the last step needed */
    /* If the walk found the root of the thread's own stack in the copy: the root's sp. Else 0. */
    uint64_t top;
};

/*
 * HISTORY may hold any earlier stack, best the same thread's, and the result is the same as with an
 * empty one. It then holds this stack. False when memory runs out.
 */
must_check bool unwind(const struct unwind_request *request, struct unwind_history *history,
                       struct unwind_result *result);
