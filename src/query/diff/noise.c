#include "query/diff/noise.h"

#include "base/clock.h"

#include <math.h>

#define FAMILY_ERROR_RATE 0.01

/* A wait or a call is timed, so a long one is no likelier to be chance than as many ticks. */
#define TIMED_SAMPLE ((double)MILLISECOND)

/* No profiler takes this many samples, so a "count" that large is a sum of periods. */
#define IMPOSSIBLE_SAMPLE_COUNT 1e9

/* A divisor that this many rows share is a period, and no accident of round numbers. */
enum { CONVINCING_ROWS = 8, CONVINCING_DIVISOR = 10000 };

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static int compare_weights(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/*
 * The weight of one sample, for summed rows that do not state it. Folded text made from perf calls
 * its weights counts although they are sums of periods; taking them at their word would make every
 * change significant.
 */
static struct error *estimate_period(const struct event *event, double *period)
{
    cleanup_vector u64_vector weights = {0};
    uint64_t divisor = 0;
    for (size_t i = 0; i < event->count; i++) {
        if (event->weights[i])
            TRY_ALLOC(vector_push(&weights, event->weights[i]));
        divisor = greatest_common_divisor(event->weights[i], divisor);
    }
    double one = (double)power_of_ten(event->scale);
    bool counts = string_equal(event->unit, UNIT_SAMPLES);
    bool many = weights.count >= CONVINCING_ROWS;
    bool odd_divisor = divisor % 10 != 0 && divisor != event->total;
    *period = counts ? one : 1;
    if ((double)divisor >= CONVINCING_DIVISOR * *period && (many || odd_divisor)) {
        *period = (double)divisor;
    } else if (many && (!counts || (double)event->total >= IMPOSSIBLE_SAMPLE_COUNT * one)) {
        /* Periods vary. A quarter of the stacks, at least, were seen only once. */
        vector_sort(&weights, compare_weights);
        size_t quartile = weights.count / 4;
        *period = (double)weights.items[quartile];
    }
    return NULL;
}

/* In a storm that wick can't keep up with, a row stands for other calls than its own too. */
static bool was_thinned(const struct profile *profile)
{
    vector_for_each (problem, &profile->problems)
        if (starts_with(profile_string(profile, problem->key), PROBLEM_THINNED))
            return true;
    return false;
}

/* The weight of one of the samples that a row sums, or 0 if each row is one sample. */
static struct error *find_period(const struct view *view, double *period)
{
    const struct event *event = view->event;
    double stated = (double)event->period * (double)power_of_ten(event->scale);
    bool counts = string_equal(event->unit, UNIT_SAMPLES);
    *period = view->weighing.period ? 1 : 0;
    if (view->weighing.count_rows || view->weighing.period)
        return NULL;
    if (event->flags & EVENT_CURVE) {
        *period = MAX(stated, 1);
        return NULL;
    }
    if (event->flags & (EVENT_AGGREGATED | EVENT_GAUGE) || counts) {
        *period = stated;
        bool is_stated = !counts && event->period > (event->flags & EVENT_GAUGE ? 0 : 1);
        return is_stated ? NULL : estimate_period(event, period);
    }
    if (was_thinned(view->profile))
        return NULL;
    /* Sampling by bytes takes every large block, and every call that reads or writes is timed. */
    if (string_equal(event->unit, UNIT_BYTES))
        *period = stated;
    else if (string_equal(event->name, "io-time") && string_equal(event->unit, UNIT_NANOSECONDS))
        *period = TIMED_SAMPLE;
    return NULL;
}

struct error *measure_nodes(const struct view *view, struct measurement *self)
{
    double period = 0;
    TRY(find_period(view, &period));
    bool exact = view->event->flags & EVENT_EXACT;
    for (size_t i = view->slice.begin; i < view->slice.end; i++) {
        uint64_t amount;
        if (!view_weighs(view, i, &amount))
            continue;
        uint32_t node = view->sample_nodes[i];
        double weight = (double)amount;
        double each = period > 0 ? MIN(period, weight) : weight;
        if (view->node_waits && view->node_waits[node] && period <= 0)
            each = MIN(each, TIMED_SAMPLE);
        measurement_add(&self[node], (struct measurement){weight, exact ? 0 : weight * each});
    }
    return NULL;
}

/* What one sample of PART weighs. A part without samples takes after the whole. */
static double sample_weight(struct measurement part, struct measurement whole)
{
    if (part.weight > 0)
        return part.variance / part.weight;
    return whole.weight > 0 ? whole.variance / whole.weight : 0;
}

static double deviance(double seen, double expected)
{
    return seen > 0 ? 2 * seen * log1p((seen - expected) / expected) : 0;
}

/*
 * A likelihood-ratio test of two Poisson counts, with a continuity correction. If the true weights
 * are equal, the samples divide between the sides in proportion to their rates.
 */
static double chance_of_noise(double old_count, double new_count, double old_share)
{
    double all = old_count + new_count, expected = all * old_share;
    double excess = old_count - expected;
    if (fabs(excess) <= 0.5)
        return 1;
    double corrected = old_count - copysign(0.5, excess);
    double statistic = deviance(corrected, expected) + deviance(all - corrected, all - expected);
    return erfc(sqrt(MAX(statistic, 0) / 2));
}

bool noise_is_exceeded(const struct noise_test *test, struct measurement old,
                       struct measurement new)
{
    if (fabs(new.weight - old.weight) <= 1e-12 * MAX(old.weight, new.weight))
        return false;
    double old_each = sample_weight(old, test->old_whole);
    double new_each = sample_weight(new, test->new_whole);
    double coarser = MAX(old_each, new_each);
    if (coarser <= 0)
        return true;
    /* A side without samples was presumably sampled as the other; an exact one, very finely. */
    old_each = test->old_whole.weight > 0 ? MAX(old_each, coarser * 1e-6) : coarser;
    new_each = test->new_whole.weight > 0 ? MAX(new_each, coarser * 1e-6) : coarser;
    double chance = chance_of_noise(old.weight / old_each, new.weight / new_each,
                                    new_each / (old_each + new_each));
    return chance * (double)MAX(test->comparisons, 1) < FAMILY_ERROR_RATE;
}
