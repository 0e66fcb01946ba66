/* The sequential test, run on simulated machines and looked at after every round. */
#include "bench/statistics.h"

#include "support/unit.h"

#include <math.h>

enum { MOST_ROUNDS = 400 };

static const struct question usual = {.tolerance = 0.05};

static double uniform(uint64_t *seed)
{
    return ((double)random_below(seed, 1U << 30) + 0.5) / (1U << 30);
}

static double normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

struct machine {
    uint64_t seed;
    double jitter;        /* of each run's logarithm */
    double first_penalty; /* how many times slower the first run of a round is */
    double load;          /* drifts */
};

/* The machine drifts, and one run in ten is badly disturbed. */
static double simulate_round(struct machine *machine, double true_ratio)
{
    double times[2];
    bool backwards = random_below(&machine->seed, 2);
    for (int turn = 0; turn < 2; turn++) {
        machine->load = 0.98 * machine->load + 0.02 * normal(&machine->seed);
        double time = exp(machine->load + machine->jitter * normal(&machine->seed));
        if (random_below(&machine->seed, 10) == 0)
            time *= 1 + 2 * uniform(&machine->seed);
        times[turn ^ backwards] = time * (turn ? 1 : machine->first_penalty);
    }
    return true_ratio * times[1] / times[0];
}

static struct estimate simulate(struct machine *machine, double true_ratio,
                                const struct question *question, size_t *rounds)
{
    double ratios[MOST_ROUNDS];
    struct estimate ratio = {0};
    for (*rounds = 0; *rounds < MOST_ROUNDS && !is_answered(ratio, question);) {
        ratios[(*rounds)++] = simulate_round(machine, true_ratio);
        ratio = estimate_median(ratios, *rounds, ERROR_RATE);
    }
    return ratio;
}

TEST(an_interval_needs_ten_values_and_starts_as_their_range)
{
    double values[] = {5, 3, 9, 1, 7, 2, 8, 4, 6, 10};
    assert_int_equal(fewest_values(ERROR_RATE), 10);
    assert_false(estimate_median(values, 9, ERROR_RATE).confident);
    struct estimate estimate = estimate_median(values, 10, ERROR_RATE);
    assert_true(estimate.confident && estimate.low == 1 && estimate.high == 10);
    assert_true(estimate.median == 5.5);
    assert_true(estimate_median(values, 1, ERROR_RATE).median == 1);
}

/* Exact: the chance of each count of heads is carried forward, less what has been ruled out. */
TEST(the_true_median_is_ever_excluded_in_under_one_case_in_a_hundred)
{
    enum { TOSSES = 600 };
    double chance[TOSSES + 1] = {1}, values[TOSSES], excluded = 0;
    for (size_t count = 1; count <= TOSSES; count++) {
        for (size_t heads = count; heads > 0; heads--)
            chance[heads] = (chance[heads] + chance[heads - 1]) / 2;
        chance[0] /= 2;
        values[count - 1] = (double)count;
        struct estimate rank = estimate_median(values, count, ERROR_RATE);
        for (size_t below = 0; below <= count && rank.confident; below++)
            if ((double)below < rank.low || (double)below >= rank.high) {
                excluded += chance[below];
                chance[below] = 0;
            }
    }
    assert_true(excluded <= ERROR_RATE);
    assert_true(excluded > ERROR_RATE / 4);
}

TEST(a_commit_against_itself_raises_at_most_one_alarm_in_a_hundred)
{
    struct machine machine = {.seed = 1, .jitter = 0.08, .first_penalty = 1.08};
    size_t alarms = 0, rounds = 0;
    for (int trial = 0; trial < 200; trial++) {
        enum verdict verdict = verdict_of(simulate(&machine, 1, &usual, &rounds), &usual);
        alarms += verdict == VERDICT_FASTER || verdict == VERDICT_SLOWER;
    }
    assert_in_range(alarms, 0, 2);
}

TEST(a_calmer_machine_shows_that_it_is_the_same)
{
    struct machine machine = {.seed = 5, .jitter = 0.03, .first_penalty = 1.01};
    size_t same = 0, rounds = 0;
    for (int trial = 0; trial < 100; trial++)
        same += verdict_of(simulate(&machine, 1, &usual, &rounds), &usual) == VERDICT_SAME;
    assert_in_range(same, 99, 100);
}

TEST(a_larger_change_is_precise_with_a_wider_interval)
{
    assert_true(is_precise((struct estimate){1.1, 1.06, 1.14, true}, &usual));
    assert_false(is_precise((struct estimate){1.1, 1.02, 1.25, true}, &usual));
    assert_true(is_precise((struct estimate){3, 2.5, 3.5, true}, &usual));
    assert_false(is_precise((struct estimate){0.64, 0.5, 0.92, true}, &usual));
}

TEST(a_tenth_slower_is_found_in_at_least_nineteen_of_twenty)
{
    struct machine machine = {.seed = 2, .jitter = 0.08, .first_penalty = 1.08};
    size_t found = 0, rounds = 0;
    for (int trial = 0; trial < 200; trial++)
        found += verdict_of(simulate(&machine, 1.1, &usual, &rounds), &usual) == VERDICT_SLOWER;
    assert_in_range(found, 190, 200);
}

TEST(a_plain_case_takes_few_rounds)
{
    struct machine machine = {.seed = 3, .jitter = 0.05, .first_penalty = 1.08};
    size_t all = 0, rounds = 0;
    for (int trial = 0; trial < 100; trial++, all += rounds)
        assert_int_equal(verdict_of(simulate(&machine, 0.5, &usual, &rounds), &usual),
                         VERDICT_FASTER);
    assert_in_range(all, 10 * 100, 14 * 100);
}

TEST(a_gate_fails_only_past_its_limit)
{
    const struct question gate = {.tolerance = 0.05, .has_limit = true, .limit = 0.2};
    struct machine machine = {.seed = 4, .jitter = 0.05, .first_penalty = 1.08};
    size_t at_limit = 0, rounds = 0;
    for (int trial = 0; trial < 50; trial++) {
        assert_int_equal(gate_of(simulate(&machine, 1.08, &gate, &rounds), &gate), GATE_WITHIN);
        assert_int_equal(gate_of(simulate(&machine, 1.4, &gate, &rounds), &gate), GATE_PAST);
        at_limit += gate_of(simulate(&machine, 1.2, &gate, &rounds), &gate) == GATE_UNDECIDED;
    }
    assert_in_range(at_limit, 48, 50);
    assert_int_equal(gate_of((struct estimate){3, 2, 4, false}, &gate), GATE_UNDECIDED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_interval_needs_ten_values_and_starts_as_their_range),
        cmocka_unit_test(the_true_median_is_ever_excluded_in_under_one_case_in_a_hundred),
        cmocka_unit_test(a_commit_against_itself_raises_at_most_one_alarm_in_a_hundred),
        cmocka_unit_test(a_calmer_machine_shows_that_it_is_the_same),
        cmocka_unit_test(a_larger_change_is_precise_with_a_wider_interval),
        cmocka_unit_test(a_tenth_slower_is_found_in_at_least_nineteen_of_twenty),
        cmocka_unit_test(a_plain_case_takes_few_rounds),
        cmocka_unit_test(a_gate_fails_only_past_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
