#include "bench/config.h"

#include "base/os/file.h"
#include "support/unit.h"

#define ONE "\"benchmarks\": {\"a\": {\"run\": \"x\"}}"

static struct error *parse(const char *text, struct config *config)
{
    return config_parse(text, strlen(text), config);
}

TEST(comments_and_last_commas_are_passed_over_and_defaults_apply)
{
    cleanup_config struct config config = {0};
    assert_ok(parse("\xef\xbb\xbf// ours\r\n{\"benchmarks\": { /* two,\r\n of them */\r\n"
                    "  \"a\": {\"run\": \"x // y, } \\\" #\",}, # the first\r\n"
                    "  \"b\": {\"run\": \"z\", \"reference\": \"v1\", \"metric\": \"cpu\"},\r\n"
                    "}, \"max_increase\": \"2.5 %\", \"version\": 1}\r\n",
                    &config));
    require(config.benchmarks.count == 2);
    const struct benchmark *a = config.benchmarks.items, *b = a + 1;
    assert_string_equal(a->run, "x // y, } \" #");
    assert_string_equal(a->reference, "HEAD");
    assert_true(a->max_increase == 0.025 && b->max_increase == 0.025);
    assert_int_equal(b->metric, METRIC_CPU);
    assert_int_equal(b->reference_line, 5);
}

TEST(utf16_reads_like_utf8)
{
    static const char text[] = "{" ONE "}";
    char wide[2 * sizeof(text)] = "\xff\xfe";
    for (size_t i = 0; text[i]; i++)
        wide[2 + 2 * i] = text[i];
    cleanup_config struct config config = {0};
    assert_ok(config_parse(wide, sizeof(wide), &config));
    assert_non_null(config_find(&config, "a"));
}

TEST(each_mistake_is_told_with_its_line_and_key)
{
    static const char *const cases[][2] = {
        {"{" ONE ",\n\"biuld\": \"make\"}", "line 2: \"biuld\" is not a known key; did you mean"},
        {"{" ONE ",\n\n\"build\": [\"make\",\n1]}", "line 3: \"build\" is a list"},
        {"{" ONE ",\n\"build\": \" \"}", "line 2: \"build\" is empty"},
        {"{\"benchmarks\": {\"a\": {\"run\": \"{,\"},\n\"b\": {\"run\": \"x\",\n\"max_increase\": "
         "5}}}",
         "line 3: \"max_increase\" of the benchmark \"b\" is a number"},
        {"{" ONE ",\n\"max_increase\": \"-5%\"}", "line 2: \"max_increase\" is \"-5%\""},
        {"{" ONE ",\n\"incremental\": \"yes\"}", "line 2: \"incremental\" is a string; write true"},
        {"{" ONE ",\n\"max_increase\": \"5\"}", "write a percentage"},
        {"{" ONE ",\n\"metric\": \"time\"}", "line 2: \"metric\" is \"time\"; write one of wall"},
        {"{\"benchmarks\": {\n\"a\": {}}}", "line 2: \"a\" lacks \"run\""},
        {"{\"benchmarks\": {\n\"a\": \"x\"}}", "line 2: \"a\" is a string"},
        {"{\"benchmarks\": {\"a\": {\n\"run\": \"x\",\n\"run\": \"y\"}}}",
         "line 3: \"run\" is given twice"},
        {"{\"build\": \"make\"\n" ONE "}", "line 2, by the key \"benchmarks\": not valid JSON"},
        {"{\n\"build\": make}", "line 2, by the key \"build\": not valid JSON"},
        {"{\n\"benchmarks\": []}", "line 2: \"benchmarks\" is a list"},
        {"{\"build\": \"make\"}", "\"benchmarks\" is missing"},
        {"{\n\"discover\": \"x\"}", "line 2: \"discover\" needs \"run_test\""},
        {"{\"discover\": \"x\",\n\"run_test\": \"x\"}", "line 2: \"run_test\" lacks {name}"},
        {"{\"discover\": \"x\",\n\"run_test\": \"x '{name}'\"}", "in quotes"},
        {"{" ONE ",\n\"version\": 2}", "line 2: \"version\" is not 1"},
        {"[]", "holds a list"},
        {"{\"a\\", "line 1: not valid JSON"},
        {"", "line 1: not valid JSON"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup_config struct config config = {0};
        assert_error(parse(cases[i][0], &config), cases[i][1]);
    }
}

TEST(discovered_names_are_quoted_and_take_their_settings)
{
    static const char listing[] = "Test project /x\n  Test  #1: unit\n  Test #10: bench:a.b\r\n"
                                  "  Test #11: bench:off (Disabled)\n\nbench:it's $HOME \n"
                                  "bench:a.b\nTotal Tests: 3";
    cleanup_config struct config config = {0};
    assert_ok(parse("{\"discover\": \"d\", \"run_test\": \"t {name} -R {pattern}\","
                    " \"benchmarks\": {\"bench:a.b\": {\"max_increase\": \"50%\"}}}",
                    &config));
    assert_ok(config_add_discovered(&config, listing));
    require(config.benchmarks.count == 2);
    assert_string_equal(config.benchmarks.items[0].run, "t bench:a.b -R '^bench:a\\.b$'");
    assert_true(config.benchmarks.items[0].max_increase == 0.5);
    assert_string_equal(config.benchmarks.items[1].run,
                        "t 'bench:it'\\''s $HOME' -R '^bench:it'\\''s \\$HOME$'");
    assert_true(listing_has(listing, "bench:a.b"));
    assert_false(listing_has(listing, "bench:a"));
}

static void parse_file(const char *path, struct config *config)
{
    cleanup_buffer struct buffer bytes = {0};
    assert_ok(read_file(path, SIZE_MAX, &bytes));
    assert_ok(parse(buffer_string(&bytes), config));
}

TEST(the_first_version_keeps_the_meaning_of_each_key)
{
    cleanup_config struct config config = {0};
    parse_file("fixtures/bench/wick-1.json", &config);
    assert_ok(config_add_discovered(&config, "bench:hash\nbench:sort\n"));
    const struct benchmark *own = config_find(&config, "parse");
    const struct benchmark *set = config_find(&config, "bench:hash");
    const struct benchmark *plain = config_find(&config, "bench:sort");
    require(own && set && plain);
    assert_string_equal(config.build, "make");
    assert_string_equal(config.discover, "./tests --list");
    assert_string_equal(own->run, "./bench parse");
    assert_string_equal(own->reference, "v1.2");
    assert_true(own->max_increase == 0.05 && own->metric == METRIC_WALL);
    assert_string_equal(set->run, "./tests bench:hash -R '^bench:hash$'");
    assert_true(set->metric == METRIC_MEMORY && plain->metric == METRIC_CPU);
    assert_string_equal(plain->reference, "main");
    assert_true(plain->max_increase == 0.1);
}

TEST(wick_s_own_file_guards_the_importer_and_the_unwinder)
{
    cleanup_config struct config config = {0};
    parse_file("../wick.json", &config);
    assert_true(config_find(&config, "importer") && config_find(&config, "unwinder"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comments_and_last_commas_are_passed_over_and_defaults_apply),
        cmocka_unit_test(utf16_reads_like_utf8),
        cmocka_unit_test(each_mistake_is_told_with_its_line_and_key),
        cmocka_unit_test(discovered_names_are_quoted_and_take_their_settings),
        cmocka_unit_test(the_first_version_keeps_the_meaning_of_each_key),
        cmocka_unit_test(wick_s_own_file_guards_the_importer_and_the_unwinder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
