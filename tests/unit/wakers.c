/* Wakers in the model and in views, and the list of locks, on rows that are made up. */
#include "model/wakers.h"
#include "format/export.h"
#include "model/eviction.h"
#include "model/labels.h"
#include "query/filter.h"
#include "query/table/locks.h"
#include "support/profiles.h"

/* Of names with ";" between them. Those in brackets are waits. */
static uint32_t stack_of(struct profile *profile, const char *path)
{
    uint32_t stack = 0;
    while (*path) {
        size_t length = strcspn(path, ";");
        struct frame frame = {profile_intern_text(profile, path, length),
                              .kind = *path == '[' ? FRAME_WAIT : FRAME_USER};
        stack = profile_intern_stack(profile, stack, profile_intern_named(profile, 0, &frame, 1));
        path += length + (path[length] == ';');
    }
    return stack;
}

/* SUMMED is how many waits it stands for, or 0 for one. */
static void add_wait(struct profile *profile, uint64_t from, uint64_t to, const char *waker,
                     int64_t summed)
{
    struct label labels[] = {
        {0, profile_intern_string(profile, LABEL_LOCK), profile_intern_string(profile, "queue")},
        {0, profile_intern_string(profile, LABEL_WAITS), .number = summed}};
    const char *path = *waker ? "main;take;[lock wait];[woken by b]" : "main;take;[lock wait]";
    struct sample row = {to, to - from, stack_of(profile, path),
                         .labels = labels_intern(profile, labels, summed ? 2 : 1),
                         .waker = stack_of(profile, waker)};
    profile_add_sample(profile, 0, &row);
}

/* A wait that timed out, one in three rows, and five short ones in a row of their own. */
static struct profile *contended_profile(void)
{
    struct profile *profile = NULL;
    size_t index;
    assert_ok(profile_create(&profile));
    assert_ok(profile_add_event(profile, "lock", UNIT_NANOSECONDS, &index));
    profile->events.items[index].flags = EVENT_TIMED | EVENT_CHECKS_ROOT;
    stack_of(profile, "nothing;refers;to;these");
    add_wait(profile, 100, 110, "", 0);
    add_wait(profile, 200, 220, "", 0);
    add_wait(profile, 220, 240, "", 0);
    add_wait(profile, 240, 260, "main;hold;pthread_mutex_unlock", 0);
    add_wait(profile, 300, 308, "main;peek;std::mutex::unlock", 5);
    assert_ok(profile_spread_wakers(profile));
    return profile;
}

static void assert_wakers(const struct profile *profile, struct view_options options)
{
    cleanup_free char *text = folded_text(profile, options);
    assert_string_equal(text,
                        "main;take;[lock wait] 10\n"
                        "main;take;[lock wait];[woken by b];main;hold;pthread_mutex_unlock 60\n"
                        "main;take;[lock wait];[woken by b];main;peek;std::mutex::unlock 8\n");
}

TEST(wakers_outlast_compaction_a_file_and_a_filter)
{
    cleanup_profile struct profile *profile = contended_profile(), *read = NULL, *filtered = NULL;
    size_t stacks = profile->stacks.count;
    assert_ok(profile_compact(profile));
    assert_true(profile->stacks.count < stacks);
    assert_wakers(profile, (struct view_options){.wakers = true});

    struct output output = memory_output();
    assert_ok(write_wick_file(profile, &output));
    assert_ok(import_bytes(output.buffer.data, output.buffer.length, &read));
    buffer_deinit(&output.buffer);
    assert_ok(profile_filter(read, &(struct view_options){.no_inline = true}, &filtered));
    assert_wakers(filtered, (struct view_options){.wakers = true});
}

TEST(a_waker_is_not_folded_onto_the_stack_that_waits)
{
    cleanup_profile struct profile *profile = contended_profile(), *filtered = NULL;
    struct view_options options = {.wakers = true, .fold_recursion = true};
    assert_wakers(profile, options);
    assert_ok(profile_filter(profile, &options, &filtered));
    assert_wakers(filtered, (struct view_options){0});
}

TEST(rows_that_touch_are_one_wait)
{
    cleanup_profile struct profile *profile = contended_profile();
    cleanup(view_destroy_pointer) struct view *view = NULL;
    cleanup_vector lock_rows rows = {0};
    assert_ok(view_create(profile, &(struct view_options){0}, &view));
    assert_ok(view_lock_rows(view, &rows));
    assert_int_equal(rows.count, 1);
    assert_int_equal(rows.items[0].total, 78);
    assert_int_equal(rows.items[0].count, 7);
    assert_int_equal(rows.items[0].longest, 60);
    assert_string_equal(rows.items[0].releaser, "hold");
    assert_int_equal(rows.items[0].released, 60);

    rows.count = 0;
    view_weigh(view, 210, 250);
    assert_ok(view_lock_rows(view, &rows));
    assert_int_equal(rows.items[0].count, 1);
    assert_int_equal(rows.items[0].longest, 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wakers_outlast_compaction_a_file_and_a_filter),
        cmocka_unit_test(a_waker_is_not_folded_onto_the_stack_that_waits),
        cmocka_unit_test(rows_that_touch_are_one_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
