/* The accounts behind heap, against plain arrays that are kept beside them. */
#include "base/clock.h"
#include "capture/memory/holdings.h"
#include "format/export.h"
#include "model/curve.h"
#include "query/filter.h"
#include "query/table/timeline.h"
#include "support/profiles.h"

enum { STACKS = 40, ADDRESSES = 300, PROCESSES = 6 };

struct rig {
    struct profile *profile;
    struct holdings holdings;
    uint32_t stacks[STACKS];
};

static void rig_deinit(struct rig *rig)
{
    holdings_deinit(&rig->holdings);
    profile_destroy(rig->profile);
}

static void rig_init(struct rig *rig)
{
    assert_ok(profile_create(&rig->profile));
    assert_ok(holdings_init(&rig->holdings, rig->profile));
    rig->holdings.keeps_curves = true;
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++) {
        assert_ok(profile_add_event(rig->profile, measure ? "heap-count" : "heap", UNIT_BYTES,
                                    &rig->holdings.curves[measure].event));
        rig->profile->events.items[measure].flags = EVENT_TIMED | EVENT_CURVE;
    }
    for (size_t i = 0; i < STACKS; i++) {
        char name[8];
        snprintf(name, sizeof(name), "f%zu", i);
        rig->stacks[i] = profile_intern_stack(
            rig->profile, 0, profile_intern_marker(rig->profile, name, FRAME_USER));
    }
}

static void allocate(struct rig *rig, uint32_t pid, uint64_t address, uint64_t size, uint64_t time)
{
    struct sample row = {time, size, rig->stacks[address % STACKS]};
    assert_ok(holdings_allocate(&rig->holdings, pid, address, &row, (uint64_t[]){size, 1}, 0));
}

static const struct event *flush(struct rig *rig, uint64_t time)
{
    for (size_t measure = 0; measure < MEASURE_COUNT; measure++)
        curve_writer_update(&rig->holdings.curves[measure], time, true);
    assert_ok(profile_check(rig->profile));
    assert_false(rig->profile->events.items[0].unsorted);
    return rig->profile->events.items;
}

struct truth {
    uint64_t sizes[ADDRESSES], at_peak[ADDRESSES];
    uint64_t total, peak, peak_time;
};

/* COUNT changes of one process, PACE apart. Gives the time of the last. */
static uint64_t churn(struct rig *rig, struct truth *truth, uint64_t *seed, uint64_t time,
                      size_t count, uint64_t pace)
{
    while (count--) {
        uint64_t address = random_below(seed, ADDRESSES), *size = &truth->sizes[address];
        truth->total -= *size;
        *size = *size ? 0 : 1 + random_below(seed, 100000);
        truth->total += *size;
        time += pace;
        if (*size)
            allocate(rig, 1, address, *size, time);
        else
            assert_ok(holdings_free(&rig->holdings, 1, address, time));
        if (truth->total > truth->peak) {
            truth->peak = truth->total;
            truth->peak_time = time;
            memcpy(truth->at_peak, truth->sizes, sizeof(truth->sizes));
        }
    }
    return time;
}

TEST(hours_of_churn_take_few_rows_and_keep_the_exact_peak)
{
    cleanup(rig_deinit) struct rig rig = {0};
    struct truth truth = {0};
    uint64_t seed = 1, pace = 50 * MILLISECOND;
    rig_init(&rig);
    uint64_t time = churn(&rig, &truth, &seed, SECOND, 72000, pace);
    size_t first_hour = flush(&rig, time)->count;
    time = churn(&rig, &truth, &seed, time, 3 * 72000, pace);
    size_t four_hours = flush(&rig, time)->count;
    const struct event *event =
        flush(&rig, time = churn(&rig, &truth, &seed, time, 4 * 72000, pace));
    assert_true(event->count - four_hours < first_hour / 2);
    assert_int_equal(event->total, truth.total);
    assert_int_equal(curve_peak(event).time, truth.peak_time);

    cleanup(view_destroy_pointer) struct view *view = NULL;
    assert_ok(view_create(rig.profile, &(struct view_options){0}, &view));
    uint64_t found[STACKS] = {0}, weight;
    for (size_t i = view->slice.begin; i < view->slice.end; i++)
        if (view_weighs(view, i, &weight))
            found[event->stacks[i] - rig.stacks[0]] += weight;
    for (size_t address = 0; address < ADDRESSES; address++)
        found[address % STACKS] -= truth.at_peak[address];
    assert_memory_equal(found, (uint64_t[STACKS]){0}, sizeof(found));

    cleanup(timeline_deinit) struct timeline timeline = {0};
    assert_ok(timeline_fill(&timeline, view, (struct time_range){0, time + 1}, 7, NULL));
    assert_int_equal((uint64_t)timeline.peak, truth.peak);
}

TEST(a_range_is_the_same_after_expiry_a_file_and_a_filter)
{
    for (uint64_t seed = 1, round = 0; round < 10; round++) {
        cleanup(rig_deinit) struct rig rig = {0};
        rig_init(&rig);
        uint64_t first = SECOND + MILLISECOND;
        flush(&rig, churn(&rig, &(struct truth){0}, &seed, SECOND, 1000, MILLISECOND));
        struct view_options range = {.from = random_below(&seed, 900 * MILLISECOND)};
        cleanup_free char *expected = folded_text(rig.profile, range);

        cleanup_profile struct profile *peak = NULL, *read = NULL;
        assert_ok(profile_filter(rig.profile, &range, &peak));
        profile_expire(rig.profile, first + range.from);
        cleanup_output struct output output = memory_output();
        assert_ok(write_wick_file(rig.profile, &output));
        assert_ok(import_bytes(output.buffer.data, output.buffer.length, &read));
        cleanup_free char *text = folded_text(read, (struct view_options){0});
        assert_string_equal(text, expected);
        assert_same_stacks(read, (struct view_options){0}, peak, (struct view_options){0});
    }
}

TEST(forked_tables_agree_with_copies)
{
    cleanup(rig_deinit) struct rig rig = {0};
    rig_init(&rig);
    uint64_t sizes[PROCESSES][ADDRESSES] = {0}, seed = 7;
    for (uint64_t time = SECOND; time < 5000 * SECOND; time += SECOND) {
        uint32_t pid = (uint32_t)random_below(&seed, PROCESSES);
        uint32_t other = (pid + 1 + (uint32_t)random_below(&seed, PROCESSES - 1)) % PROCESSES;
        uint64_t address = random_below(&seed, 40), choice = random_below(&seed, 50);
        if (choice < 3) {
            assert_ok(holdings_fork(&rig.holdings, other, pid, 0, time));
            memcpy(sizes[pid], sizes[other], sizeof(sizes[pid]));
        } else if (choice < 5) {
            assert_ok((choice == 3 ? holdings_exit : holdings_exec)(&rig.holdings, pid, time));
            memset(sizes[pid], 0, sizeof(sizes[pid]));
        } else if (choice < 25) {
            assert_ok(holdings_free(&rig.holdings, pid, address, time));
            sizes[pid][address] = 0;
        } else {
            allocate(&rig, pid, address, sizes[pid][address] = 1 + time / SECOND, time);
        }
        assert_ok(holdings_advance(&rig.holdings, time + SECOND / 2));
        uint64_t total = 0;
        for (size_t i = 0; i < PROCESSES; i++)
            for (size_t j = 0; j < ADDRESSES; j++)
                total += sizes[i][j];
        assert_int_equal(flush(&rig, time)->total, total);
    }
    for (uint32_t pid = 0; pid < PROCESSES; pid++)
        assert_ok(holdings_exit(&rig.holdings, pid, 6000 * SECOND));
    flush(&rig, 6000 * SECOND);
    assert_int_equal(rig.holdings.pool.count, 0);
    assert_int_equal(rig.holdings.origins.by_ids.count, 0);
}

TEST(a_child_that_only_calls_exec_does_not_double_the_peak_and_a_daemon_keeps_it)
{
    cleanup(rig_deinit) struct rig rig = {0};
    rig_init(&rig);
    allocate(&rig, 1, 16, 1000, SECOND);
    assert_ok(holdings_fork(&rig.holdings, 1, 2, 0, 2 * SECOND));
    assert_ok(holdings_exec(&rig.holdings, 2, 2 * SECOND + MILLISECOND));
    assert_ok(holdings_fork(&rig.holdings, 1, 3, 0, 3 * SECOND));
    assert_ok(holdings_exit(&rig.holdings, 1, 3 * SECOND + MILLISECOND));
    const struct event *event = flush(&rig, 4 * SECOND);
    assert_int_equal(curve_peak(event).weight, 1000);
    assert_int_equal(event->total, 1000);
}

TEST(a_free_that_comes_late_spares_the_next_block_at_its_address)
{
    cleanup(rig_deinit) struct rig rig = {0};
    rig_init(&rig);
    allocate(&rig, 1, 16, 1000, 10);
    allocate(&rig, 1, 16, 50, 30);
    assert_ok(holdings_free(&rig.holdings, 1, 16, 20));
    assert_int_equal(flush(&rig, 40)->total, 50);
}

TEST(a_memory_budget_leaves_a_curve_its_peak)
{
    cleanup(rig_deinit) struct rig rig = {0};
    struct truth truth = {0};
    size_t cpu;
    rig_init(&rig);
    uint64_t end = churn(&rig, &truth, &(uint64_t){3}, SECOND, 1000, MILLISECOND);
    flush(&rig, end);
    assert_ok(profile_add_event(rig.profile, "cpu", UNIT_NANOSECONDS, &cpu));
    rig.profile->events.items[cpu].flags = EVENT_TIMED;
    profile_add_sample(rig.profile, cpu, &(struct sample){end, 1});
    assert_ok(profile_retain(rig.profile, &(struct retention){.budget = 1}, end));
    assert_int_equal(rig.profile->events.items[cpu].count, 0);
    assert_int_equal(curve_peak(rig.profile->events.items).time, truth.peak_time);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hours_of_churn_take_few_rows_and_keep_the_exact_peak),
        cmocka_unit_test(a_range_is_the_same_after_expiry_a_file_and_a_filter),
        cmocka_unit_test(forked_tables_agree_with_copies),
        cmocka_unit_test(
            a_child_that_only_calls_exec_does_not_double_the_peak_and_a_daemon_keeps_it),
        cmocka_unit_test(a_free_that_comes_late_spares_the_next_block_at_its_address),
        cmocka_unit_test(a_memory_budget_leaves_a_curve_its_peak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
