#include "base/input_limits.h"
#include "query/filter.h"
#include "query/table/functions.h"
#include "support/profiles.h"

enum { SEEDS = 150 };

static const char *const one_pattern[] = {"f[12]"};

/* Options that rearrange the samples, and drop none. */
static struct view_options random_arrangement(uint64_t *seed)
{
    struct view_options options = {.hide.items = one_pattern};
    options.group = (enum grouping)random_below(seed, GROUP_TREE + 1);
    options.hide.count = random_below(seed, 2);
    options.reverse = random_below(seed, 2);
    options.no_inline = random_below(seed, 2);
    options.annotate = random_below(seed, 2);
    return options;
}

static uint64_t total_of(const struct profile *profile, struct view_options options)
{
    cleanup(view_destroy_pointer) struct view *view = NULL;
    assert_ok(view_create(profile, &options, &view));
    return view->tree->total[0];
}

TEST(every_arrangement_keeps_the_total)
{
    for (uint64_t round = 0, seed = 1; round < SEEDS; round++) {
        cleanup_profile struct profile *profile = random_profile(round, 60), *reread = NULL;
        struct view_options options = random_arrangement(&seed);
        options.fold_recursion = random_below(&seed, 2);
        uint64_t total = profile->events.items[0].total, self = 0;

        cleanup(view_destroy_pointer) struct view *view = NULL;
        cleanup_vector function_rows rows = {0};
        assert_ok(view_create(profile, &options, &view));
        assert_ok(tree_function_rows(view->tree, &rows));
        vector_for_each (row, &rows) {
            assert_in_range(row->total, row->self, total);
            self += row->self;
        }
        assert_int_equal(self, total);

        cleanup_free char *text = folded_text(profile, options);
        assert_ok(import_bytes(text, strlen(text), &reread));
        assert_int_equal(reread->events.items[0].total, total);
    }
}

TEST(opposite_filters_share_the_total)
{
    static const char *const tasks[] = {"11", "12"};
    for (uint64_t round = 0; round < SEEDS; round++) {
        cleanup_profile struct profile *profile = random_profile(round, 60);
        const struct view_options pairs[][2] = {
            {{.focus = {one_pattern, 1}}, {.ignore = {one_pattern, 1}}},
            {{.to = 1 + round * 5}, {.from = 1 + round * 5}},
            {{.only_comm = {tasks, 2}}, {.ignore_comm = {tasks, 2}}},
            {{.pids = {(uint32_t[]){10}, 1}}, {.tids = {(uint32_t[]){12}, 1}}},
        };
        for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
            assert_int_equal(total_of(profile, pairs[i][0]) + total_of(profile, pairs[i][1]),
                             profile->events.items[0].total);
    }
}

TEST(a_filtered_profile_shows_what_the_view_does)
{
    static const char *const ignored[] = {"f7"};
    for (uint64_t round = 0, seed = 2; round < SEEDS; round++) {
        cleanup_profile struct profile *profile = random_profile(round, 60), *filtered = NULL;
        struct view_options options = random_arrangement(&seed);
        options.ignore = (struct string_list){ignored, 1};
        options.from = round;
        /* With annotations, an inlined call is a function of its own. */
        options.fold_recursion = !options.annotate && random_below(&seed, 2);
        options.weight = (enum weighting)random_below(&seed, 3);
        assert_ok(profile_filter(profile, &options, &filtered));
        struct view_options as_stored = {.annotate = options.annotate};
        if (options.group == GROUP_DEFAULT || options.group == GROUP_ALL)
            options.group = as_stored.group = GROUP_ALL;
        assert_same_stacks(profile, options, filtered, as_stored);
    }
}

TEST(root_frames_that_were_exported_are_not_given_again)
{
    cleanup_profile struct profile *profile = random_profile(1, 60), *filtered = NULL;
    struct view_options by_thread = {.group = GROUP_THREAD};
    assert_ok(profile_filter(profile, &by_thread, &filtered));
    assert_same_stacks(profile, by_thread, filtered, (struct view_options){0});
}

TEST(a_range_of_time_leaves_a_gauge_out_and_says_so)
{
    cleanup_profile struct profile *profile = random_profile(1, 60), *filtered = NULL;
    size_t leaks;
    assert_ok(profile_add_event(profile, "leaks", UNIT_BYTES, &leaks));
    profile->events.items[leaks].flags = EVENT_TIMED | EVENT_GAUGE;
    profile_add_sample(profile, leaks, &(struct sample){.time = 2000, .weight = 64});
    cleanup(error_destroy_pointer) struct error *refusal =
        profile_filter(profile, &(struct view_options){"leaks", .to = 500}, &filtered);
    assert_true(refusal && strstr(refusal->message, "a range of time can't apply"));
    assert_ok(profile_filter(profile, &(struct view_options){.to = 500}, &filtered));
    assert_int_equal(filtered->events.count, 1);
    assert_int_equal(filtered->problems.count, 1);
}

TEST(a_recursive_function_counts_once_in_a_stack)
{
    static const char text[] = "a;b;a;b 4\na;c 2\nb 1\n";
    cleanup_profile struct profile *profile = NULL;
    assert_ok(import_bytes(text, strlen(text), &profile));
    for (int reverse = 0; reverse < 2; reverse++) {
        cleanup(view_destroy_pointer) struct view *view = NULL;
        cleanup_vector function_rows rows = {0};
        cleanup_buffer struct buffer table = {0};
        assert_ok(view_create(profile, &(struct view_options){.reverse = reverse}, &view));
        assert_ok(tree_function_rows(view->tree, &rows));
        vector_for_each (row, &rows)
            buffer_printf(&table, "%s %d %d, ", view->tree->functions.items[row->function].name,
                          (int)row->self, (int)row->total);
        assert_string_equal(buffer_string(&table), "b 5 5, c 2 2, a 0 6, ");
    }
    cleanup_free char *folded = folded_text(profile, (struct view_options){.fold_recursion = true});
    assert_string_equal(folded, "a;b 4\na;c 2\nb 1\n");
}

TEST(stacks_merge_however_late_they_turn_out_to_be_alike)
{
    static const char text[] = "a;b 1\nc;d 2\na;e_[k] 4\nc;d;f1 8\nc;f2;d 16\n";
    cleanup_profile struct profile *profile = NULL;
    assert_ok(import_bytes(text, strlen(text), &profile));
    cleanup_free char *hidden =
        folded_text(profile, (struct view_options){.hide = {one_pattern, 1}});
    assert_string_equal(hidden, "a;b 1\na;e_[k] 4\nc;d 26\n");

    /* A second location of one function, and then a task that is named as a function is. */
    struct frame again = {.name = profile_intern_string(profile, "c"), .line = 7};
    struct thread task = {.name = profile_intern_string(profile, "a")};
    const struct sample samples[] = {
        {.weight = 32,
         profile_intern_stack(profile, 0, profile_intern_named(profile, 0, &again, 1))},
        {.weight = 64, .thread = profile_intern_thread(profile, &task)},
    };
    for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
        cleanup(view_destroy_pointer) struct view *view = NULL;
        profile_add_sample(profile, 0, &samples[i]);
        assert_ok(view_create(profile, &(struct view_options){0}, &view));
        assert_int_equal(view->tree->nodes.count, 9);
        profile->events.items[0].count--;
    }
}

TEST(folded_lines_are_in_bytewise_order)
{
    static const char sorted[] =
        "f 1\nf g 2\nf.cold 3\nf.cold;x 4\nf1 5\nf;x 6\nf<int> 7\n\xc3\xa9 8\n";
    cleanup_profile struct profile *profile = NULL;
    assert_ok(import_bytes(sorted, strlen(sorted), &profile));
    cleanup_free char *text = folded_text(profile, (struct view_options){0});
    assert_string_equal(text, sorted);
}

TEST(the_deepest_stack_needs_no_recursion)
{
    cleanup_profile struct profile *profile = empty_profile(), *filtered = NULL;
    uint32_t location = profile_intern_marker(profile, "f", FRAME_USER), stack = 0;
    for (size_t depth = 0; depth < LIMIT_STACK_DEPTH; depth++)
        stack = profile_intern_stack(profile, stack, location);
    profile_add_sample(profile, 0, &(struct sample){.weight = 9, .stack = stack});
    assert_ok(profile_filter(profile, &(struct view_options){.reverse = true}, &filtered));
    cleanup_free char *text = folded_text(filtered, (struct view_options){.reverse = true});
    assert_int_equal(strlen(text), 2 * LIMIT_STACK_DEPTH + 2);
}

TEST(a_range_weighs_the_same_whatever_was_weighed_before)
{
    cleanup_profile struct profile *profile = random_profile(1, 300);
    cleanup(view_destroy_pointer) struct view *moved = NULL;
    assert_ok(view_create(profile, &(struct view_options){0}, &moved));
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        struct view_options options = {.from = random_below(&seed, 900)};
        options.to = options.from + 1 + random_below(&seed, 900);
        cleanup(view_destroy_pointer) struct view *fresh = NULL;
        assert_ok(view_create(profile, &options, &fresh));
        view_weigh(moved, moved->first_time + options.from, moved->first_time + options.to);
        assert_int_equal(moved->tree->samples, fresh->tree->samples);
        assert_memory_equal(moved->tree->total, fresh->tree->total,
                            fresh->tree->nodes.count * sizeof(uint64_t));
    }
}

TEST(a_wait_counts_for_the_part_of_it_that_is_in_the_range)
{
    cleanup_profile struct profile *profile = empty_profile();
    strcpy(profile->events.items[0].name, "off-cpu");
    const struct {
        const char *name;
        uint64_t end, length;
    } waits[] = {{"early", 1000, 50}, {"short", 1300, 100}, {"long", 2000, 900}};
    for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
        uint32_t location = profile_intern_marker(profile, waits[i].name, FRAME_WAIT);
        profile_add_sample(profile, 0,
                           &(struct sample){waits[i].end, waits[i].length,
                                            profile_intern_stack(profile, 0, location)});
    }
    const struct {
        struct view_options options;
        const char *folded;
    } ranges[] = {
        {{.to = 250}, "early 50\nlong 150\nshort 50\n"},
        {{.from = 250, .to = 500}, "long 250\nshort 50\n"},
        {{.from = 500, .to = 600}, "long 100\n"},
        {{.from = 600}, "long 400\n"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
        cleanup_profile struct profile *filtered = NULL;
        assert_ok(profile_filter(profile, &ranges[i].options, &filtered));
        cleanup_free char *viewed = folded_text(profile, ranges[i].options);
        cleanup_free char *exported = folded_text(filtered, (struct view_options){0});
        assert_string_equal(viewed, ranges[i].folded);
        assert_string_equal(exported, ranges[i].folded);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_arrangement_keeps_the_total),
        cmocka_unit_test(opposite_filters_share_the_total),
        cmocka_unit_test(a_filtered_profile_shows_what_the_view_does),
        cmocka_unit_test(root_frames_that_were_exported_are_not_given_again),
        cmocka_unit_test(a_range_of_time_leaves_a_gauge_out_and_says_so),
        cmocka_unit_test(a_recursive_function_counts_once_in_a_stack),
        cmocka_unit_test(stacks_merge_however_late_they_turn_out_to_be_alike),
        cmocka_unit_test(folded_lines_are_in_bytewise_order),
        cmocka_unit_test(the_deepest_stack_needs_no_recursion),
        cmocka_unit_test(a_range_weighs_the_same_whatever_was_weighed_before),
        cmocka_unit_test(a_wait_counts_for_the_part_of_it_that_is_in_the_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
