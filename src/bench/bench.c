/*
 * Each command takes all its times before it loads any profile. A child's peak memory starts at
 * the size of the process that forked it, so wick must still be small.
 */
#include "base/clock.h"
#include "bench/workbench.h"

#define RUN_BUDGET (5 * SECOND)

static struct error *resolve_new(struct workbench *bench, const char *name,
                                 struct revision *revision)
{
    const char *usual = bench->options->staged ? STAGED_NAME : WORK_TREE_NAME;
    return repository_resolve(&bench->repository, name ? name : usual, revision);
}

static struct error *time_alone(struct workbench *bench, const struct benchmark *benchmark,
                                const struct build *build, struct finding *finding)
{
    cleanup_race struct race race = workbench_race(bench, benchmark, RUN_BUDGET);
    reporter_notice(bench->reporter, "timing %s", benchmark->name);
    finding->new = build->revision;
    TRY(workbench_enter(bench, &race, build));
    TRY(race_run(&race));
    finding->comparison.rounds = race.full_rounds;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        TRY(race_estimate(&race, 0, metric, &finding->own[metric]));
        finding->comparison.new.of[metric] = finding->own[metric].median;
    }
    return NULL;
}

/* OLD may be NULL. */
static struct error *profile_finding(struct workbench *bench, size_t index, const struct build *old,
                                     const struct build *new)
{
    struct finding *finding = &bench->results->findings.items[index];
    const struct comparison *comparison = &finding->comparison;
    if (finding->problem)
        return NULL;
    return workbench_profile(bench, &bench->config.benchmarks.items[index], old, new,
                             MAX(comparison->old.of[METRIC_WALL], comparison->new.of[METRIC_WALL]),
                             &finding->attribution);
}

struct error *bench_run(const struct bench_options *options, const char *name,
                        struct bench_results *results)
{
    *results = (struct bench_results){BENCH_RUN};
    cleanup_workbench struct workbench bench = {0};
    struct revision revision;
    struct build build;
    TRY(workbench_init(&bench, options, results));
    TRY(resolve_new(&bench, name, &revision));
    TRY(workbench_build(&bench, &revision, &build));
    TRY(workbench_select(&bench, &build));
    for (size_t i = 0; i < results->findings.count; i++) {
        struct finding *finding = &results->findings.items[i];
        TRY(workbench_note_failure(
            &bench, time_alone(&bench, &bench.config.benchmarks.items[i], &build, finding),
            finding));
    }
    for (size_t i = 0; i < results->findings.count; i++)
        TRY(profile_finding(&bench, i, NULL, &build));
    return NULL;
}

struct error *bench_compare(const struct bench_options *options, const char *old, const char *new,
                            struct bench_results *results)
{
    *results = (struct bench_results){BENCH_COMPARE};
    cleanup_workbench struct workbench bench = {0};
    struct revision old_revision, new_revision;
    struct build old_build, new_build;
    TRY(workbench_init(&bench, options, results));
    if (old && strstr(old, "..") && !new) {
        TRY(repository_resolve_pair(&bench.repository, old, &old_revision, &new_revision));
    } else {
        TRY(repository_resolve(&bench.repository, old ? old : "HEAD", &old_revision));
        TRY(resolve_new(&bench, new, &new_revision));
    }
    TRY(workbench_build(&bench, &new_revision, &new_build));
    TRY(workbench_select(&bench, &new_build));
    TRY(workbench_build(&bench, &old_revision, &old_build));
    if (string_equal(old_build.checkout, new_build.checkout))
        reporter_notice(bench.reporter, "%s and %s have the same files", old_revision.label,
                        new_revision.label);
    for (size_t i = 0; i < results->findings.count; i++)
        TRY(workbench_compare(&bench, &bench.config.benchmarks.items[i], &old_build, &new_build,
                              &results->findings.items[i]));
    for (size_t i = 0; i < results->findings.count; i++)
        TRY(profile_finding(&bench, i, &old_build, &new_build));
    return NULL;
}

/* Before the first commit there is no HEAD, and the revision is left without one. */
static struct error *resolve_reference(struct workbench *bench, const struct benchmark *benchmark,
                                       const struct revision *checked, struct revision *reference)
{
    *reference = (struct revision){0};
    if (bench->options->reference)
        return repository_resolve(&bench->repository, bench->options->reference, reference);
    if (!checked->commit && string_equal(benchmark->reference, "HEAD"))
        return NULL;
    struct error *error = repository_resolve(&bench->repository, benchmark->reference, reference);
    if (!error || error->code != ERROR_FAILED)
        return error;
    return error_wrap(error, CONFIG_NAME ", line %u: \"reference\"", benchmark->reference_line);
}

/* BUILDS has one for each benchmark; those before INDEX are made. */
static struct error *check_one(struct workbench *bench, size_t index, struct build *builds,
                               const struct build *checked)
{
    const struct benchmark *benchmarks = bench->config.benchmarks.items;
    struct finding *finding = &bench->results->findings.items[index];
    for (size_t i = 0; i < index && !builds[index].checkout; i++)
        if (string_equal(benchmarks[i].reference, benchmarks[index].reference))
            builds[index] = builds[i];
    if (!builds[index].checkout) {
        struct revision reference;
        TRY(resolve_reference(bench, &benchmarks[index], &checked->revision, &reference));
        if (!reference.label) {
            finding->new = checked->revision;
            finding->problem = "nothing is committed yet";
            return NULL;
        }
        TRY(workbench_build(bench, &reference, &builds[index]));
        if (string_equal(builds[index].checkout, checked->checkout))
            reporter_notice(bench->reporter,
                            "%s and %s have the same files, so this check can find nothing; "
                            "--reference names another commit",
                            reference.label, checked->revision.label);
    }
    return workbench_compare(bench, &benchmarks[index], &builds[index], checked, finding);
}

struct error *bench_check(const struct bench_options *options, struct bench_results *results)
{
    *results = (struct bench_results){BENCH_CHECK};
    cleanup_workbench struct workbench bench = {0};
    struct revision revision, reference;
    struct build checked;
    TRY(workbench_init(&bench, options, results));
    TRY(resolve_new(&bench, NULL, &revision));
    /* A mistyped reference is told before any build. */
    vector_for_each (benchmark, &bench.config.benchmarks)
        if (workbench_wants(&bench, benchmark->name))
            TRY(resolve_reference(&bench, benchmark, &revision, &reference));
    TRY(workbench_build(&bench, &revision, &checked));
    TRY(workbench_select(&bench, &checked));
    cleanup_free struct build *references = calloc(results->findings.count, sizeof(*references));
    TRY_ALLOC(references);
    for (size_t i = 0; i < results->findings.count; i++)
        TRY(check_one(&bench, i, references, &checked));
    for (size_t i = 0; i < results->findings.count; i++) {
        const struct comparison *comparison = &results->findings.items[i].comparison;
        if (comparison->verdict == VERDICT_SLOWER)
            TRY(profile_finding(&bench, i, &references[i], &checked));
    }
    return NULL;
}

void bench_results_deinit(struct bench_results *results)
{
    vector_for_each (finding, &results->findings) {
        attribution_deinit(&finding->attribution);
        for (size_t i = 0; finding->points && i < results->commits.count; i++)
            attribution_deinit(&finding->points[i].attribution);
        free(finding->points);
    }
    vector_deinit(&results->findings);
    vector_deinit(&results->commits);
    for (size_t i = 0; i < ARRAY_SIZE(results->arenas); i++)
        arena_deinit(&results->arenas[i]);
}
