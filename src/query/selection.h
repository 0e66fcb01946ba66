/* What view options keep of a profile: which samples, which frames, and at what weight. */
#pragma once

#include "base/search/pattern.h"
#include "model/profile.h"
#include "query/options.h"

enum { MOST_FOCUS_PATTERNS = 30 };

struct marker {
    struct pattern *pattern;
    uint32_t mark;
};

struct selection {
    const struct profile *profile;
    const struct view_options *options;
    bool *kept_threads; /* by thread; NULL keeps all */

    /* A mark is a bit that stands for a pattern of `focus`, or for all of `ignore` or of `hide`. */
    VECTOR(struct marker) markers;
    uint32_t wanted_marks;
    uint32_t *stack_marks; /* by stack: those of its frames; NULL keeps all */
    bool *hidden_frames;   /* by frame; NULL hides none */

    /* A stack that has a runtime's frames hides more. Both are NULL if no stack does. */
    bool *script_stacks;       /* by stack */
    bool *hidden_among_script; /* by frame */
    bool in_script;            /* see selection_enter */
};

/* Call selection_deinit whatever this gives. */
must_check struct error *selection_init(struct selection *selection, const struct profile *profile,
                                        const struct view_options *options);
void selection_deinit(struct selection *selection);

/* The stack to show above the sample's own, or 0. */
static inline uint32_t selection_waker(const struct selection *selection, const struct event *event,
                                       size_t sample)
{
    return selection->options->wakers ? event_waker(event, sample) : 0;
}

static inline bool selection_keeps(const struct selection *selection, const struct event *event,
                                   size_t sample)
{
    if (selection->kept_threads && !selection->kept_threads[event->threads[sample]])
        return false;
    const uint32_t *marks = selection->stack_marks;
    return !marks || (marks[event->stacks[sample]] |
                      marks[selection_waker(selection, event, sample)]) == selection->wanted_marks;
}

/*
 * Has selection_shows answer for the frames of STACK. Gives 0 or 1: what is worked out from those
 * answers holds for all stacks that give the same.
 */
static inline size_t selection_enter(struct selection *selection, uint32_t stack)
{
    return selection->in_script = selection->script_stacks && selection->script_stacks[stack];
}

bool profile_has_script_frames(const struct profile *profile);
/* Whether it has the stacks that ended waits, or is a recording that would have kept any. */
bool profile_has_wakers(const struct profile *profile);

/* A grouping takes the place of the one that a profile was exported with. */
static inline bool is_replaced_root(const struct view_options *options, const struct frame *frame)
{
    return options->group != GROUP_DEFAULT && frame->kind == FRAME_GROUP;
}

static inline bool frame_kind_is_code(enum frame_kind kind)
{
    return kind != FRAME_MARKER && kind != FRAME_WAIT && kind != FRAME_GROUP;
}

/* Whether any code is known to be the kernel's or a module's, as in plain folded text none is. */
bool profile_tells_kinds_of_code(const struct profile *profile);

/* For a location that has no frames. */
bool selection_shows_unnamed(const struct selection *selection, const struct location *location);

/* FRAME is an index into the profile's frames. */
static inline bool selection_shows(const struct selection *selection, size_t frame)
{
    const struct frame *row = &selection->profile->frames.items[frame];
    if ((selection->options->no_inline && row->flags & FRAME_INLINED) ||
        is_replaced_root(selection->options, row) ||
        (selection->in_script && selection->hidden_among_script[frame]))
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
