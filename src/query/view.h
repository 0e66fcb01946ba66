/*
 * A query: one event of a profile, filtered and grouped into a tree. The tree of a curve has what
 * the samples that pass the filters held at their highest moment within the range.
 */
#pragma once

#include "model/curve.h"
#include "query/selection.h"
#include "query/slice.h"
#include "query/tree.h"

#define VIEW_DROPPED UINT32_MAX

struct view {
    const struct profile *profile;
    const struct event *event;
    struct tree *tree;
    /* For each sample of the event, the node where its stack ends, or VIEW_DROPPED. */
    uint32_t *sample_nodes;
    struct weighing weighing;
    struct slice slice;  /* what the tree is weighed for */
    uint64_t first_time; /* of the profile: where `from` and `to` count from */
    uint64_t last_time;
    struct curve_reader curve; /* zeroed unless the event is a curve */
    bool hides_waits;          /* a filter drops the frames that tell waiting from running */
    uint8_t *node_waits;       /* by node: whether stacks that end there are off the CPU; or NULL */
    bool wakers;               /* as in its options */
};

/*
 * The event that the file prefers, or else the first; but in a profile from another tool, the first
 * that has samples. perf lists an event for each kind of core, and one for a hardware trace,
 * whether or not it took any.
 */
size_t view_default_event(const struct profile *profile);
/* The event that NAME selects, or the default for NULL. The error lists those that there are. */
must_check struct error *view_find_event(const struct profile *profile, const char *name,
                                         size_t *event);

/*
 * The tree has nodes for the whole of time, and is weighed for the options' range. PROFILE must not
 * change while the view lives; OPTIONS need not last. Asking for what the profile lacks, such as a
 * time range of folded text, is an error.
 */
must_check struct error *view_create(const struct profile *profile,
                                     const struct view_options *options, struct view **result);
/* What the rows of a table stand for. */
enum row_kind { ROWS_FUNCTION, ROWS_MODULE, ROWS_PROCESS, ROWS_THREAD, ROWS_LINE, ROW_KIND_COUNT };

/* "function", "module", … */
const char *row_kind_name(enum row_kind rows);
/* What the profile lacks for such rows, as in "it has no …"; or NULL. */
const char *rows_lack(const struct profile *profile, enum row_kind rows);
/*
 * A view, never reversed, whose tree has modules, tasks or lines in place of functions, so that
 * tree_function_rows lists those. A marker, and code without a line, stays what it is.
 */
must_check struct error *view_create_for_rows(const struct profile *profile,
                                              const struct view_options *options,
                                              enum row_kind rows, struct view **result);
void view_destroy(struct view *view);
DEFINE_DESTROY_POINTER(view)

/* Weighs the tree anew, for a range as slice_between takes it. */
void view_weigh(struct view *view, uint64_t from, uint64_t to);

/* Weighs the tree of a curve so that each stack has the most that it held, up to the range's end.
 */
void view_weigh_every_peak(struct view *view);

/* Gives whether the INDEXth sample, which the slice spans, is weighed; and with what weight. */
static inline bool view_weighs(const struct view *view, size_t index, uint64_t *weight)
{
    struct sample sample;
    if (view->curve.held)
        return (*weight = view->curve.held[index]) != 0;
    if (view->sample_nodes[index] == VIEW_DROPPED || !slice_sample(&view->slice, index, &sample))
        return false;
    *weight = weighing_apply(&view->weighing, sample.weight);
    return true;
}

/* The stack that stands above the sample's own, or 0. */
static inline uint32_t view_waker(const struct view *view, size_t sample)
{
    return view->wakers ? event_waker(view->event, sample) : 0;
}

/* The weight of a whole sample, whatever the slice. */
static inline uint64_t view_sample_weight(const struct view *view, size_t sample)
{
    return weighing_apply(&view->weighing, view->event->weights[sample]);
}
