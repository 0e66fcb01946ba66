/* The commits of a history and their builds, and timing some of them together. */
#pragma once

#include "bench/workbench.h"

/* How many builds are held at once. */
enum { STRETCH = 24 };
#define NO_COMMIT SIZE_MAX

struct range {
    struct workbench *bench;
    const revision_vector *commits;
    struct build *builds; /* by commit; one that is not held now has no checkout */
    bool *broken;         /* by commit */
};

/* Leaves the build without a checkout if the commit does not build. */
must_check struct error *range_hold(struct range *range, size_t commit);
void range_release(struct range *range);

/* The last commit before END that was measured, or NO_COMMIT. */
size_t last_measured(const struct finding *finding, size_t end);
bool is_step(const struct comparison *comparison, const struct finding *finding);

/*
 * Times the INDEXth benchmark in COMMITS, which are in order, and compares each with the one
 * before. It leaves only those that ran. Of a budget that the user has set, they get SHARE, or up
 * to MOST if that is too little for a verdict.
 */
must_check struct error *range_time(struct range *range, size_t index, u64_vector *commits,
                                    double share, double most);
