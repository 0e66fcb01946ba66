/* Two profiles, or two ranges of one, matched by name. */
#pragma once

#include "query/options.h"
#include "query/tree.h"

struct diff_side {
    const struct profile *profile;
    const struct view_options *options;
    uint32_t runs; /* the profile holds this many runs, and stands for their mean; 0 is as 1 */
    double drift;  /* the standard error of that mean, as a share of it; 0 if it is not known */
};

struct diff_function {
    uint32_t function; /* in the diff's tree */
    uint64_t old_self, new_self, old_total, new_total;
    bool significant; /* the change of self is more than sampling noise */
};

struct diff {
    /* The union of both trees, with `old_self`, `old_total` and NODE_SIGNIFICANT. */
    struct tree *tree;
    VECTOR(struct diff_function) functions; /* the largest change of self first */
    bool normalized;
    bool total_significant;          /* the change of the whole is more than sampling noise */
    char old_event[EVENT_TEXT_SIZE]; /* the tree names the new side's */
};

/*
 * With NORMALIZE, old weights are scaled to the new total. Where no event is named, it compares the
 * two that are most alike. The diff needs neither side afterwards.
 */
must_check struct error *diff_create(const struct diff_side *old, const struct diff_side *new,
                                     bool normalize, struct diff **result);
/* The diff that a profile holds; see model/difference.h. */
must_check struct error *diff_from_columns(const struct profile *profile,
                                           const struct view_options *options, bool normalize,
                                           struct diff **result);
/*
 * The stacks that pass through the node TOP, which is not the root. Frames keep their verdicts; it
 * lists no functions, since theirs are of the whole.
 */
must_check struct error *diff_part(const struct diff *diff, uint32_t top, struct diff **result);
void diff_destroy(struct diff *diff);
DEFINE_DESTROY_POINTER(diff)
