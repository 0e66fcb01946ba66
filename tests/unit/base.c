#include "base/cursor.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/os/proc_text.h"
#include "base/search/ranking.h"
#include "base/string_table.h"
#include "base/text.h"
#include "support/unit.h"

TEST(map_agrees_with_an_array)
{
    enum { KEYS = 300 };
    uint64_t expected[KEYS] = {0}, seed = 1;
    struct map map = {0};
    for (uint64_t step = 1; step < 20000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        if (random_below(&seed, 2)) {
            require(map_set(&map, key, step));
            expected[key] = step;
        } else {
            assert_int_equal(map_remove(&map, key), expected[key] != 0);
            expected[key] = 0;
        }
        key = random_below(&seed, KEYS);
        const uint64_t *found = map_find(&map, key);
        assert_int_equal(found ? *found : 0, expected[key]);
    }
    map_deinit(&map);
}

TEST(strings_are_interned_once_and_hold_no_nul)
{
    struct string_table table = {0};
    uint32_t id = string_table_intern(&table, "a\0b", 3);
    assert_string_equal(string_table_text(&table, id), "a\xef\xbf\xbd\x62");
    assert_int_equal(string_table_intern(&table, "a\0b", 3), id);
    assert_int_not_equal(string_table_intern(&table, "a", 1), id);
    assert_int_equal(string_table_intern(&table, "", 0), 0);
    string_table_deinit(&table);
}

TEST(cursor_stops_at_the_end_and_says_where)
{
    struct cursor cursor = cursor_over("\x01\x02\xe5\x8e\x26\x7f\x80", 7);
    cursor.big_endian = true;
    assert_int_equal(cursor_u16(&cursor), 0x102);
    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_int_equal(cursor_sleb(&cursor), -1);
    assert_int_equal(cursor_u32(&cursor), 0);
    assert_int_equal(cursor_left(&cursor), 0);
    assert_error(cursor_check(&cursor, "the header"), "the header is cut short at byte 6");
}

TEST(decimals_are_exact_to_nine_places)
{
    static const char *const cases[][2] = {
        {"18446744073709551615", "18446744073709551615"},
        {"18446744073709551615.000", "18446744073709551615"},
        {"18446744073709551616", NULL},
        {"0.1234567894", "0.123456789"},
        {"0.1234567895", "0.12345679"},
        {"1.9999999999", "2"},
        {".50", "0.5"},
        {".", NULL},
        {"1e3", NULL},
        {"-1", NULL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct decimal number = {0};
        assert_int_equal(decimal_parse(cases[i][0], strlen(cases[i][0]), &number), !!cases[i][1]);
        cleanup_buffer struct buffer text = {0};
        decimal_append(&text, number.digits, number.scale);
        assert_string_equal(buffer_string(&text), cases[i][1] ? cases[i][1] : "0");
    }
}

TEST(times_and_lists_are_parsed)
{
    uint64_t time = 0;
    assert_ok(parse_duration("2.5s", &time));
    assert_int_equal(time, 2500000000);
    assert_ok(parse_duration("3m", &time));
    assert_int_equal(time, 180000000000);
    assert_error(parse_duration("3 days", &time), "not a time");
    cleanup_vector u32_vector ids = {0};
    assert_ok(parse_id_list("7 1-3,9\n", true, &ids));
    assert_memory_equal(ids.items, ((uint32_t[]){7, 1, 2, 3, 9}), 5 * sizeof(uint32_t));
    assert_error(parse_id_list("1-3", false, &ids), "'1-3' is not an id");
}

TEST(the_kernels_text_files_are_parsed)
{
    struct task_status status;
    require(proc_parse_status("Name:\tPPid: 9\nState:\tS (sleeping)\nTgid:\t42\nPPid:\t1\n"
                              "Uid:\t5\t6\t7\t8\nNStgid:\t42\t3\nThreads:\t2\n",
                              &status));
    assert_string_equal(status.name, "PPid: 9");
    assert_true(status.state == 'S' && status.pid == 42 && status.parent == 1);
    assert_true(status.uid == 5 && status.file_uid == 8 && status.inner_pid == 3);
    assert_false(proc_parse_status("Name:\tx\nTgid:\t42\n", &status));

    uint64_t value = 0;
    require(proc_parse_stat("42 (a) S 9) R 7 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23",
                            STAT_START_TICKS, &value));
    assert_int_equal(value, 22);
    require(proc_parse_stat("42 (a) S 9) R 7 5", STAT_PARENT, &value));
    assert_int_equal(value, 7);

    const char *rest = "cpu  9 9 9 9 9 9 9 9\ncpu3 1 1 1 20 300 1 1 4000 1 1\nintr 5\n";
    uint32_t cpu;
    require(proc_next_cpu(&rest, &cpu, &value));
    assert_true(cpu == 3 && value == 4320 && !proc_next_cpu(&rest, &cpu, &value));
}

TEST(shares_never_round_to_all_or_nothing)
{
    assert_string_equal(format_share(99999, 100000).text, "99.9%");
    assert_string_equal(format_share(1, 100000).text, "<0.1%");
    assert_string_equal(format_share(5, 5).text, "100.0%");
    assert_string_equal(format_duration(999999999).text, "1.00 s");
}

TEST(names_stay_text)
{
    cleanup_buffer struct buffer text = {0};
    text_append_printable(&text, "\x1b[\xc2\x9b\xff");
    text_append_json(&text, "</\"\n");
    text_append_xml(&text, "<&'");
    text_append_shell(&text, "a'$b");
    assert_string_equal(buffer_string(&text), "\xef\xbf\xbd[\xef\xbf\xbd\xef\xbf\xbd"
                                              "\"\\u003c/\\\"\\u000a\"&lt;&amp;&#39;'a'\\''$b'");
}

TEST(a_ranking_rises_and_keeps_ties_in_order)
{
    uint64_t seed = 1;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        cleanup_vector ranking items = {0};
        for (uint32_t i = 0; i < 500; i++) {
            uint64_t key = random_below(&seed, 9) << shift ^ random_below(&seed, 5) << (63 - shift);
            require(vector_push(&items, (struct keyed){key, i}));
        }
        require(ranking_sort(&items) && items.count == 500);
        for (const struct keyed *next = items.items + 1; next < items.items + 500; next++)
            assert_true(next[-1].key < next->key ||
                        (next[-1].key == next->key && next[-1].item < next->item));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(strings_are_interned_once_and_hold_no_nul),
        cmocka_unit_test(cursor_stops_at_the_end_and_says_where),
        cmocka_unit_test(decimals_are_exact_to_nine_places),
        cmocka_unit_test(times_and_lists_are_parsed),
        cmocka_unit_test(the_kernels_text_files_are_parsed),
        cmocka_unit_test(shares_never_round_to_all_or_nothing),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(a_ranking_rises_and_keeps_ties_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
