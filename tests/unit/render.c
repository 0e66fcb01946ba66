#include "base/text.h"
#include "render/color/color.h"
#include "render/label.h"
#include "support/unit.h"

#include <math.h>

static void assert_label(const char *name, size_t width, bool ascii, const char *expected)
{
    cleanup_buffer struct buffer label = {0};
    label_append(&label, name, width, ascii);
    assert_string_equal(buffer_string(&label), expected);
}

TEST(labels_keep_the_function_s_own_name)
{
    const char *name = "std::vector<int, std::allocator<int> >::push_back";
    assert_label(name, 49, false, name);
    assert_label(name, 48, false, "std::vector<…>::push_back");
    assert_label(name, 24, false, "…vector<…>::push_back");
    assert_label(name, 19, false, "…push_back");
    assert_label(name, 9, false, "push_back");
    assert_label(name, 8, false, "push_ba…");
    assert_label(name, 8, true, "push_b..");
    assert_label(name, 0, false, "");
    assert_label("<alloc::vec::Vec<T> as core::ops::Drop>::drop", 9, false, "…drop");
    assert_label("<alloc::string::String as core::cmp::PartialEq>::eq", 12, false, "…String::eq");
    assert_label("core::cmp::<impl core::cmp::Ord for u64>::cmp", 12, false, "u64::cmp");
    assert_label("std::panicking::do_call::<&dyn core::ops::Fn, i32>", 14, false, "…do_call::<…>");
    assert_label("hashbrown::raw::find::{{closure}}", 10, false, "find::{{c…");
    assert_label("ns::run::{lambda(int)#1}::operator()", 12, false, "run::{lambd…");
    assert_label("ns::Stream::operator<<", 12, false, "…operator<<");
    assert_label("net/http.(*conn).serve", 15, false, "…(*conn).serve");
    assert_label("parse_expression.isra.0", 12, false, "parse_expre…");
    assert_label("liblzma.so.5+0x15a20", 12, false, "liblzma.so.…");
    assert_label("load (/usr/lib/json/decoder.py:12)", 12, false, "load (/usr/…");
    assert_label("/var/lib/shop/orders.db", 16, false, "…/shop/orders.db");
    assert_label("/var/lib/shop/orders.db", 8, false, "/orders…");
    assert_label("日本語の名前", 6, false, "日本…");
    assert_label("a\x1b[2Jé", 20, true, "a?[2J?");
}

TEST(labels_fit_and_are_printable)
{
    static const char *const pieces[] = {"a", "name", "::", "<", ">", "(",    ")",   ".",
                                         "/", " ",    "語", "é", ":", "\x1b", "\xff"};
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        cleanup_buffer struct buffer name = {0}, label = {0}, printable = {0};
        for (uint64_t count = random_below(&seed, 16); count; count--)
            buffer_append_string(&name, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
        size_t width = random_below(&seed, 20);
        label_append(&label, buffer_string(&name), width, round % 2);
        assert_true(label_width(buffer_string(&label)) <= width);
        text_append_printable(&printable, buffer_string(&label));
        assert_string_equal(buffer_string(&printable), buffer_string(&label));
    }
}

static double linear(uint8_t channel)
{
    return pow((channel / 255.0 + 0.055) / 1.055, 2.4);
}

TEST(black_text_is_legible_on_every_shade)
{
    for (enum color_family family = 0; family < FAMILY_COUNT; family++) {
        for (unsigned i = 0; i < 500; i++) {
            struct rgb color = family_shade(family, format_count(i).text);
            double luminance = 0.2126 * linear(color.red) + 0.7152 * linear(color.green) +
                               0.0722 * linear(color.blue);
            assert_true((luminance + 0.05) / 0.05 > 6);
        }
    }
}

static bool is_warm(struct rgb color)
{
    return color.red > color.blue;
}

TEST(in_a_tree_with_waits_running_code_is_warm_and_waiting_code_cool)
{
    for (unsigned kind = FRAME_USER; kind <= FRAME_JIT; kind++) {
        for (uint8_t flags = 0; flags <= (uint8_t)(FRAME_INLINED | FRAME_UNNAMED); flags++) {
            struct function function = {.kind = (uint8_t)kind, .flags = flags & FRAME_UNNAMED};
            bool inlined = flags & FRAME_INLINED;
            assert_true(
                is_warm(family_color(function_family(&function, inlined, ACTIVITY_RUNNING))));
            assert_false(
                is_warm(family_color(function_family(&function, inlined, ACTIVITY_WAITING))));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_keep_the_function_s_own_name),
        cmocka_unit_test(labels_fit_and_are_printable),
        cmocka_unit_test(black_text_is_legible_on_every_shade),
        cmocka_unit_test(in_a_tree_with_waits_running_code_is_warm_and_waiting_code_cool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
