/* What every benchmark command works with: the repository, its settings and its builds. */
#pragma once

#include "bench/bench.h"
#include "bench/checkout/cache.h"

struct workbench {
    const struct bench_options *options;
    const struct reporter *reporter;
    struct bench_results *results;
    struct runner runner;
    struct repository repository;
    struct config config;
    struct cache cache;
    cache_key_vector fresh; /* built by this run */
    bool cannot_profile;
};

struct build {
    struct revision revision;
    const char *checkout;
    const char *built_at; /* for incremental_link; NULL unless it was built incrementally */
    const char *listing;  /* what `discover` printed there, once it has been asked */
};

/* Call workbench_deinit whatever this gives. It hands the strings over to RESULTS. */
must_check struct error *workbench_init(struct workbench *bench,
                                        const struct bench_options *options,
                                        struct bench_results *results);
void workbench_deinit(struct workbench *bench);
#define cleanup_workbench cleanup(workbench_deinit)

/* Checks out and builds, unless the cache has it. If it does not build: ERROR_FAILED. */
must_check struct error *workbench_build(struct workbench *bench, const struct revision *revision,
                                         struct build *build);
/* A failure is ERROR_FAILED. OUTPUT may be NULL. */
must_check struct error *workbench_shell(struct workbench *bench, const char *command,
                                         const char *directory, struct buffer *output);
/* Discovers benchmarks in BUILD, keeps in the config only those to run, and adds their findings. */
must_check struct error *workbench_select(struct workbench *bench, struct build *build);
/* Whether the benchmark was asked for. */
bool workbench_wants(const struct workbench *bench, const char *name);
/* False for a discovered benchmark that BUILD does not list. */
must_check struct error *workbench_offers(struct workbench *bench, struct build *build,
                                          const struct benchmark *benchmark, bool *offered);
/* Where benchmarks run in BUILD, or NULL when memory runs out. */
const char *workbench_directory(struct workbench *bench, const struct build *build);

/* A race without contenders. BUDGET counts unless the user has set one. */
struct race workbench_race(struct workbench *bench, const struct benchmark *benchmark,
                           uint64_t budget);
must_check struct error *workbench_enter(struct workbench *bench, struct race *race,
                                         const struct build *build);
/* Times two builds. A benchmark that fails becomes the finding's problem. */
must_check struct error *workbench_compare(struct workbench *bench,
                                           const struct benchmark *benchmark, struct build *old,
                                           const struct build *new, struct finding *finding);
/* Makes ERROR the finding's problem if it is ERROR_FAILED, and passes any other on. */
must_check struct error *workbench_note_failure(struct workbench *bench, struct error *error,
                                                struct finding *finding);

/*
 * Profiles the benchmark, whose run takes about WALL_TIME; OLD may be NULL. Where that can't be
 * done, it says so and leaves the attribution empty.
 */
must_check struct error *workbench_profile(struct workbench *bench,
                                           const struct benchmark *benchmark,
                                           const struct build *old, const struct build *new,
                                           double wall_time, struct attribution *attribution);
void attribution_deinit(struct attribution *attribution);
