/* What a diff needs a real model for: rates, flags, builds and ranges. */
#include "query/diff/diff.h"

#include "base/clock.h"
#include "support/unit.h"

#define cleanup_diff cleanup(diff_destroy_pointer)

static const struct view_options usual = {0};

static struct profile *make_profile(uint64_t period, unsigned flags)
{
    struct profile *profile = NULL;
    size_t event = 0;
    assert_ok(profile_create(&profile));
    assert_ok(profile_add_event(profile, "cpu", UNIT_NANOSECONDS, &event));
    profile->events.items[event].period = period;
    profile->events.items[event].flags = flags;
    return profile;
}

static void add(struct profile *profile, const char *name, uint64_t count, struct sample sample)
{
    struct frame frame = {.name = profile_intern_string(profile, name)};
    sample.stack = profile_intern_stack(profile, 0, profile_intern_named(profile, 0, &frame, 1));
    sample.weight = sample.weight ? sample.weight : profile->events.items[0].period;
    for (uint64_t i = 0; i < count; i++)
        profile_add_sample(profile, 0, &sample);
}

static struct diff *compare(const struct profile *old, const struct profile *new,
                            const struct view_options *options)
{
    struct diff *diff = NULL;
    assert_ok(diff_create(&(struct diff_side){old, options}, &(struct diff_side){new, options},
                          false, &diff));
    return diff;
}

static const struct diff_function *find(const struct diff *diff, const char *name)
{
    for (size_t i = 0; i < diff->functions.count; i++)
        if (string_equal(diff->tree->functions.items[diff->functions.items[i].function].name, name))
            return &diff->functions.items[i];
    unit_fail(__FILE__, __LINE__, name);
}

/* The same work, over functions of very different weights. */
static struct profile *sample_work(uint64_t period, uint64_t *seed)
{
    struct profile *profile = make_profile(period, 0);
    uint64_t samples = 0;
    for (uint64_t trial = 0; trial < 10 * SECOND / period; trial++)
        samples += random_below(seed, 10) == 0;
    while (samples--)
        add(profile, format_count(random_below(seed, 1 + random_below(seed, 100))).text, 1,
            (struct sample){0});
    return profile;
}

TEST(the_same_work_at_two_rates_is_hardly_ever_significant)
{
    uint64_t seed = 1;
    size_t alarms = 0;
    for (int trial = 0; trial < 200; trial++) {
        cleanup_profile struct profile *old =
            sample_work(trial % 2 ? MILLISECOND : 20000000, &seed);
        cleanup_profile struct profile *new = sample_work(MILLISECOND, &seed);
        cleanup_diff struct diff *diff = compare(old, new, &usual);
        bool alarm = false;
        for (size_t i = 0; i < diff->functions.count; i++)
            alarm |= diff->functions.items[i].significant;
        alarms += alarm;
    }
    assert_in_range(alarms, 0, 2);
}

TEST(counted_samples_of_two_rates_are_brought_to_one)
{
    cleanup_profile struct profile *old = make_profile(10 * MILLISECOND, 0);
    cleanup_profile struct profile *new = make_profile(MILLISECOND, 0);
    add(old, "f", 100, (struct sample){0});
    add(new, "f", 1000, (struct sample){0});
    cleanup_diff struct diff *diff =
        compare(old, new, &(struct view_options){.weight = WEIGHT_SAMPLES});
    assert_int_equal(find(diff, "f")->old_self, find(diff, "f")->new_self);
    assert_false(find(diff, "f")->significant);
}

TEST(noise_follows_the_number_of_samples_behind_a_weight)
{
    static const struct {
        uint64_t period;
        unsigned flags;
        bool significant;
    } cases[] = {
        {MILLISECOND, EVENT_AGGREGATED, true},
        {100 * MILLISECOND, EVENT_AGGREGATED, false},
        {MILLISECOND, 0, false},
        {0, EVENT_EXACT, true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup_profile struct profile *old = make_profile(cases[i].period, cases[i].flags);
        cleanup_profile struct profile *new = make_profile(cases[i].period, cases[i].flags);
        add(old, "f", 1, (struct sample){.weight = 1000 * MILLISECOND});
        add(new, "f", 1, (struct sample){.weight = 1300 * MILLISECOND});
        cleanup_diff struct diff *diff = compare(old, new, &usual);
        assert_int_equal(find(diff, "f")->significant, cases[i].significant);
        assert_int_equal(!!(diff->tree->nodes.items[1].flags & NODE_SIGNIFICANT),
                         cases[i].significant);
    }
}

static struct profile *event_of_calls(const char *name, const char *unit, uint64_t period,
                                      uint64_t count, uint64_t weight)
{
    struct profile *profile = make_profile(period, EVENT_TIMED);
    strcpy(profile->events.items[0].name, name);
    strcpy(profile->events.items[0].unit, unit);
    add(profile, "f", count, (struct sample){.weight = weight});
    return profile;
}

TEST(a_few_large_calls_are_measured_rather_than_sampled)
{
    static const struct {
        const char *name, *unit;
        uint64_t period, weight;
        bool thinned, significant;
    } cases[] = {
        {"alloc", UNIT_BYTES, 1024, 1 << 20, false, true},
        {"alloc", UNIT_BYTES, 1024, 1024, false, false},
        {"alloc", UNIT_BYTES, 1024, 1 << 20, true, false},
        {"io-time", UNIT_NANOSECONDS, 0, 100 * MILLISECOND, false, true},
        {"io-time", UNIT_NANOSECONDS, 0, 100 * MICROSECOND, false, false},
        {"io-time", UNIT_NANOSECONDS, 0, 100 * MILLISECOND, true, false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup_profile struct profile *old =
            event_of_calls(cases[i].name, cases[i].unit, cases[i].period, 2, cases[i].weight);
        cleanup_profile struct profile *new =
            event_of_calls(cases[i].name, cases[i].unit, cases[i].period, 2, 3 * cases[i].weight);
        if (cases[i].thinned)
            profile_set_problem(new, PROBLEM_THINNED " alloc", "what", "fix");
        cleanup_diff struct diff *diff = compare(old, new, &usual);
        assert_int_equal(find(diff, "f")->significant, cases[i].significant);
    }
}

static struct profile *unnamed_code(uint8_t build, const char *name)
{
    struct profile *profile = make_profile(MILLISECOND, 0);
    profile_intern_module(profile, &(struct module){profile_intern_string(profile, "/lib/libx.so"),
                                                    .build_id_size = 1, .build_id = {build}});
    add(profile, name, 100, (struct sample){0});
    return profile;
}

TEST(offsets_are_compared_only_within_one_build)
{
    cleanup_profile struct profile *old = unnamed_code(1, "libx.so+0x100");
    cleanup_profile struct profile *same = unnamed_code(1, "libx.so+0x140");
    cleanup_profile struct profile *rebuilt = unnamed_code(2, "libx.so+0x140");
    cleanup_diff struct diff *apart = compare(old, same, &usual);
    cleanup_diff struct diff *joined = compare(old, rebuilt, &usual);
    assert_int_equal(find(apart, "libx.so+0x100")->new_self, 0);
    assert_int_equal(joined->functions.count, 1);
    assert_false(find(joined, "libx.so+0x*")->significant);
}

static void add_task(struct profile *profile, const char *name, uint32_t pid, uint64_t time)
{
    struct thread thread = {pid, pid, profile_intern_string(profile, name)};
    add(profile, "f", 100,
        (struct sample){time, .thread = profile_intern_thread(profile, &thread)});
}

TEST(pids_count_within_a_profile_but_not_between_two)
{
    cleanup_profile struct profile *old = make_profile(MILLISECOND, EVENT_TIMED);
    cleanup_profile struct profile *new = make_profile(MILLISECOND, EVENT_TIMED);
    add_task(old, "app", 10, SECOND);
    add_task(old, "app", 11, 3 * SECOND);
    add_task(new, "app", 20, SECOND);
    cleanup_diff struct diff *between =
        compare(old, new, &(struct view_options){.group = GROUP_THREAD});
    assert_int_equal(between->tree->nodes.count, 3);
    assert_string_equal(tree_function(between->tree, 1)->name, "app");

    struct view_options early = {.to = SECOND, .group = GROUP_PROCESS};
    struct view_options late = {.from = SECOND, .group = GROUP_PROCESS};
    cleanup_diff struct diff *within = NULL;
    assert_ok(diff_create(&(struct diff_side){old, &early}, &(struct diff_side){old, &late}, false,
                          &within));
    assert_int_equal(within->tree->nodes.count, 5);
    assert_int_equal(find(within, "f")->old_self, 100 * MILLISECOND);
    assert_int_equal(find(within, "f")->new_self, 100 * MILLISECOND);
}

TEST(a_renamed_program_is_matched_and_runs_are_averaged)
{
    cleanup_profile struct profile *old = make_profile(MILLISECOND, 0);
    cleanup_profile struct profile *new = make_profile(MILLISECOND, 0);
    add_task(old, "before", 10, 0);
    add_task(new, "after", 20, 0);
    cleanup_diff struct diff *diff = NULL;
    assert_ok(diff_create(&(struct diff_side){old, &usual, 4}, &(struct diff_side){new, &usual, 2},
                          false, &diff));
    assert_string_equal(tree_function(diff->tree, 1)->name, "before->after");
    assert_int_equal(diff->tree->old_total[2], 25 * MILLISECOND);
    assert_int_equal(diff->tree->total[2], 50 * MILLISECOND);
}

TEST(a_change_within_the_machine_s_drift_is_noise)
{
    cleanup_profile struct profile *old = make_profile(MILLISECOND, 0);
    cleanup_profile struct profile *new = make_profile(MILLISECOND, 0);
    add(old, "steady", 4000, (struct sample){0});
    add(new, "steady", 4400, (struct sample){0});
    add(old, "doubled", 1000, (struct sample){0});
    add(new, "doubled", 2000, (struct sample){0});
    add(new, "fresh", 50, (struct sample){0});
    cleanup_diff struct diff *calm = compare(old, new, &usual), *restless = NULL;
    assert_ok(diff_create(&(struct diff_side){old, &usual, .drift = 0.05},
                          &(struct diff_side){new, &usual, .drift = 0.05}, false, &restless));
    assert_true(find(calm, "steady")->significant);
    assert_false(find(restless, "steady")->significant);
    assert_true(find(restless, "doubled")->significant && find(restless, "fresh")->significant);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_work_at_two_rates_is_hardly_ever_significant),
        cmocka_unit_test(counted_samples_of_two_rates_are_brought_to_one),
        cmocka_unit_test(noise_follows_the_number_of_samples_behind_a_weight),
        cmocka_unit_test(a_few_large_calls_are_measured_rather_than_sampled),
        cmocka_unit_test(offsets_are_compared_only_within_one_build),
        cmocka_unit_test(pids_count_within_a_profile_but_not_between_two),
        cmocka_unit_test(a_renamed_program_is_matched_and_runs_are_averaged),
        cmocka_unit_test(a_change_within_the_machine_s_drift_is_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
