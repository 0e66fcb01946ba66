/* The styles of everything that is not a frame, for one kind of terminal. */
#pragma once

#include "render/color/color.h"
#include "term/abilities.h"

struct theme {
    struct abilities abilities;
    bool rich;      /* 256 colours or more, so that they can be mixed */
    uint32_t paper; /* about the terminal's background, to mix with */

    struct style text, strong, dim, faint;
    struct style bar, bar_key, badge, tab;
    struct style good, warning, danger, more, less, found;
    struct style cursor;              /* the current row of a table */
    struct style selected;            /* the current frame */
    struct style selected_among_blue; /* in a comparison, or where there are waits */
    struct style matched;             /* a frame that the search found */
    uint32_t running, waiting, range, baseline;
};

struct theme theme_for(struct abilities abilities);

/* The colour that stands for a family, in the nearest way that the terminal has. */
uint32_t theme_color(const struct theme *theme, enum color_family family, struct rgb shade);
/* A style's text, on the background of another. */
struct style style_on(struct style text, struct style ground);

static inline const char *theme_glyph(const struct theme *theme, const char *unicode,
                                      const char *ascii)
{
    return theme->abilities.ascii ? ascii : unicode;
}
