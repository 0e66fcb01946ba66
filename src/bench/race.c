#include "bench/race.h"

#include "base/clock.h"
#include "base/hash.h"

enum {
    WARM_UP_RUNS = 3,
    SPARE_ROUNDS = 8,  /* so that one disturbed round does not leave a plain case undecided */
    LONE_ROUNDS = 3,   /* that a lone contender gets, however slow it is */
    LOOK_INTERVAL = 32 /* the rounds grow by this fraction of themselves between looks */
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
    TRY(runner_run(race->runner, &job, &result));
    if (result.status)
        return error_wrap(job_failure(race->benchmark->run, &result), "it fails in %s",
                          contender->label);
    *cost = result.cost;
    return NULL;
}

struct error *race_enter(struct race *race, const char *label, const char *directory)
{
    struct contender contender = {label, directory};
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

/* The median of a contender's costs, each divided by that of BASE in the same round, if given. */
static struct error *estimate_costs(const struct race *race, const struct contender *contender,
                                    const struct contender *base, enum metric metric, size_t rounds,
                                    struct estimate *estimate)
{
    cleanup_free double *values = calloc(MAX(rounds, 1), sizeof(*values));
    TRY_ALLOC(values);
    *estimate = (struct estimate){0};
    for (size_t i = 0; i < rounds; i++) {
        double cost = contender->costs.items[i].of[metric];
        double divisor = base ? base->costs.items[i].of[metric] : 1;
        if (cost <= 0 || divisor <= 0)
            return NULL;
        values[i] = cost / divisor;
    }
    *estimate = estimate_median(values, rounds, race->error_rate);
    return NULL;
}

struct error *race_estimate(const struct race *race, size_t index, enum metric metric,
                            size_t rounds, struct estimate *estimate)
{
    return estimate_costs(race, &race->contenders.items[index], NULL, metric, rounds, estimate);
}

static struct error *compare(struct race *race, size_t index, size_t rounds)
{
    struct comparison *comparison = &race->comparisons.items[index];
    const struct contender *old = &race->contenders.items[index], *new = old + 1;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        struct estimate before, after;
        TRY(estimate_costs(race, new, old, metric, rounds, &comparison->ratios[metric]));
        TRY(race_estimate(race, index, metric, rounds, &before));
        TRY(race_estimate(race, index + 1, metric, rounds, &after));
        comparison->old.of[metric] = before.median;
        comparison->new.of[metric] = after.median;
    }
    struct estimate ratio = comparison->ratios[race->benchmark->metric];
    comparison->rounds = rounds;
    comparison->verdict = verdict_of(ratio, &race->question);
    comparison->gate = gate_of(ratio, &race->question);
    comparison->answered = is_answered(ratio, &race->question);
    return NULL;
}

static struct error *look(struct race *race, size_t rounds, bool *finished)
{
    *finished = true;
    if (race->contenders.count == 1) {
        struct estimate own;
        TRY(race_estimate(race, 0, race->benchmark->metric, rounds, &own));
        *finished = own.confident && own.high <= own.low * (1 + 2 * race->question.tolerance);
    }
    for (size_t i = 0; i < race->comparisons.count; i++) {
        if (!race->comparisons.items[i].answered)
            TRY(compare(race, i, rounds));
        *finished &= race->comparisons.items[i].answered;
    }
    return NULL;
}

static bool is_needed(const struct race *race, size_t index)
{
    const struct comparison *comparisons = race->comparisons.items;
    return !race->comparisons.count || (index > 0 && !comparisons[index - 1].answered) ||
           (index < race->comparisons.count && !comparisons[index].answered);
}

/*
 * Neighbours run next to each other, so that they share the machine's mood, and a coin says which
 * goes first, so that no drift or rhythm of the machine can favour either.
 */
static struct error *run_round(struct race *race, bool backwards)
{
    for (size_t step = 0; step < race->contenders.count; step++) {
        size_t index = backwards ? race->contenders.count - 1 - step : step;
        if (!is_needed(race, index))
            continue;
        struct contender *contender = &race->contenders.items[index];
        struct cost cost = {0};
        race->failed = index;
        TRY(run_once(race, contender, false, &cost));
        TRY_ALLOC(vector_push(&contender->costs, cost));
    }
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
    race->comparisons.count = 0;
    if (!race->contenders.count)
        return NULL;
    TRY_ALLOC(vector_resize(&race->comparisons, race->contenders.count - 1));
    size_t due =
        race->comparisons.count ? fewest_values(race->error_rate) + SPARE_ROUNDS : LONE_ROUNDS;
    uint64_t started = clock_now(), seed = hash_pair(started, (uint64_t)getpid());
    for (size_t rounds = 1, next_look = 1;; rounds++) {
        show_progress(race, rounds, clock_now() - started);
        TRY(run_round(race, hash_pair(seed, rounds) >> 32 & 1));
        bool finished = false;
        bool spent = clock_now() - started >= race->budget && (race->firm_budget || rounds >= due);
        if (spent || rounds >= next_look) {
            TRY(look(race, rounds, &finished));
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
