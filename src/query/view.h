/* A query: one event of a profile, filtered and grouped into a tree. */
#pragma once

#include "query/selection.h"
#include "query/tree.h"

#define VIEW_DROPPED UINT32_MAX

struct view {
    const struct profile *profile;
    const struct event *event;
    struct tree *tree;
    /* For each sample of the event, the node where its stack ends, or VIEW_DROPPED. */
    uint32_t *sample_nodes;
    struct weighing weighing;
    bool count_samples;  /* each sample weighs 1 */
    uint64_t first_time; /* of the profile: where `from` and `to` count from */
    uint8_t *node_waits; /* by node: whether stacks that end there are off the CPU; or NULL */
};

/* The event that NAME selects. The error lists those that there are. */
must_check struct error *view_find_event(const struct profile *profile, const char *name,
                                         size_t *event);

/*
 * The tree has nodes for the whole of time, and is weighed for the options' range. PROFILE must not
 * change while the view lives; OPTIONS need not last. Asking for what the profile lacks, such as a
 * time range of folded text, is an error.
 */
must_check struct error *view_create(const struct profile *profile,
                                     const struct view_options *options, struct view **result);
void view_destroy(struct view *view);
DEFINE_DESTROY_POINTER(view)

/* Weighs the tree anew, with the samples whose time is at least FROM and below TO. */
void view_weigh(struct view *view, uint64_t from, uint64_t to);

static inline uint64_t view_sample_weight(const struct view *view, size_t sample)
{
    return weighing_apply(&view->weighing, view->event->weights[sample]);
}

/* The indexes [BEGIN, END) of the samples in the options' time range. */
void view_option_range(const struct view *view, const struct view_options *options, size_t *begin,
                       size_t *end);
