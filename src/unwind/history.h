/*
 * A thread's last stack, kept so that the next walk can stop early. Most of a deep stack is the
 * same from one sample to the next. Each frame is kept with the words of the stack that led from it
 * to its caller. When a walk comes to a frame that the last stack had, and every word from there to
 * the root still has its value, the remaining steps would all go as they did before.
 */
#pragma once

#include "unwind/request.h"

struct unwind_frame {
    uint64_t pc; /* inside an instruction: for a caller, the call */
    uint64_t sp, fp;
    uint32_t word_count; /* of the history's words, how many lead from here to the root */
    enum unwind_frame_flags {
        UNWIND_HAS_SP = 1, /* else `sp` is only a lower bound */
        UNWIND_HAS_FP = 2, /* else `fp` is 0 */
        UNWIND_CALLS = 4,  /* `pc` is one less than the return address */
        UNWIND_INTERRUPTED = 8,
        UNWIND_STATE_FLAGS = 15,
        UNWIND_DERIVED = 16, /* its caller was found by a row derived from instructions */
        /* The way to the root depends on more than the above and the words, such as on rbx. */
        UNWIND_UNREPEATABLE = 32,
    } flags;
};

/* A zeroed one is empty. */
struct unwind_history {
    /*
     * Both have the root's first. During a walk the new ones follow the old, leaf first, and each
     * new frame's `word_count` and flags are of its own step alone.
     */
    VECTOR(struct unwind_frame) frames;
    struct step_inputs inputs;
    uint64_t code_version; /* 0 if the stack did not reach its root */
    uint64_t top;

    /* During a walk. */
    size_t old_frames, old_words;
    size_t candidates; /* the old frames that the walk may yet come to */
};

void unwind_history_deinit(struct unwind_history *history);

/* Starts a walk: sees how much of the old stack is unchanged in REQUEST's copy. */
void unwind_history_begin(struct unwind_history *history, const struct unwind_request *request);

/* If FRAME is an old one that can be reused, how many lead from the root to it inclusive; or 0. */
static inline size_t unwind_history_match(struct unwind_history *history,
                                          const struct unwind_frame *frame)
{
    const struct unwind_frame *old = history->frames.items;
    while (history->candidates && old[history->candidates - 1].sp < frame->sp)
        history->candidates--;
    if (!history->candidates)
        return 0;
    old += history->candidates - 1;
    bool same = old->sp == frame->sp && old->pc == frame->pc && old->fp == frame->fp &&
                !((old->flags ^ frame->flags) & UNWIND_STATE_FLAGS);
    return same ? history->candidates : 0;
}

/* Ends a walk: the stack becomes REUSED old frames, and then the new ones. */
void unwind_history_end(struct unwind_history *history, size_t reused);
