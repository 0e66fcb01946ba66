/*
 * Sampling noise. Samples arrive as a Poisson process, so the variance of a sum of weights is the
 * sum, over the samples behind it, of each one's squared weight.
 */
#pragma once

#include "query/view.h"

struct measurement {
    double weight, variance;
};

static inline void measurement_add(struct measurement *sum, struct measurement part)
{
    sum->weight += part.weight;
    sum->variance += part.variance;
}

/* Adds each sample of the view's slice to SELF, a column by node of the view's tree. */
must_check struct error *measure_nodes(const struct view *view, struct measurement *self);

/* What is common to the comparisons of one diff. */
struct noise_test {
    struct measurement old_whole, new_whole;
    size_t comparisons;
};

/*
 * Whether OLD and NEW differ by more than noise. Among all the comparisons of two profiles of the
 * same work, the chance that any is significant is at most 1%.
 */
bool noise_is_exceeded(const struct noise_test *test, struct measurement old,
                       struct measurement new);
