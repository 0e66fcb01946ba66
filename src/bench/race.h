/* Timing one benchmark in several checkouts, in rounds, until each is told from the one before. */
#pragma once

#include "base/reporter.h"
#include "bench/config.h"
#include "bench/runner.h"
#include "bench/statistics.h"

struct contender {
    const char *label, *directory;
    const char *checkout, *built_at; /* for incremental_link */
    VECTOR(struct cost) costs;       /* by round; all 0 where it sat a round out */
};

/* Two contenders, over the rounds that they ran together. */
struct comparison {
    size_t rounds;
    enum verdict verdict;
    enum gate gate;
    struct estimate ratios[METRIC_COUNT]; /* all 0 for what this machine does not count */
    struct cost old, new; /* a typical run of each; one over the other is the median ratio */
    bool answered;
};

struct race {
    const struct runner *runner;
    const struct reporter *reporter;
    const struct benchmark *benchmark;
    struct question question;
    double error_rate;
    uint64_t budget; /* nanoseconds; it is stretched to the rounds that a plain case needs */
    uint64_t limit;  /* but not past this */

    VECTOR(struct contender) contenders;
    VECTOR(struct comparison) comparisons; /* of each contender with the next */
    size_t full_rounds;                    /* the first rounds, which all ran in */
    size_t failed;                         /* after ERROR_FAILED: whose run it was */
};

/* Warms the benchmark up in its directory and enters it. If it fails there: ERROR_FAILED. */
must_check struct error *race_enter(struct race *race, struct contender contender);
void race_withdraw(struct race *race, size_t index);
/* Starts afresh each time. A lone contender runs until its median is known to the tolerance. */
must_check struct error *race_run(struct race *race);
void race_deinit(struct race *race);
#define cleanup_race cleanup(race_deinit)

/* A contender's own cost, over the full rounds; all 0 if it is not counted. */
must_check struct error *race_estimate(const struct race *race, size_t index, enum metric metric,
                                       struct estimate *estimate);
