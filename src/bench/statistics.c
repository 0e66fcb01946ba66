#include "bench/statistics.h"

#include <math.h>

/*
 * Shares of the tolerance. Two builds of the same source differ a little in earnest, by where their
 * pages happen to lie, so an interval must clear a margin before it shows a change. And an estimate
 * that leans to one side earns more rounds before it is called the same.
 */
#define MARGIN 0.2
#define LEANING 0.4

/*
 * The logarithm of what a gambler's stake of 1 has become, who bet that a coin is not fair, with
 * Jeffreys' prior on its bias, after HEADS in COUNT tosses. By Ville's inequality, a fair coin ever
 * brings the stake to 1 / p with a chance of at most p.
 */
static double log_wealth(size_t heads, size_t count)
{
    int sign = 0;
    double n = (double)count, k = (double)heads;
    return n * M_LN2 + lgamma_r(k + 0.5, &sign) + lgamma_r(n - k + 0.5, &sign) -
           lgamma_r(n + 1, &sign) - log(M_PI);
}

static bool is_unfair(size_t heads, size_t count, double error_rate)
{
    return log_wealth(heads, count) >= -log(error_rate);
}

size_t fewest_values(double error_rate)
{
    size_t count = 1;
    while (!is_unfair(0, count, error_rate))
        count++;
    return count;
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

struct estimate estimate_median(double *values, size_t count, double error_rate)
{
    sort_array(values, count, sizeof(*values), compare_doubles);
    /* A median with at most `outside` values on one side of it is ruled out. */
    size_t outside = 0;
    while (outside + 1 < count / 2 && is_unfair(outside + 1, count, error_rate))
        outside++;
    return (struct estimate){
        .median = (values[(count - 1) / 2] + values[count / 2]) / 2,
        .low = values[outside],
        .high = values[count - 1 - outside],
        .confident = is_unfair(0, count, error_rate),
    };
}

static bool is_within(double ratio, double change)
{
    return ratio <= 1 + change && ratio >= 1 / (1 + change);
}

bool is_within_tolerance(struct estimate ratio, const struct question *question)
{
    return is_within(ratio.low, question->tolerance) && is_within(ratio.high, question->tolerance);
}

enum verdict verdict_of(struct estimate ratio, const struct question *question)
{
    double margin = 1 + question->tolerance * MARGIN;
    if (!ratio.confident)
        return VERDICT_UNSURE;
    if (ratio.low > margin || gate_of(ratio, question) == GATE_PAST)
        return VERDICT_SLOWER;
    if (ratio.high < 1 / margin)
        return VERDICT_FASTER;
    return is_within_tolerance(ratio, question) ? VERDICT_SAME : VERDICT_UNSURE;
}

enum gate gate_of(struct estimate ratio, const struct question *question)
{
    if (!question->has_limit)
        return GATE_NONE;
    if (ratio.confident && ratio.low > 1 + question->limit)
        return GATE_PAST;
    return ratio.confident && ratio.high <= 1 + question->limit ? GATE_WITHIN : GATE_UNDECIDED;
}

bool is_answered(struct estimate ratio, const struct question *question)
{
    if (question->has_limit)
        return gate_of(ratio, question) != GATE_UNDECIDED;
    enum verdict verdict = verdict_of(ratio, question);
    if (verdict == VERDICT_SAME)
        return is_within(ratio.median, question->tolerance * LEANING);
    return verdict != VERDICT_UNSURE;
}

bool is_precise(struct estimate ratio, const struct question *question)
{
    double width = log(ratio.high / ratio.low);
    return width <= MAX(2 * log1p(question->tolerance), fabs(log(ratio.median)) / 2);
}

bool looks_changed(struct estimate ratio, const struct question *question)
{
    return !is_within(ratio.median, question->tolerance);
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"unsure", "same", "faster", "slower"};
    return names[verdict];
}
