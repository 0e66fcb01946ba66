#include "bench/race.h"

#include "base/clock.h"
#include "base/hash.h"
#include "bench/checkout/incremental.h"

#include <math.h>

enum {
    WARM_UP_RUNS = 3,
    SPARE_ROUNDS = 8,     /* so that one disturbed round does not leave a plain case undecided */
    LONE_ROUNDS = 3,      /* that a lone contender gets, however slow it is */
    GENERAL_ROUND = 8,    /* every such round is for all open comparisons, and not just suspects */
    POLISHING_SHARE = 10, /* this fraction of the budget may go to the size of a clear change */
    LOOK_INTERVAL = 32,   /* the rounds grow by this fraction of themselves between looks */
};
#define WARM_UP_TIME (100 * MILLISECOND)

static struct error *run_once(const struct race *race, const struct contender *contender,
                              bool warming, struct cost *cost)
{
    struct job job = {
        .command = (const char *const[]){"/bin/sh", "-c", race->benchmark->run, NULL},
        .directory = contender->directory,
        .output_to_log = warming,
        .count_events = true,
    };
    struct job_result result;
    TRY(incremental_link(contender->built_at, contender->checkout));
    TRY(runner_run(race->runner, &job, &result));
    if (result.status)
        return error_wrap(job_failure(race->benchmark->run, &result), "it fails in %s",
                          contender->label);
    *cost = result.cost;
    return NULL;
}

struct error *race_enter(struct race *race, struct contender contender)
{
    struct cost cost = {0};
    uint64_t started = clock_now();
    for (int run = 0; run < WARM_UP_RUNS && (!run || clock_now() - started < WARM_UP_TIME); run++) {
        reporter_progress(race->reporter, "warming up", 0, 0);
        TRY(run_once(race, &contender, true, &cost));
    }
    if (cost.of[race->benchmark->metric] <= 0)
        return error_create(ERROR_UNSUPPORTED,
                            "this machine does not count %s for this user; try --metric cpu",
                            metric_words(race->benchmark->metric)->title);
    TRY_ALLOC(vector_push(&race->contenders, contender));
    return NULL;
}

void race_withdraw(struct race *race, size_t index)
{
    struct contender *items = race->contenders.items;
    vector_deinit(&items[index].costs);
    memmove(items + index, items + index + 1, (--race->contenders.count - index) * sizeof(*items));
}

static bool took_part(const struct contender *contender, size_t round)
{
    return contender->costs.items[round].of[METRIC_WALL] > 0;
}

struct error *race_estimate(const struct race *race, size_t index, enum metric metric,
                            struct estimate *estimate)
{
    cleanup_free double *values = calloc(MAX(race->full_rounds, 1), sizeof(*values));
    TRY_ALLOC(values);
    *estimate = (struct estimate){0};
    for (size_t i = 0; i < race->full_rounds; i++)
        if ((values[i] = race->contenders.items[index].costs.items[i].of[metric]) <= 0)
            return NULL;
    *estimate = estimate_median(values, race->full_rounds, race->error_rate);
    return NULL;
}

/*
 * On a restless machine, one side's median over the other's can lie far from the median of the
 * rounds' ratios. The typical runs are therefore set either side of the two sides' common level.
 */
static struct error *compare_metric(struct race *race, size_t index, enum metric metric)
{
    struct comparison *comparison = &race->comparisons.items[index];
    const struct contender *old = &race->contenders.items[index], *new = old + 1;
    cleanup_free double *ratios = calloc(old->costs.count, sizeof(*ratios));
    cleanup_free double *levels = calloc(old->costs.count, sizeof(*levels));
    TRY_ALLOC(ratios && levels);
    comparison->ratios[metric] = (struct estimate){0};
    comparison->old.of[metric] = comparison->new.of[metric] = 0;
    size_t count = 0;
    for (size_t i = 0; i < old->costs.count; i++) {
        double before = old->costs.items[i].of[metric], after = new->costs.items[i].of[metric];
        if (before > 0 && after > 0) {
            ratios[count] = after / before;
            levels[count++] = sqrt(before * after);
        } else if (took_part(old, i) && took_part(new, i)) {
            return NULL;
        }
    }
    comparison->rounds = count;
    comparison->ratios[metric] = estimate_median(ratios, count, race->error_rate);
    double level = estimate_median(levels, count, race->error_rate).median;
    double half = sqrt(comparison->ratios[metric].median);
    comparison->old.of[metric] = level / half;
    comparison->new.of[metric] = level *half;
    return NULL;
}

static struct error *compare(struct race *race, size_t index, uint64_t spent)
{
    struct comparison *comparison = &race->comparisons.items[index];
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        TRY(compare_metric(race, index, metric));
    const struct question *question = &race->question;
    struct estimate ratio = comparison->ratios[race->benchmark->metric];
    comparison->verdict = verdict_of(ratio, question);
    comparison->gate = gate_of(ratio, question);
    comparison->answered =
        is_answered(ratio, question) && (question->has_limit || is_precise(ratio, question) ||
                                         spent >= race->budget / POLISHING_SHARE);
    return NULL;
}

static struct error *look(struct race *race, uint64_t spent, bool *finished)
{
    *finished = true;
    if (race->contenders.count == 1) {
        struct estimate own = {0};
        TRY(race_estimate(race, 0, race->benchmark->metric, &own));
        *finished = own.confident && own.high <= own.low * (1 + 2 * race->question.tolerance);
    }
    for (size_t i = 0; i < race->comparisons.count; i++) {
        if (!race->comparisons.items[i].answered)
            TRY(compare(race, i, spent));
        *finished &= race->comparisons.items[i].answered;
    }
    return NULL;
}

static bool is_open(const struct race *race, size_t index, bool only_suspects)
{
    const struct comparison *comparison = &race->comparisons.items[index];
    return !comparison->answered &&
           (!only_suspects ||
            looks_changed(comparison->ratios[race->benchmark->metric], &race->question));
}

/* In a history, most neighbours are the same, and proving that would take the time of the rest. */
static bool is_for_suspects(const struct race *race, size_t round)
{
    if (round <= fewest_values(race->error_rate) || round % GENERAL_ROUND == 0)
        return false;
    for (size_t i = 0; i < race->comparisons.count; i++)
        if (is_open(race, i, true))
            return true;
    return false;
}

static bool is_needed(const struct race *race, size_t index, bool only_suspects)
{
    return !race->comparisons.count || (index > 0 && is_open(race, index - 1, only_suspects)) ||
           (index < race->comparisons.count && is_open(race, index, only_suspects));
}

/*
 * Neighbours run next to each other, so that they share the machine's load, and a coin says which
 * goes first, so that no drift or rhythm of the machine can favour either.
 */
static struct error *run_round(struct race *race, size_t round, bool backwards)
{
    bool only_suspects = is_for_suspects(race, round), full = race->full_rounds + 1 == round;
    for (size_t step = 0; step < race->contenders.count; step++) {
        size_t index = backwards ? race->contenders.count - 1 - step : step;
        struct contender *contender = &race->contenders.items[index];
        struct cost cost = {0};
        race->failed = index;
        if (is_needed(race, index, only_suspects))
            TRY(run_once(race, contender, false, &cost));
        else
            full = false;
        TRY_ALLOC(vector_push(&contender->costs, cost));
    }
    race->full_rounds += full;
    return NULL;
}

static void show_progress(const struct race *race, size_t rounds, uint64_t spent)
{
    char what[128];
    snprintf(what, sizeof(what), "timing %.24s, round %zu; budget used", race->benchmark->name,
             rounds);
    reporter_progress(race->reporter, what, spent, race->budget);
}

struct error *race_run(struct race *race)
{
    vector_for_each (contender, &race->contenders)
        contender->costs.count = 0;
    race->comparisons.count = race->full_rounds = 0;
    if (!race->contenders.count)
        return NULL;
    TRY_ALLOC(vector_resize(&race->comparisons, race->contenders.count - 1));
    size_t due =
        race->comparisons.count ? fewest_values(race->error_rate) + SPARE_ROUNDS : LONE_ROUNDS;
    uint64_t started = clock_now(), seed = hash_pair(started, (uint64_t)getpid());
    for (size_t rounds = 1, next_look = 1;; rounds++) {
        show_progress(race, rounds, clock_now() - started);
        TRY(run_round(race, rounds, hash_pair(seed, rounds) >> 32 & 1));
        bool finished = false;
        bool spent = clock_now() - started >= (rounds >= due ? race->budget : race->limit);
        if (spent || rounds >= next_look) {
            TRY(look(race, clock_now() - started, &finished));
            next_look = rounds + 1 + rounds / LOOK_INTERVAL;
        }
        if (spent || finished)
            return NULL;
    }
}

void race_deinit(struct race *race)
{
    reporter_progress(race->reporter, NULL, 0, 0);
    vector_for_each (contender, &race->contenders)
        vector_deinit(&contender->costs);
    vector_deinit(&race->contenders);
    vector_deinit(&race->comparisons);
}
