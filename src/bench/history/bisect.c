/*
 * A few commits at even distances are timed first, so that two steps which cancel over the whole
 * range still show. Then each gap whose ends differ is halved, until its ends are neighbours.
 *
 * Each comparison has runs of its own, and only one of neighbours can be a step. So there are no
 * more chances of a false alarm than when every commit is timed, and they get the same error rate.
 */
#include "bench/history/bisect.h"

#include "base/clock.h"
#include "bench/history/progress.h"

#include <math.h>

enum { FIRST_GAPS = 8 };

struct search {
    struct range *range;
    size_t index; /* of the benchmark */
    struct finding *finding;
    size_t count;
    u64_vector next; /* the commits to time together */
    uint64_t spent;  /* on timing, in nanoseconds */
};

/* Between its two commits. */
static bool may_hold_step(const struct comparison *comparison, const struct finding *finding)
{
    struct estimate ratio = comparison->ratios[finding->metric];
    if (!ratio.confident || is_within_tolerance(ratio, &finding->question))
        return false;
    return comparison->verdict != VERDICT_UNSURE || looks_changed(ratio, &finding->question);
}

/* The middle of the longest run of untried commits: a broken commit often has broken neighbours. */
static size_t middle_of_untried(const struct search *search, size_t begin, size_t end)
{
    size_t middle = NO_COMMIT, longest = 0, length = 0;
    for (size_t commit = begin; commit < end; commit++) {
        length = search->finding->points[commit].state == POINT_UNTRIED ? length + 1 : 0;
        if (length > longest) {
            longest = length;
            middle = commit - length / 2;
        }
    }
    return middle;
}

/* Where an end of the range does not run, this closes in on the nearest commit that does. */
static size_t beyond_the_measured(const struct search *search, size_t first, size_t last)
{
    const struct point *points = search->finding->points;
    size_t begin = first, end = last + 1;
    while (begin && points[begin - 1].state == POINT_UNTRIED)
        begin--;
    while (end < search->count && points[end].state == POINT_UNTRIED)
        end++;
    return begin < first ? middle_of_untried(search, begin, first)
                         : middle_of_untried(search, last + 1, end);
}

/* Any of them may be NO_COMMIT. */
static struct error *choose(struct search *search, size_t before, size_t commit, size_t after)
{
    const size_t commits[] = {before, commit, after};
    for (size_t i = 0; i < ARRAY_SIZE(commits); i++)
        if (commits[i] != NO_COMMIT)
            TRY_ALLOC(vector_push(&search->next, commits[i]));
    return NULL;
}

/* Leaves `next` empty when the search is over. It depends on nothing but the points. */
static struct error *choose_next(struct search *search)
{
    const struct point *points = search->finding->points;
    size_t first = NO_COMMIT, last = NO_COMMIT, gaps = MIN(FIRST_GAPS, search->count - 1);
    search->next.count = 0;
    for (size_t i = 0; points[0].state == POINT_UNTRIED && i <= gaps; i++)
        TRY_ALLOC(vector_push(&search->next, i ? (search->count - 1) * i / gaps : 0));
    for (size_t commit = 0; !search->next.count && commit < search->count; commit++) {
        const struct point *point = &points[commit];
        if (point->state != POINT_MEASURED)
            continue;
        if (first == NO_COMMIT) {
            first = commit;
        } else if (!point->comparison.rounds || point->previous != last) {
            return choose(search, last, NO_COMMIT, commit);
        } else if (may_hold_step(&point->comparison, search->finding)) {
            size_t middle = middle_of_untried(search, last + 1, commit);
            if (middle != NO_COMMIT)
                return choose(search, last, middle, commit);
        }
        last = commit;
    }
    if (search->next.count)
        return NULL;
    if (first == NO_COMMIT)
        return choose(search, NO_COMMIT, middle_of_untried(search, 0, search->count), NO_COMMIT);
    size_t outer = beyond_the_measured(search, first, last);
    if (outer == NO_COMMIT)
        return NULL;
    return outer < first ? choose(search, NO_COMMIT, outer, first)
                         : choose(search, last, outer, NO_COMMIT);
}

/* A commit that ran earlier and fails now is no longer an end of any gap. */
static void forget_dropped(struct search *search, const u64_vector *ran)
{
    struct point *points = search->finding->points;
    size_t kept = 0;
    vector_for_each (commit, &search->next) {
        if (kept < ran->count && ran->items[kept] == *commit)
            kept++;
        else if (points[*commit].state == POINT_MEASURED)
            points[*commit] = (struct point){POINT_FAILED};
    }
    for (size_t commit = 0; commit < search->count; commit++) {
        struct point *point = &points[commit];
        if (point->comparison.rounds && points[point->previous].state != POINT_MEASURED)
            *point = (struct point){point->state, point->cost};
    }
}

/* A budget is divided as if there were two steps. A race that needs more may take what is left. */
static struct error *time_within_budget(struct search *search, u64_vector *commits)
{
    double halvings = ceil(log2(MAX((double)search->count / FIRST_GAPS, 1)));
    double expected = (double)MIN(FIRST_GAPS + 1, search->count) + 2 * 3 * halvings;
    uint64_t budget = MAX(search->range->bench->options->budget, 1), started = clock_now();
    double left = 1 - (double)MIN(search->spent, budget) / (double)budget;
    TRY(range_time(search->range, search->index, commits, (double)commits->count / expected, left));
    search->spent += clock_now() - started;
    return NULL;
}

static struct error *time_next(struct search *search)
{
    struct range *range = search->range;
    cleanup_vector u64_vector ran = {0};
    if (range->bench->cache.in_use.count >= STRETCH)
        range_release(range);
    bool middle_builds = true;
    vector_for_each (commit, &search->next) {
        TRY(range_hold(range, *commit));
        TRY_ALLOC(vector_push(&ran, *commit));
        if (range->broken[*commit] && search->finding->points[*commit].state == POINT_UNTRIED) {
            search->finding->points[*commit].state = POINT_UNBUILT;
            middle_builds = false;
        }
    }
    /* Its neighbours have been compared already. */
    if (!middle_builds && search->next.count <= 3 &&
        last_measured(search->finding, search->count) != NO_COMMIT)
        return NULL;
    TRY(time_within_budget(search, &ran));
    forget_dropped(search, &ran);
    return NULL;
}

static struct error *run_search(struct search *search, struct cache_key progress)
{
    for (;;) {
        TRY(choose_next(search));
        if (!search->next.count)
            return NULL;
        TRY(time_next(search));
        TRY(progress_save(search->range, progress));
    }
}

struct error *bisect_range(struct range *range, struct cache_key progress)
{
    struct bench_results *results = range->bench->results;
    size_t count = range->commits->count;
    vector_for_each (finding, &results->findings)
        for (size_t commit = 0; commit < count; commit++)
            finding->points[commit].state = POINT_UNTRIED;
    TRY(progress_load(range, progress));
    size_t index = 0;
    vector_for_each (finding, &results->findings) {
        struct search search = {range, index++, finding, count};
        struct error *error = run_search(&search, progress);
        vector_deinit(&search.next);
        TRY(error);
    }
    return NULL;
}
