/*
 * Intervals for a median that may be looked at after every new value. They assume nothing of the
 * shape of the noise. docs/benchmarks.md derives them.
 */
#pragma once

#include "base/error.h"

/* The chance that an interval ever excludes the true median, however often it is looked at. */
#define ERROR_RATE 0.01

struct estimate {
    double median, low, high;
    /* False while there are too few values; `low` and `high` are then just the extremes. */
    bool confident;
};

/* Sorts VALUES, of which there is at least one. */
struct estimate estimate_median(double *values, size_t count, double error_rate);
/* How many values a confident estimate needs at least. */
size_t fewest_values(double error_rate);

enum verdict { VERDICT_UNSURE, VERDICT_SAME, VERDICT_FASTER, VERDICT_SLOWER };
enum gate { GATE_NONE, GATE_UNDECIDED, GATE_WITHIN, GATE_PAST };

/* What is asked of a ratio, new over old. */
struct question {
    double tolerance; /* a change below this, such as 0.05, is the same */
    bool has_limit;
    double limit; /* the increase that is allowed, such as 0.05 */
};

enum verdict verdict_of(struct estimate ratio, const struct question *question);
enum gate gate_of(struct estimate ratio, const struct question *question);
/* Whether more rounds would be wasted. */
bool is_answered(struct estimate ratio, const struct question *question);
/* Whether the interval is narrow beside the change, so that its size is known too. */
bool is_precise(struct estimate ratio, const struct question *question);
/* Whether the whole interval lies within the tolerance. */
bool is_within_tolerance(struct estimate ratio, const struct question *question);
/* Whether the estimate, however uncertain, lies outside the tolerance. */
bool looks_changed(struct estimate ratio, const struct question *question);

const char *verdict_name(enum verdict verdict);
