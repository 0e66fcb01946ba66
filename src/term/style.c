#include "term/style.h"

static int channel(uint32_t color, int index)
{
    return (int)(color >> (16 - 8 * index) & 0xff);
}

uint32_t color_blend(uint32_t from, uint32_t to, double share)
{
    uint32_t blend = 0;
    for (int i = 0; i < 3; i++)
        blend = blend << 8 | (uint32_t)(channel(from, i) * (1 - share) + channel(to, i) * share);
    return COLOR_RGB(blend);
}

unsigned color_index(uint32_t color)
{
    int mean = (channel(color, 0) + channel(color, 1) + channel(color, 2)) / 3;
    int grey = CLAMP((mean - 3) / 10, 0, 23);
    int cube = 0, cube_distance = 0, grey_distance = 0;
    for (int i = 0; i < 3; i++) {
        int value = channel(color, i);
        int step = value < 48 ? 0 : value < 115 ? 1 : (value - 35) / 40;
        int cube_error = value - (step ? 55 + 40 * step : 0), grey_error = value - (8 + 10 * grey);
        cube = cube * 6 + step;
        cube_distance += cube_error * cube_error;
        grey_distance += grey_error * grey_error;
    }
    return (unsigned)(grey_distance < cube_distance ? 232 + grey : 16 + cube);
}

static void append_parameter(struct buffer *output, unsigned number)
{
    buffer_append_byte(output, ';');
    buffer_append_decimal(output, number);
}

/* BASE is 30 for the foreground and 40 for the background. */
static void append_color(struct buffer *output, uint32_t color, unsigned base,
                         enum color_depth depth)
{
    if (color == COLOR_DEFAULT || depth == COLORS_NONE)
        return;
    if (color < COLOR_RGB(0)) {
        append_parameter(output, base + (color & 7) + (color & 8 ? 60 : 0));
    } else if (depth == COLORS_256) {
        append_parameter(output, base + 8);
        append_parameter(output, 5);
        append_parameter(output, color_index(color));
    } else if (depth == COLORS_TRUE) {
        append_parameter(output, base + 8);
        append_parameter(output, 2);
        for (int i = 0; i < 3; i++)
            append_parameter(output, (unsigned)channel(color, i));
    }
}

void style_append(struct buffer *output, struct style style, enum color_depth depth)
{
    buffer_append_string(output, "\033[0");
    if (style.attributes & BOLD)
        append_parameter(output, 1);
    if (style.attributes & UNDERLINE)
        append_parameter(output, 4);
    if (style.attributes & REVERSE)
        append_parameter(output, 7);
    append_color(output, style.foreground, 30, depth);
    append_color(output, style.background, 40, depth);
    buffer_append_byte(output, 'm');
}
