/* What one run of a command took. */
#pragma once

#include "base/number.h"

enum metric {
    METRIC_WALL,
    METRIC_CPU,
    METRIC_MEMORY,
    METRIC_INSTRUCTIONS,
    METRIC_CYCLES,
    METRIC_COUNT,
};

/* In the order above. */
#define METRIC_CHOICES "wall|cpu|memory|instructions|cycles"

struct metric_words {
    const char *name;  /* in wick.json and on the command line */
    const char *key;   /* in JSON results */
    const char *title; /* for people */
    const char *unit;
    const char *less, *more;
};

const struct metric_words *metric_words(enum metric metric);
struct short_text format_metric(enum metric metric, double value);

struct cost {
    double of[METRIC_COUNT]; /* 0 for what this machine does not count */
};
