#include "bench/history/range.h"

#include "base/clock.h"

#define BUDGET_PER_COMMIT (5 * SECOND)
#define LEAST_BUDGET (30 * SECOND)

/* Says why a commit is passed over, if ERROR is ERROR_FAILED; passes any other on. */
static struct error *pass_over(const struct range *range, struct error *error)
{
    if (!error || error->code != ERROR_FAILED)
        return error;
    reporter_notice(range->bench->reporter, "passing a commit over: %s", error->message);
    error_destroy(error);
    return NULL;
}

struct error *range_hold(struct range *range, size_t commit)
{
    struct build *build = &range->builds[commit];
    if (build->checkout || range->broken[commit])
        return NULL;
    struct error *error = workbench_build(range->bench, &range->commits->items[commit], build);
    range->broken[commit] = error != NULL;
    return pass_over(range, error);
}

void range_release(struct range *range)
{
    cache_release(&range->bench->cache);
    for (size_t i = 0; i < range->commits->count; i++)
        range->builds[i].checkout = NULL;
}

size_t last_measured(const struct finding *finding, size_t end)
{
    while (end--)
        if (finding->points[end].state == POINT_MEASURED)
            return end;
    return NO_COMMIT;
}

/* Enters the commit if it can be run, and notes it in ENTERED. */
static struct error *enter(struct range *range, size_t commit, struct race *race,
                           struct point *point, u64_vector *entered)
{
    TRY(range_hold(range, commit));
    if (range->broken[commit]) {
        if (point->state != POINT_MEASURED)
            point->state = POINT_UNBUILT;
        return NULL;
    }
    struct build *build = &range->builds[commit];
    bool offered = false;
    struct error *error = workbench_offers(range->bench, build, race->benchmark, &offered);
    if (!error && offered)
        error = workbench_enter(range->bench, race, build);
    if (point->state != POINT_MEASURED)
        point->state = error || offered ? POINT_FAILED : POINT_ABSENT;
    if (!error && offered)
        TRY_ALLOC(vector_push(entered, commit));
    return pass_over(range, error);
}

static struct error *run_without_failures(const struct range *range, struct race *race,
                                          u64_vector *entered)
{
    for (struct error *error; entered->count && (error = race_run(race));) {
        TRY(pass_over(range, error));
        race_withdraw(race, race->failed);
        memmove(entered->items + race->failed, entered->items + race->failed + 1,
                (--entered->count - race->failed) * sizeof(*entered->items));
    }
    return NULL;
}

bool is_step(const struct comparison *comparison, const struct finding *finding)
{
    return (comparison->verdict == VERDICT_SLOWER || comparison->verdict == VERDICT_FASTER) &&
           looks_changed(comparison->ratios[finding->metric], &finding->question);
}

/* The chart shows the rounds that all ran in, scaled to meet a commit that it has already. */
static struct error *note_points(const struct race *race, const u64_vector *entered,
                                 struct finding *finding)
{
    double scale = 1;
    struct estimate cost;
    for (size_t i = entered->count; i--;) {
        const struct point *point = &finding->points[entered->items[i]];
        TRY(race_estimate(race, i, finding->metric, &cost));
        if (point->state == POINT_MEASURED && cost.median > 0)
            scale = point->cost.median / cost.median;
    }
    for (size_t i = 0; i < entered->count; i++) {
        struct point *point = &finding->points[entered->items[i]];
        TRY(race_estimate(race, i, finding->metric, &cost));
        if (point->state != POINT_MEASURED)
            point->cost = (struct estimate){cost.median * scale, cost.low * scale,
                                            cost.high * scale, cost.confident};
        point->state = POINT_MEASURED;
        if (i) {
            point->previous = entered->items[i - 1];
            point->comparison = race->comparisons.items[i - 1];
            point->step = is_step(&point->comparison, finding);
        }
    }
    return NULL;
}

struct error *range_time(struct range *range, size_t index, u64_vector *commits, double share,
                         double most)
{
    struct workbench *bench = range->bench;
    struct finding *finding = &bench->results->findings.items[index];
    cleanup_race struct race race =
        workbench_race(bench, &bench->config.benchmarks.items[index], LEAST_BUDGET);
    if (bench->options->budget) {
        race.limit = MAX((uint64_t)((double)race.budget * most), 1);
        race.budget = CLAMP((uint64_t)((double)race.budget * share), 1, race.limit);
    } else {
        race.budget = MAX(race.budget, BUDGET_PER_COMMIT * commits->count);
    }
    race.error_rate /= (double)MAX(range->commits->count - 1, 1);
    cleanup_vector u64_vector wanted = *commits;
    *commits = (u64_vector){0};
    reporter_notice(bench->reporter, "timing %s in %zu of the %zu commits, from number %zu to %zu",
                    finding->name, wanted.count, range->commits->count, (size_t)wanted.items[0] + 1,
                    (size_t)*vector_last(&wanted) + 1);
    vector_for_each (commit, &wanted)
        TRY(enter(range, *commit, &race, &finding->points[*commit], commits));
    TRY(run_without_failures(range, &race, commits));
    return note_points(&race, commits, finding);
}
