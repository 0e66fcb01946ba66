/* Colours and attributes, and the escape sequences that select them. */
#pragma once

#include "base/buffer.h"

enum color_depth { COLORS_NONE, COLORS_16, COLORS_256, COLORS_TRUE };

/* A colour is COLOR_DEFAULT, one of the terminal's own sixteen, or 0xRRGGBB. */
#define COLOR_DEFAULT 0U
#define COLOR_ANSI(index) (1U << 24 | (index))
#define COLOR_RGB(value) (2U << 24 | (value))

enum attribute_bits { BOLD = 1, UNDERLINE = 2, REVERSE = 4 };

struct style {
    uint32_t foreground, background;
    uint32_t attributes; /* enum attribute_bits */
};

static inline bool style_equal(struct style a, struct style b)
{
    return a.foreground == b.foreground && a.background == b.background &&
           a.attributes == b.attributes;
}

/* Selects STYLE, whatever was selected before. RGB colours need COLORS_256 or more. */
void style_append(struct buffer *output, struct style style, enum color_depth depth);

/* The RGB colour that lies SHARE of the way from one to another. */
uint32_t color_blend(uint32_t from, uint32_t to, double share);
/* The nearest of xterm's colours 16 to 255. */
unsigned color_index(uint32_t color);
