/*
 * What a walk has shown of a thread's stack, which lets the back end copy less of it next time:
 * where its root lies, and which of its frames are so large that their insides are worth skipping.
 * It also learns of a signal stack that the kernel does not show.
 */
#pragma once

#include "ingest/tasks.h"
#include "unwind/unwinder.h"

/* What the listener was last told, and of which thread. A zeroed one is of none. */
struct told_frames {
    uint32_t tid;
    struct large_frames frames;
};

/* UNWOUND and HISTORY are what the walk of SAMPLE gave. */
void tell_stack_top(const struct ingest_listener *listener, struct task *task,
                    const struct sample_record *sample, const struct unwind_result *unwound);
void tell_signal_stack(const struct ingest_listener *listener, uint32_t tid,
                       const struct sample_record *sample, const struct unwind_result *unwound,
                       struct told_frames *told);
void tell_large_frames(const struct ingest_listener *listener, uint32_t tid,
                       const struct sample_record *sample, const struct unwind_result *unwound,
                       const struct unwind_history *history, struct told_frames *told);
