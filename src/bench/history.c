/*
 * A long range is measured in stretches, so that only a few builds need to be kept at once. Each
 * stretch starts with the last commit of the one before, so that neighbours are always timed
 * together.
 */
#include "base/clock.h"
#include "bench/workbench.h"

enum { STRETCH = 24 };
#define BUDGET_PER_COMMIT (5 * SECOND)
#define LEAST_BUDGET (30 * SECOND)
#define NO_COMMIT SIZE_MAX

struct history {
    struct workbench *bench;
    const revision_vector *commits;
    struct build *builds; /* by commit; one that is not held now has no checkout */
    bool *broken;         /* by commit */
};

/* Says why a commit is passed over, if ERROR is ERROR_FAILED; passes any other on. */
static struct error *pass_over(const struct history *history, struct error *error)
{
    if (!error || error->code != ERROR_FAILED)
        return error;
    reporter_notice(history->bench->reporter, "passing a commit over: %s", error->message);
    error_destroy(error);
    return NULL;
}

/* Leaves the build without a checkout if the commit does not build. */
static struct error *hold_build(struct history *history, size_t commit)
{
    struct build *build = &history->builds[commit];
    if (build->checkout || history->broken[commit])
        return NULL;
    struct error *error = workbench_build(history->bench, &history->commits->items[commit], build);
    history->broken[commit] = error != NULL;
    return pass_over(history, error);
}

static void release_builds(struct history *history)
{
    cache_release(&history->bench->cache);
    for (size_t i = 0; i < history->commits->count; i++)
        history->builds[i].checkout = NULL;
}

/* The last commit before END that was measured. */
static size_t last_measured(const struct finding *finding, size_t end)
{
    while (end--)
        if (finding->points[end].state == POINT_MEASURED)
            return end;
    return NO_COMMIT;
}

/* Enters the commit if it can be run, and notes it in ENTERED. */
static struct error *enter(struct history *history, size_t commit, struct race *race,
                           struct point *point, u64_vector *entered)
{
    TRY(hold_build(history, commit));
    if (history->broken[commit])
        return NULL;
    struct build *build = &history->builds[commit];
    bool offered = false;
    struct error *error = workbench_offers(history->bench, build, race->benchmark, &offered);
    if (!error && offered)
        error = workbench_enter(history->bench, race, build);
    if (point->state != POINT_MEASURED)
        point->state = error || offered ? POINT_FAILED : POINT_ABSENT;
    if (!error && offered)
        TRY_ALLOC(vector_push(entered, commit));
    return pass_over(history, error);
}

static struct error *run_without_failures(const struct history *history, struct race *race,
                                          u64_vector *entered)
{
    for (struct error *error; entered->count && (error = race_run(race));) {
        TRY(pass_over(history, error));
        race_withdraw(race, race->failed);
        memmove(entered->items + race->failed, entered->items + race->failed + 1,
                (--entered->count - race->failed) * sizeof(*entered->items));
    }
    return NULL;
}

static bool is_step(const struct comparison *comparison, const struct finding *finding)
{
    return (comparison->verdict == VERDICT_SLOWER || comparison->verdict == VERDICT_FASTER) &&
           looks_changed(comparison->ratios[finding->metric], &finding->question);
}

/* The chart shows the rounds that all ran in, scaled to meet the stretch before. */
static struct error *note_points(const struct race *race, const u64_vector *entered,
                                 struct finding *finding)
{
    double scale = 1;
    for (size_t i = 0; i < entered->count; i++) {
        struct point *point = &finding->points[entered->items[i]];
        struct estimate cost;
        TRY(race_estimate(race, i, finding->metric, &cost));
        if (point->state == POINT_MEASURED) {
            scale = cost.median > 0 ? point->cost.median / cost.median : 1;
            continue;
        }
        point->state = POINT_MEASURED;
        point->cost = (struct estimate){cost.median * scale, cost.low * scale, cost.high * scale,
                                        cost.confident};
        if (i) {
            point->previous = entered->items[i - 1];
            point->comparison = race->comparisons.items[i - 1];
            point->step = is_step(&point->comparison, finding);
        }
    }
    return NULL;
}

static struct error *time_stretch(struct history *history, size_t index, size_t begin, size_t end)
{
    struct workbench *bench = history->bench;
    struct finding *finding = &bench->results->findings.items[index];
    cleanup_race struct race race =
        workbench_race(bench, &bench->config.benchmarks.items[index], LEAST_BUDGET);
    if (race.firm_budget)
        race.budget = MAX(race.budget / history->commits->count * (end - begin), 1);
    else
        race.budget = MAX(race.budget, BUDGET_PER_COMMIT * (end - begin));
    race.error_rate /= (double)MAX(history->commits->count - 1, 1);
    cleanup_vector u64_vector entered = {0};
    size_t before = last_measured(finding, begin);
    reporter_notice(bench->reporter, "timing %s in commits %zu to %zu of %zu", finding->name,
                    begin + 1, end, history->commits->count);
    if (before != NO_COMMIT)
        TRY(enter(history, before, &race, &finding->points[before], &entered));
    for (size_t commit = begin; commit < end; commit++)
        TRY(enter(history, commit, &race, &finding->points[commit], &entered));
    TRY(run_without_failures(history, &race, &entered));
    return note_points(&race, &entered, finding);
}

/* Holds the builds of two commits, and says whether both are there. */
static struct error *hold_pair(struct history *history, size_t old, size_t new, bool *held)
{
    TRY(hold_build(history, old));
    TRY(hold_build(history, new));
    *held = !history->broken[old] && !history->broken[new];
    return NULL;
}

/* The ends of the range are timed together too, which shows a creep that has no steps. */
static struct error *compare_ends(struct history *history, size_t index)
{
    struct workbench *bench = history->bench;
    struct finding *finding = &bench->results->findings.items[index];
    size_t first = 0, last = last_measured(finding, history->commits->count);
    if (last == NO_COMMIT)
        return workbench_note_failure(
            bench, error_create(ERROR_FAILED, "it runs in no commit of the range"), finding);
    while (finding->points[first].state != POINT_MEASURED)
        first++;
    bool held = false;
    if (first != last)
        TRY(hold_pair(history, first, last, &held));
    if (!held) {
        finding->problem = "it runs in only one commit of the range";
        return NULL;
    }
    finding->old = history->commits->items[first];
    finding->new = history->commits->items[last];
    if (finding->points[last].comparison.rounds && finding->points[last].previous == first) {
        finding->comparison = finding->points[last].comparison;
        return NULL;
    }
    return workbench_compare(bench, &bench->config.benchmarks.items[index], &history->builds[first],
                             &history->builds[last], finding);
}

static struct error *profile_pair(struct history *history, size_t index, size_t old, size_t new,
                                  const struct comparison *comparison,
                                  struct attribution *attribution)
{
    struct workbench *bench = history->bench;
    bool held = false;
    if (!bench->options->no_profile && !bench->cannot_profile)
        TRY(hold_pair(history, old, new, &held));
    if (!held)
        return NULL;
    TRY(workbench_profile(
        bench, &bench->config.benchmarks.items[index], &history->builds[old], &history->builds[new],
        MAX(comparison->old.of[METRIC_WALL], comparison->new.of[METRIC_WALL]), attribution));
    release_builds(history);
    return NULL;
}

static struct error *profile_changes(struct history *history, size_t index)
{
    struct finding *finding = &history->bench->results->findings.items[index];
    size_t first = NO_COMMIT, last = NO_COMMIT;
    for (size_t commit = 0; commit < history->commits->count; commit++) {
        struct point *point = &finding->points[commit];
        if (point->state == POINT_MEASURED) {
            first = MIN(first, commit);
            last = commit;
        }
        if (point->step)
            TRY(profile_pair(history, index, point->previous, commit, &point->comparison,
                             &point->attribution));
    }
    if (finding->problem || !is_step(&finding->comparison, finding))
        return NULL;
    return profile_pair(history, index, first, last, &finding->comparison, &finding->attribution);
}

/* The benchmarks are those of the newest commit that builds. */
static struct error *select_benchmarks(struct history *history)
{
    struct bench_results *results = history->bench->results;
    size_t newest = history->commits->count;
    do {
        if (!newest--)
            return error_create(ERROR_FAILED, "no commit of the range builds");
        TRY(hold_build(history, newest));
    } while (history->broken[newest]);
    TRY(workbench_select(history->bench, &history->builds[newest]));
    vector_for_each (finding, &results->findings)
        TRY_ALLOC(finding->points = calloc(history->commits->count, sizeof(*finding->points)));
    return NULL;
}

struct error *bench_history(const struct bench_options *options, const char *range,
                            struct bench_results *results)
{
    *results = (struct bench_results){BENCH_HISTORY};
    cleanup_workbench struct workbench bench = {0};
    TRY(workbench_init(&bench, options, results));
    TRY(repository_list(&bench.repository, range, &results->commits));
    size_t count = results->commits.count;
    cleanup_free struct build *builds = calloc(count, sizeof(*builds));
    cleanup_free bool *broken = calloc(count, sizeof(*broken));
    TRY_ALLOC(builds && broken);
    struct history history = {&bench, &results->commits, builds, broken};
    TRY(select_benchmarks(&history));
    for (size_t begin = 0; begin < count; begin += STRETCH) {
        size_t end = MIN(begin + STRETCH, count);
        for (size_t commit = begin; commit < end; commit++)
            TRY(hold_build(&history, commit));
        for (size_t i = 0; i < results->findings.count; i++)
            TRY(time_stretch(&history, i, begin, end));
        if (end < count)
            release_builds(&history);
    }
    for (size_t i = 0; i < results->findings.count; i++)
        TRY(compare_ends(&history, i));
    for (size_t i = 0; i < results->findings.count; i++)
        TRY(profile_changes(&history, i));
    return NULL;
}
