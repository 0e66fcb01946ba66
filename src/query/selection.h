/* What view options keep of a profile: which samples, which frames, and at what weight. */
#pragma once

#include "base/pattern.h"
#include "model/profile.h"
#include "query/options.h"

enum { MOST_FOCUS_PATTERNS = 30 };

struct selection {
    const struct profile *profile;
    const struct view_options *options;
    bool *kept_threads;      /* by thread; NULL keeps all */
    const char *task_option; /* one that chose them, for messages */
    uint32_t *stack_marks;   /* by stack: which patterns its frames match; NULL keeps all */
    uint32_t wanted_marks;
    bool *hidden_frames; /* by frame; NULL hides none */
};

/* Call selection_deinit whatever this gives. */
must_check struct error *selection_init(struct selection *selection, const struct profile *profile,
                                        const struct view_options *options);
void selection_deinit(struct selection *selection);

static inline bool selection_keeps(const struct selection *selection, uint32_t thread,
                                   uint32_t stack)
{
    return (!selection->kept_threads || selection->kept_threads[thread]) &&
           (!selection->stack_marks || selection->stack_marks[stack] == selection->wanted_marks);
}

/* FRAME is an index into the profile's frames. */
static inline bool selection_shows(const struct selection *selection, size_t frame)
{
    if (selection->options->no_inline &&
        (selection->profile->frames.items[frame].flags & FRAME_INLINED))
        return false;
    return !selection->hidden_frames || !selection->hidden_frames[frame];
}

/* Refuses options that ask for times, tasks or CPUs which the event does not have. */
must_check struct error *selection_check_event(const struct selection *selection,
                                               const struct event *event);

/* How rows turn into weights. */
struct weighing {
    bool count_rows;
    uint64_t period; /* not 0: a row holds weight / period samples */
    const char *unit;
    unsigned scale;
};

struct weighing weighing_for(const struct event *event, enum weighting weighting);

static inline uint64_t weighing_apply(const struct weighing *weighing, uint64_t weight)
{
    if (weighing->count_rows)
        return 1;
    uint64_t period = weighing->period;
    return period ? weight / period + (weight % period >= period - period / 2) : weight;
}
