#include "support/unit.h"
#include "term/grid.h"
#include "term/keys.h"
#include "tui/output_log.h"

static const struct {
    const char *bytes;
    struct keystroke stroke;
} sequences[] = {
    {"j", {STROKE_KEY, 'j'}},
    {"é", {STROKE_KEY, 0xe9}},
    {"語", {STROKE_KEY, 0x8a9e}},
    {"\n", {STROKE_KEY, KEY_ENTER}},
    {"\b", {STROKE_KEY, KEY_BACKSPACE}},
    {"\033[A", {STROKE_KEY, KEY_UP}},
    {"\033OB", {STROKE_KEY, KEY_DOWN}},
    {"\033[1;2C", {STROKE_KEY, KEY_SHIFT_RIGHT}},
    {"\033[1;5D", {STROKE_KEY, KEY_LEFT}},
    {"\033[1~", {STROKE_KEY, KEY_HOME}},
    {"\033[8~", {STROKE_KEY, KEY_END}},
    {"\033[6~", {STROKE_KEY, KEY_PAGE_DOWN}},
    {"\033[Z", {STROKE_KEY, KEY_BACK_TAB}},
    {"\033OP", {STROKE_KEY, KEY_F1}},
    {"\033[[A", {STROKE_KEY, KEY_F1}},
    {"\033[<0;300;7M", {STROKE_PRESS, 0, 299, 6}},
    {"\033[<0;1;1m", {STROKE_RELEASE}},
    {"\033[<2;1;1M", {STROKE_RIGHT_PRESS}},
    {"\033[<32;5;2M", {STROKE_DRAG, 0, 4, 1}},
    {"\033[<35;5;2M", {STROKE_HOVER, 0, 4, 1}},
    {"\033[<65;1;1M", {STROKE_WHEEL_DOWN}},
    {"\033[M \xc8\"", {STROKE_PRESS, 0, 167, 1}},
    {"\033]11;rgb:ffff/ffff/eeee\033\\", {STROKE_BACKGROUND, .light = true}},
    {"\033]11;rgb:10/10/ff\a", {STROKE_BACKGROUND}},
    /* None of these may act as the keys that they hold. */
    {"\033[24~", {STROKE_NONE}},
    {"\033[?2026;2$y", {STROKE_NONE}},
    {"\033[<66;1;1M", {STROKE_NONE}},
    {"\033[<99999999999;1;1M", {STROKE_NONE}},
    {"\033]11;quit\a", {STROKE_NONE}},
};

TEST(each_sequence_is_one_stroke_however_it_is_split)
{
    for (size_t i = 0; i < ARRAY_SIZE(sequences); i++) {
        char bytes[SEQUENCE_MAX];
        size_t length = (size_t)snprintf(bytes, sizeof(bytes), "%sq", sequences[i].bytes) - 1;
        struct keystroke stroke, expected = sequences[i].stroke;
        for (size_t part = 1; part < length; part++)
            assert_int_equal(keystroke_decode(bytes, part, false, &stroke), 0);
        assert_int_equal(keystroke_decode(bytes, length + 1, false, &stroke), length);
        assert_int_equal(stroke.kind, expected.kind);
        assert_int_equal(stroke.key, expected.key);
        assert_true(stroke.kind == STROKE_NONE ||
                    (stroke.x == expected.x && stroke.y == expected.y));
        assert_int_equal(stroke.light, expected.light);
    }
}

TEST(escape_is_a_key_unless_it_starts_a_sequence)
{
    struct keystroke stroke;
    assert_int_equal(keystroke_decode("\033", 1, true, &stroke), 1);
    assert_int_equal(stroke.key, KEY_ESCAPE);
    assert_int_equal(keystroke_decode("\033\033[A", 4, false, &stroke), 1);
    assert_int_equal(stroke.key, KEY_ESCAPE);
    assert_int_equal(keystroke_decode("\033[<0;12", 7, true, &stroke), 7);
    assert_int_equal(stroke.kind, STROKE_NONE);
}

TEST(any_bytes_are_used_up)
{
    static const char alphabet[] = "\033\033[]<O;1M~\\\a\xe8\xffq";
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t length = 1 + random_below(&seed, 2 * (uint64_t)SEQUENCE_MAX);
        cleanup_free char *bytes = malloc(length);
        require(bytes);
        for (size_t i = 0; i < length; i++)
            bytes[i] = alphabet[random_below(&seed, sizeof(alphabet))];
        struct keystroke stroke;
        assert_in_range(keystroke_decode(bytes, length, length < SEQUENCE_MAX, &stroke), 1, length);
    }
}

static void write_at(struct grid *grid, int x, const char *text)
{
    grid_write(grid, &(struct rectangle){x, 0, grid->width - x, 1}, (struct style){0}, text);
}

static void assert_row(const struct grid *grid, const char *expected)
{
    cleanup_buffer struct buffer row = {0};
    vector_for_each (cell, &grid->cells)
        buffer_append_string(&row, cell->text);
    assert_string_equal(buffer_string(&row), expected);
}

TEST(cells_hold_no_control_and_no_half_of_a_wide_character)
{
    cleanup(grid_deinit) struct grid grid = {0};
    require(grid_reset(&grid, 7, 1));
    write_at(&grid, 0, "日本語の");
    assert_row(&grid, "日本語 ");
    write_at(&grid, 1, "ab");
    assert_row(&grid, " ab 語 ");
    write_at(&grid, 0, "\033\a\xc2\x9b\xff\x7fz\xcc\x81");
    assert_row(&grid, "\ufffd\ufffd\ufffd\ufffd\ufffdz\xcc\x81 ");
}

TEST(only_cells_that_changed_are_written)
{
    cleanup(grid_deinit) struct grid shown = {0}, wanted = {0};
    cleanup_buffer struct buffer output = {0};
    require(grid_reset(&shown, 20, 1) && grid_reset(&wanted, 20, 1));
    write_at(&shown, 0, "total 12 ms");
    write_at(&wanted, 0, "total 34 ms");
    for (int round = 0; round < 2; round++) {
        grid_append_changes(&shown, &wanted, COLORS_TRUE, &output);
        assert_string_equal(buffer_string(&output), "\033[1;7H\033[0m34");
    }
}

TEST(a_command_s_output_is_kept_as_bounded_plain_text)
{
    static const char bytes[] = "\033[1;31mred\033[0m\r\n10%\r99%\n\033]0;title\aa\tb";
    cleanup(output_log_deinit) struct output_log log = {0};
    for (size_t i = 0; i < strlen(bytes); i++)
        output_log_add(&log, bytes + i, 1);
    require(output_log_count(&log) == 3);
    assert_string_equal(output_log_line(&log, 0), "red");
    assert_string_equal(output_log_line(&log, 1), "99%");
    assert_string_equal(output_log_line(&log, 2), "a       b");
    for (int line = 0; line < 3 * LOG_LINES; line++)
        output_log_add(&log, "\nmore", 5);
    assert_int_equal(output_log_count(&log), LOG_LINES);
    assert_int_equal(output_log_forgotten(&log), 2 * LOG_LINES + 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_sequence_is_one_stroke_however_it_is_split),
        cmocka_unit_test(escape_is_a_key_unless_it_starts_a_sequence),
        cmocka_unit_test(any_bytes_are_used_up),
        cmocka_unit_test(cells_hold_no_control_and_no_half_of_a_wide_character),
        cmocka_unit_test(only_cells_that_changed_are_written),
        cmocka_unit_test(a_command_s_output_is_kept_as_bounded_plain_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
