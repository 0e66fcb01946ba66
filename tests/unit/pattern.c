/* Patterns mean what POSIX says, and are answered or refused in bounded work. */
#include "base/search/pattern.h"
#include "base/buffer.h"
#include "support/unit.h"

#include <regex.h>

static bool finds(const char *expression, const char *text)
{
    cleanup(pattern_destroy_pointer) struct pattern *pattern = NULL;
    bool found = false;
    assert_ok(pattern_create(expression, &pattern));
    assert_ok(pattern_match(pattern, text, &found));
    return found;
}

/* Each case is a pattern, a name that it finds, and one that it does not. */
static void check_cases(const char *const cases[][3], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!finds(cases[i][0], cases[i][1]) || finds(cases[i][0], cases[i][2]))
            fail_msg("%s", cases[i][0]);
}

TEST(perls_classes_work_between_brackets_too)
{
    static const char *const cases[][3] = {
        {"^[\\d]$", "7", "d"},          {"^[\\w:]+$", "a_1::b", "\\"},
        {"^a[^\\s]b$", "asb", "a b"},   {"^[]\\d]+$", "]1", "d"},
        {"^[[:upper:]\\d]$", "5", "d"}, {"^\\[\\d]$", "[1]", "1"},
        {"^[\\\\d]+$", "\\d", "1"},     {"^\\D$", "x", "1"},
        {"^[\\w-]+$", "a-b", "a.b"},    {"(?i)^AB\\d+$", "ab12", "abd"},
    };
    check_cases(cases, ARRAY_SIZE(cases));
}

TEST(what_perl_reads_otherwise_keeps_its_posix_meaning)
{
    static const char *const cases[][3] = {
        {"^[\\]$", "\\", "]"},
        {"^[a\\]]$", "a]", "]"},
        {"^[\\n]$", "n", "\n"},
        {"\\<b\\>", "a b c", "<ab>"},
        {"^a++a$", "aa", "a"},
        {"^a+?$", "", "b"},
        {"^a{,2}$", "aa", "a{,2}"},
        {"^a{2}{2}$", "aaaa", "aa"},
        {"^a{2}+$", "aaaa", "aaa"},
        {"a$", "\na", "a\n"},
        {"a.b", "a\nb", "ab"},
        {"f)", "f()f)", "f"},
        {"^[:a:]$", ":", "b"},
        {"^[[.-.]a]$", "-", "."},
        {"^\\Q$", "Q", ""},
        {"^a.b$",
         "a\xff"
         "b",
         "a\xc3\xa9"
         "b"},
        {"(?i)\xc3\xa9", "\xc3\xa9", "\xc3\x89"},
        {"(?i)\xe9", "\xe9", "\xc9"},
        {"^(a)\\10$", "aa0", "a\b"},
    };
    check_cases(cases, ARRAY_SIZE(cases));
}

static char *padded(char filler, size_t count, const char *end)
{
    char *text = string_printf("%*s%s", (int)count, "", end);
    assert_non_null(text);
    return memset(text, filler, count);
}

static void compare_with_the_c_library(const char *expression, bool ignore_case, uint64_t *seed)
{
    cleanup_free char *flagged = string_printf("%s%s", ignore_case ? "(?i)" : "", expression);
    cleanup(pattern_destroy_pointer) struct pattern *pattern = NULL;
    regex_t regex;
    if (regcomp(&regex, expression, REG_EXTENDED | REG_NOSUB | (ignore_case ? REG_ICASE : 0)))
        return;
    assert_ok(pattern_create(flagged, &pattern));
    for (int tries = 0; tries < 12; tries++) {
        char end[6] = {0};
        for (uint64_t length = random_below(seed, sizeof(end)); length--;)
            end[length] = "aabbAB -]\\\xe9"[random_below(seed, 11)];
        /* A long name takes the automaton's way. */
        cleanup_free char *text = padded('=', tries || random_below(seed, 40) ? 0 : 4200, end);
        bool found = false;
        assert_ok(pattern_match(pattern, text, &found));
        if (found != !regexec(&regex, text, 0, NULL, 0))
            fail_msg("%s on %s", flagged, end);
    }
    regfree(&regex);
}

TEST(patterns_agree_with_the_c_library)
{
    static const char *const pieces[] = {
        "a",    "b",    "A",    "ab",   "*",    "+",     "?",     "|",           "^",
        "$",    ".",    "{0}",  "{,2}", "{2}",  "{1,}",  "(b)",   "(a|)",        ")",
        "[ab]", "[^a]", "[]a]", "[\\]", "[a-]", "]",     "[ -a]", "[[:upper:]]", "\\<",
        "\\>",  "\\w",  "\\W",  "\\]",  "\xe9", "(a*b+)"};
    uint64_t seed = 1;
    for (int round = 0; round < 8000; round++) {
        cleanup_buffer struct buffer expression = {0};
        for (uint64_t count = 1 + random_below(&seed, 5); count; count--)
            buffer_append_string(&expression, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
        /* Ignoring case, glibc turns the ends of a range into capitals. */
        const char *text = buffer_string(&expression);
        compare_with_the_c_library(text, round % 2 && !strstr(text, "-a]"), &seed);
    }
}

TEST(patterns_that_make_a_search_backtrack_for_ever_are_answered)
{
    static const char *const expressions[] = {
        "^(a|aa)+$", "^(a*)*$", "^(\\w+)+$", "^a++++++++++++++++++++++++++++$", ".*a.*a.*a.*a.*a$"};
    for (size_t length = 200; length <= 20000; length *= 100) {
        cleanup_free char *good = padded('a', length, ""), *bad = padded('a', length, "!");
        for (size_t i = 0; i < ARRAY_SIZE(expressions); i++) {
            assert_true(finds(expressions[i], good));
            assert_false(finds(expressions[i], bad));
        }
    }
}

TEST(a_long_list_of_names_is_a_pattern)
{
    cleanup_buffer struct buffer list = {0};
    for (int i = 0; i < 2000; i++)
        buffer_printf(&list, "%sf%d_", i ? "|" : "", i);
    assert_true(finds(buffer_string(&list), "call_f1999_"));
    assert_false(finds(buffer_string(&list), "call_f2000_"));
}

TEST(a_match_that_passes_a_limit_is_an_error)
{
    cleanup_free char *name = padded('a', 200, "!x");
    cleanup(pattern_destroy_pointer) struct pattern *pattern = NULL;
    bool found;
    assert_ok(pattern_create("(a*)(a*)(a*)(a*)\\1\\2\\3\\4x", &pattern));
    assert_error(pattern_match(pattern, name, &found), "too much work");
}

TEST(faulty_patterns_are_refused)
{
    static const char *const expressions[] = {"f(",
                                              "*a",
                                              "a|+",
                                              "(?:a)",
                                              "(*ACCEPT)",
                                              "^*",
                                              "a{",
                                              "a{x}",
                                              "a{2,1}",
                                              "[a",
                                              "[b-a]",
                                              "[[:what:]]",
                                              "[[:alpha]",
                                              "[[.ab.]]",
                                              "a\\",
                                              "\\1",
                                              "((a{999}){999}){999}"};
    for (size_t i = 0; i < ARRAY_SIZE(expressions); i++) {
        struct pattern *pattern = NULL;
        assert_error(pattern_create(expressions[i], &pattern), "not a regular expression");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(perls_classes_work_between_brackets_too),
        cmocka_unit_test(what_perl_reads_otherwise_keeps_its_posix_meaning),
        cmocka_unit_test(patterns_agree_with_the_c_library),
        cmocka_unit_test(patterns_that_make_a_search_backtrack_for_ever_are_answered),
        cmocka_unit_test(a_long_list_of_names_is_a_pattern),
        cmocka_unit_test(a_match_that_passes_a_limit_is_an_error),
        cmocka_unit_test(faulty_patterns_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
