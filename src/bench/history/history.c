/* `wick bench history`: finds the steps in a range of commits, then compares its ends and profiles.
 */
#include "bench/history/bisect.h"
#include "bench/history/progress.h"

static struct error *time_stretch(struct range *range, size_t index, size_t begin, size_t end)
{
    cleanup_vector u64_vector commits = {0};
    size_t before = last_measured(&range->bench->results->findings.items[index], begin);
    if (before != NO_COMMIT)
        TRY_ALLOC(vector_push(&commits, before));
    for (size_t commit = begin; commit < end; commit++)
        TRY_ALLOC(vector_push(&commits, commit));
    double share = (double)(end - begin) / (double)range->commits->count;
    return range_time(range, index, &commits, share, share);
}

/*
 * A long range is measured in stretches, so that only a few builds need to be kept at once. Each
 * starts with the last commit of the one before, so that neighbours are always timed together.
 */
static struct error *time_every_commit(struct range *range)
{
    size_t count = range->commits->count;
    for (size_t begin = 0; begin < count; begin += STRETCH) {
        size_t end = MIN(begin + STRETCH, count);
        for (size_t commit = begin; commit < end; commit++)
            TRY(range_hold(range, commit));
        for (size_t i = 0; i < range->bench->results->findings.count; i++)
            TRY(time_stretch(range, i, begin, end));
        if (end < count)
            range_release(range);
    }
    return NULL;
}

/* Holds the builds of two commits, and says whether both are there. */
static struct error *hold_pair(struct range *range, size_t old, size_t new, bool *held)
{
    TRY(range_hold(range, old));
    TRY(range_hold(range, new));
    *held = !range->broken[old] && !range->broken[new];
    return NULL;
}

/* The ends of the range are timed together too, which shows a creep that has no steps. */
static struct error *compare_ends(struct range *range, size_t index)
{
    struct workbench *bench = range->bench;
    struct finding *finding = &bench->results->findings.items[index];
    size_t first = 0, last = last_measured(finding, range->commits->count);
    if (last == NO_COMMIT)
        return workbench_note_failure(
            bench, error_create(ERROR_FAILED, "it runs in no commit of the range"), finding);
    while (finding->points[first].state != POINT_MEASURED)
        first++;
    bool held = false;
    if (first != last)
        TRY(hold_pair(range, first, last, &held));
    if (!held) {
        finding->problem = "it runs in only one commit of the range";
        return NULL;
    }
    finding->old = range->commits->items[first];
    finding->new = range->commits->items[last];
    if (finding->points[last].comparison.rounds && finding->points[last].previous == first) {
        finding->comparison = finding->points[last].comparison;
        return NULL;
    }
    return workbench_compare(bench, &bench->config.benchmarks.items[index], &range->builds[first],
                             &range->builds[last], finding);
}

static struct error *profile_pair(struct range *range, size_t index, size_t old, size_t new,
                                  const struct comparison *comparison,
                                  struct attribution *attribution)
{
    struct workbench *bench = range->bench;
    bool held = false;
    if (!bench->options->no_profile && !bench->cannot_profile)
        TRY(hold_pair(range, old, new, &held));
    if (!held)
        return NULL;
    TRY(workbench_profile(
        bench, &bench->config.benchmarks.items[index], &range->builds[old], &range->builds[new],
        MAX(comparison->old.of[METRIC_WALL], comparison->new.of[METRIC_WALL]), attribution));
    range_release(range);
    return NULL;
}

static struct error *profile_changes(struct range *range, size_t index)
{
    struct finding *finding = &range->bench->results->findings.items[index];
    size_t first = NO_COMMIT, last = NO_COMMIT;
    for (size_t commit = 0; commit < range->commits->count; commit++) {
        struct point *point = &finding->points[commit];
        if (point->state == POINT_MEASURED) {
            first = MIN(first, commit);
            last = commit;
        }
        if (point->step)
            TRY(profile_pair(range, index, point->previous, commit, &point->comparison,
                             &point->attribution));
    }
    if (finding->problem || !is_step(&finding->comparison, finding))
        return NULL;
    return profile_pair(range, index, first, last, &finding->comparison, &finding->attribution);
}

/* The benchmarks are those of the newest commit that builds. *NEWEST counts down to it. */
static struct error *select_benchmarks(struct range *range, size_t *newest)
{
    struct bench_results *results = range->bench->results;
    do {
        if (!(*newest)--)
            return error_create(ERROR_FAILED, "no commit of the range builds");
        TRY(range_hold(range, *newest));
    } while (range->broken[*newest]);
    TRY(workbench_select(range->bench, &range->builds[*newest]));
    vector_for_each (finding, &results->findings)
        TRY_ALLOC(finding->points = calloc(range->commits->count, sizeof(*finding->points)));
    return NULL;
}

struct error *bench_history(const struct bench_options *options, const char *name,
                            struct bench_results *results)
{
    *results = (struct bench_results){BENCH_HISTORY};
    cleanup_workbench struct workbench bench = {0};
    TRY(workbench_init(&bench, options, results));
    TRY(repository_list(&bench.repository, name, &results->commits));
    size_t count = results->commits.count;
    cleanup_free struct build *builds = calloc(count, sizeof(*builds));
    cleanup_free bool *broken = calloc(count, sizeof(*broken));
    TRY_ALLOC(builds && broken);
    struct range range = {&bench, &results->commits, builds, broken};
    size_t newest = count;
    TRY(select_benchmarks(&range, &newest));
    struct cache_key progress;
    if (options->bisect)
        TRY(progress_key(&range, &builds[newest], &progress));
    TRY(options->bisect ? bisect_range(&range, progress) : time_every_commit(&range));
    for (size_t i = 0; i < results->findings.count; i++)
        TRY(compare_ends(&range, i));
    for (size_t i = 0; i < results->findings.count; i++)
        TRY(profile_changes(&range, i));
    /* A search that was finished starts anew the next time. */
    if (options->bisect)
        cache_withdraw(&bench.cache, progress);
    return NULL;
}
