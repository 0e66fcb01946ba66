/* Benchmarks across git commits: what `wick bench` asks, and what it gets. */
#pragma once

#include "bench/checkout/repository.h"
#include "bench/race.h"
#include "query/diff/diff.h"

#define DEFAULT_TOLERANCE 0.05

struct bench_options {
    struct string_list names; /* the benchmarks to run; none: all */
    const char *build;        /* instead of wick.json's; or NULL */
    const char *command;      /* a shell command to time instead of wick.json's; or NULL */
    const char *reference;    /* instead of each benchmark's own; or NULL */
    int metric;               /* enum metric, or -1 for each benchmark's own */
    double tolerance;
    uint64_t budget; /* nanoseconds for each benchmark; 0 for the default */
    uint64_t cache_bytes;
    bool rebuild, no_profile;
    bool bisect;       /* a history builds only the commits that it needs to find the steps */
    bool staged;       /* what is staged takes the place of the working tree */
    const char *event; /* to profile; NULL for cpu */
    const struct reporter *reporter;
};

/* Where the time goes. Without profiles, all is NULL. */
struct attribution {
    struct profile *old, *new; /* each of `runs` runs; a lone revision has only `new` */
    uint32_t runs;
    struct diff *diff; /* of the mean run; a lone revision is set against itself */
};

/* One commit of a history. */
struct point {
    enum point_state {
        POINT_UNBUILT, /* its build fails */
        POINT_ABSENT,
        POINT_FAILED,
        POINT_MEASURED,
        POINT_UNTRIED, /* a bisection did not need it */
    } state;
    struct estimate cost;
    /* Against the nearest measured commit before it, if `comparison.rounds` is not 0. */
    size_t previous;
    struct comparison comparison;
    bool step;
    struct attribution attribution; /* of a step */
};

/* What became of one benchmark. */
struct finding {
    const char *name;
    enum metric metric;
    struct question question;
    struct revision old, new; /* a lone revision is `new` */
    const char *problem;      /* why nothing was measured, or NULL */
    bool failed;              /* the problem is a failure, and not just a benchmark that is new */

    struct comparison comparison;      /* of a history: its last commit against its first */
    struct estimate own[METRIC_COUNT]; /* of a lone revision */
    struct attribution attribution;
    struct point *points; /* of a history: one for each commit */
};

enum bench_kind { BENCH_RUN, BENCH_COMPARE, BENCH_CHECK, BENCH_HISTORY };

struct bench_results {
    enum bench_kind kind;
    VECTOR(struct finding) findings;
    revision_vector commits; /* of a history, oldest first */
    struct arena arenas[2];  /* hold the strings */
};

/*
 * These leave no file but the cache's and no process behind. A signal that would end wick does so
 * once all is cleaned up. Call bench_results_deinit whatever they give.
 */
/* NAME is as for repository_resolve, or NULL for the working tree. */
must_check struct error *bench_run(const struct bench_options *options, const char *name,
                                   struct bench_results *results);
/* OLD is HEAD if it is NULL, and NEW the working tree. OLD alone may be a range. */
must_check struct error *bench_compare(const struct bench_options *options, const char *old,
                                       const char *new, struct bench_results *results);
must_check struct error *bench_check(const struct bench_options *options,
                                     struct bench_results *results);
must_check struct error *bench_history(const struct bench_options *options, const char *range,
                                       struct bench_results *results);

void bench_results_deinit(struct bench_results *results);
#define cleanup_bench_results cleanup(bench_results_deinit)
