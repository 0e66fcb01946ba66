/*
 * Kernels with the fixes of March 2026 give no sample to a task that is not running, so this plays
 * the samples that the older ones give.
 */
#include "capture/probe/wakeups.h"
#include "base/clock.h"
#include "support/unit.h"

enum { FIRST = 10, OTHER = 11, OUTSIDER = 99 };
enum { ONE_EVENT = 1, ANOTHER_EVENT };

static bool counts(struct wakeups *wakeups, uint32_t waker, uint64_t event, uint64_t time)
{
    static struct perf_record sample;
    sample.record = (struct record){RECORD_SAMPLE, time, FIRST, waker};
    sample.details.stream_id = event;
    bool is_true;
    assert_ok(wakeups_check(wakeups, 0, &sample, &is_true));
    return is_true;
}

TEST(each_hit_of_the_target_counts_once)
{
    struct wakeups wakeups = {.in_use = true};
    assert_ok(wakeups_observe(&wakeups, &(struct record){RECORD_FORK, 1, FIRST, FIRST}));
    assert_ok(wakeups_observe(&wakeups, &(struct record){RECORD_FORK, 1, FIRST, OTHER}));
    assert_false(counts(&wakeups, OUTSIDER, ANOTHER_EVENT, 2));
    for (int i = 0; i < 2; i++) {
        assert_true(counts(&wakeups, FIRST, ONE_EVENT, 3));
        assert_false(counts(&wakeups, FIRST, ANOTHER_EVENT, 3));
    }
    wakeups_note_switch(&wakeups, 0, 0);
    assert_true(counts(&wakeups, FIRST, ANOTHER_EVENT, 4));
    wakeups_note_switch(&wakeups, 0, 0);
    assert_ok(wakeups_observe(&wakeups, &(struct record){RECORD_EXIT, 5, FIRST, OTHER}));
    assert_true(counts(&wakeups, OTHER, ONE_EVENT, 6));
    assert_false(counts(&wakeups, OTHER, ONE_EVENT, 2 * SECOND));
    wakeups_deinit(&wakeups);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_hit_of_the_target_counts_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
