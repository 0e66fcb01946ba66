/* A million files leave wick's tables small, and the heavy ones named. */
#include "base/clock.h"
#include "capture/files/file_table.h"
#include "capture/files/heavy_files.h"
#include "support/unit.h"

enum { MILLION = 1000000 };

static bool is_named(struct heavy_files *files, uint64_t time, uint64_t file, uint64_t bytes,
                     uint64_t nanoseconds)
{
    bool named;
    double score = heavy_files_count(files, time, &(struct transfer_message){bytes, nanoseconds});
    assert_ok(heavy_files_choose(files, hash_integer(file), score, &named));
    return named;
}

/* Over 1,000 s. One late file has 1% of the bytes in small calls, and one has a slow call. */
TEST(heavy_files_are_named_however_late_they_come)
{
    enum { STEADY = MILLION + 1, SLOW };
    cleanup_free struct heavy_files *files = calloc(1, sizeof(*files));
    require(files);
    uint64_t named = 0, missed_bytes = 0;
    for (uint64_t file = 0; file < MILLION; file++) {
        named += is_named(files, file * MILLISECOND, file, 100, 1000);
        if (file > MILLION / 2 && file % 10 == 0)
            missed_bytes += is_named(files, file * MILLISECOND, STEADY, 10, 1000) ? 0 : 10;
    }
    assert_in_range(named, FREELY_NAMED_FILES, FREELY_NAMED_FILES + 1100);
    assert_true(missed_bytes < 100ULL * MILLION / 1000);
    assert_false(is_named(files, MILLION * MILLISECOND - 1, SLOW + 1, 100, 1000));
    assert_true(is_named(files, MILLION * MILLISECOND - 1, SLOW, 0, 10 * MILLISECOND));
    struct transfer_message sampled = {100ULL * MILLION, .bytes_are_sampled = true};
    bool by_one_sample;
    double score = heavy_files_count(files, MILLION * MILLISECOND - 1, &sampled);
    assert_ok(heavy_files_choose(files, SLOW + 2, score, &by_one_sample));
    assert_false(by_one_sample);
    heavy_files_deinit(files);
}

TEST(a_name_is_kept_until_its_messages_have_been_handled)
{
    enum { READ_AHEAD = 50000 };
    struct file_table table;
    file_table_init(&table);
    struct {
        struct file_description head;
        char text[8];
    } file = {{.text_size = 4}, "b\0a"};
    for (uint64_t key = 1; key < MILLION / 2; key++) {
        file.head.key = key;
        assert_ok(file_table_add(&table, key, &file.head));
        if (key <= READ_AHEAD)
            continue;
        file_table_advance(&table, key - READ_AHEAD);
        require(file_table_find(&table, key - READ_AHEAD));
    }
    assert_string_equal(file_table_find(&table, MILLION / 2 - 1)->name, "/a/b");
    assert_true(table.newer.files.count + table.older.files.count < 4 * (size_t)READ_AHEAD);
    file_table_deinit(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(heavy_files_are_named_however_late_they_come),
        cmocka_unit_test(a_name_is_kept_until_its_messages_have_been_handled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
