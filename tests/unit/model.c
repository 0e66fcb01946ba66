#include "base/clock.h"
#include "model/copy.h"
#include "model/eviction.h"
#include "support/profiles.h"

static const struct view_options by_thread = {.group = GROUP_THREAD, .annotate = true};

TEST(scales_rise_without_losing_weight)
{
    cleanup_profile struct profile *profile = empty_profile();
    profile_add_scaled_sample(profile, 0, &(struct sample){.weight = 7}, 0);
    profile_add_scaled_sample(profile, 0, &(struct sample){.weight = 125}, 3);
    profile_add_scaled_sample(profile, 0, &(struct sample){.weight = 5}, 1);
    assert_int_equal(profile->events.items[0].total, 7625);
    assert_int_equal(profile->events.items[0].scale, 3);
    assert_ok(profile_check(profile));
    profile_add_sample(profile, 0, &(struct sample){.weight = UINT64_MAX});
    assert_error(profile_check(profile), "more than 64 bits");
}

TEST(sorting_keeps_written_samples_apart_from_new_ones)
{
    cleanup_profile struct profile *profile = empty_profile();
    struct event *event = &profile->events.items[0];
    const uint64_t times[] = {10, 30, 25, 20};
    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        profile_add_sample(profile, 0, &(struct sample){times[i], times[i] + 1});
    event->barrier = 2;
    profile_sort(profile);
    assert_memory_equal(event->times, ((uint64_t[]){10, 30, 20, 25}), sizeof(times));
    event->barrier = 4;
    profile_sort(profile);
    assert_memory_equal(event->weights, ((uint64_t[]){11, 21, 26, 31}), sizeof(times));
}

TEST(compaction_and_snapshots_change_no_view)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        cleanup_profile struct profile *profile = random_profile(seed, 200), *before = NULL;
        profile_expire(profile, 1900);
        assert_ok(profile_snapshot(profile, &before));
        assert_ok(profile_compact(profile));
        assert_true(profile->stacks.count < before->stacks.count);
        assert_same_stacks(profile, by_thread, before, by_thread);
    }
}

TEST(held_rows_survive_compaction)
{
    cleanup_profile struct profile *profile = random_profile(1, 50);
    cleanup_vector u32_vector held = {0};
    uint32_t marker = profile_intern_marker(profile, "[held]", FRAME_MARKER);
    require(vector_push(&held, profile_intern_stack(profile, 0, marker)));
    assert_ok(profile_hold(profile, TABLE_STACKS, &held));
    profile_expire(profile, UINT64_MAX);
    assert_ok(profile_compact(profile));
    profile_add_sample(profile, 0, &(struct sample){.weight = 3, .stack = held.items[0]});
    cleanup_free char *text = folded_text(profile, (struct view_options){0});
    assert_string_equal(text, "[held] 3\n");
    assert_int_equal(profile->stacks.count, 2);
}

/* A process of its own, with its own program, names and stack. */
static void add_short_process(struct profile *profile, uint32_t number, uint64_t time)
{
    char name[64];
    snprintf(name, sizeof(name), "/some/long/path/to/program-%u", number);
    uint32_t string = profile_intern_string(profile, name);
    uint32_t module = profile_intern_module(profile, &(struct module){.path = string});
    uint32_t location = profile_intern_location(profile, module, number, 0);
    profile_set_frames(profile, location, &(struct frame){.name = string}, 1, NAMING_SETTLED);
    uint32_t thread = profile_intern_thread(profile, &(struct thread){number, number, string});
    profile_add_sample(
        profile, 0, &(struct sample){time, 1, profile_intern_stack(profile, 0, location), thread});
}

/* Gives the most memory that the profile took in an hour of 50 new processes a second. */
static size_t churn(struct profile *profile, struct retention retention)
{
    size_t peak = 0;
    for (uint32_t number = 1; number <= 3600 * 50; number++) {
        uint64_t now = number * SECOND / 50;
        add_short_process(profile, number, now);
        if (number % 50)
            continue;
        peak = MAX(peak, profile_table_bytes(profile) + profile_sample_bytes(profile));
        assert_ok(profile_retain(profile, &retention, now));
    }
    return peak;
}

TEST(a_window_bounds_memory_under_process_churn)
{
    cleanup_profile struct profile *profile = empty_profile();
    assert_in_range(churn(profile, (struct retention){.window = 10 * SECOND}), 1, 3 << 20);
    assert_int_equal(profile->events.items[0].total, 10 * 50 + 1);
    assert_int_equal(profile->problems.count, 0);
    assert_ok(profile_compact(profile));
    assert_int_equal(profile->threads.count, 10 * 50 + 2);
    assert_int_equal(profile->modules.count, 10 * 50 + 2);
}

TEST(a_budget_bounds_a_growing_profile_and_says_so)
{
    cleanup_profile struct profile *profile = empty_profile();
    assert_in_range(churn(profile, (struct retention){.budget = 2 << 20}), 1 << 20, 3 << 20);
    const struct event *event = &profile->events.items[0];
    assert_int_equal(event->count + event->expired, 3600 * 50);
    require(profile->problems.count == 1);
    assert_non_null(strstr(profile_string(profile, profile->problems.items[0].what), "dropped"));
}

TEST(merging_adds_like_events_and_refuses_unlike_units)
{
    cleanup_profile struct profile *merged = NULL, *first = random_profile(1, 30),
                                   *second = random_profile(2, 40);
    assert_ok(profile_create(&merged));
    strcpy(second->events.items[0].name, "cpu-clock:u");
    assert_ok(profile_merge(merged, first));
    assert_ok(profile_merge(merged, second));
    require(merged->events.count == 1);
    assert_int_equal(merged->events.items[0].total,
                     first->events.items[0].total + second->events.items[0].total);
    strcpy(first->events.items[0].unit, UNIT_BYTES);
    assert_error(profile_merge(merged, first), "counts bytes here but nanoseconds");
}

TEST(weights_are_shown_in_their_true_unit)
{
    assert_string_equal(format_weight(1500000, UNIT_NANOSECONDS, 0).text, "1.50 ms");
    assert_string_equal(format_weight(1500000, "microseconds", 0).text, "1.50 s");
    assert_string_equal(format_weight(4096, UNIT_BYTES, 0).text, "4.00 KiB");
    assert_string_equal(format_weight(1, UNIT_SAMPLES, 0).text, "1 sample");
    assert_string_equal(format_weight(12345, "cycles", 0).text, "12,345 cycles");
    assert_string_equal(format_weight(12345, "count", 0).text, "12,345");
    assert_string_equal(format_weight(125, UNIT_SAMPLES, 2).text, "1.25 samples");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scales_rise_without_losing_weight),
        cmocka_unit_test(sorting_keeps_written_samples_apart_from_new_ones),
        cmocka_unit_test(compaction_and_snapshots_change_no_view),
        cmocka_unit_test(held_rows_survive_compaction),
        cmocka_unit_test(a_window_bounds_memory_under_process_churn),
        cmocka_unit_test(a_budget_bounds_a_growing_profile_and_says_so),
        cmocka_unit_test(merging_adds_like_events_and_refuses_unlike_units),
        cmocka_unit_test(weights_are_shown_in_their_true_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
