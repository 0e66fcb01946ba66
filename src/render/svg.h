/* Writes an SVG in any style that flamegraph.pl's flags can ask for. write_svg uses wick's own. */
#pragma once

#include "base/os/output.h"
#include "render/caption.h"
#include "render/drawing.h"

/* Well-formed XML for the element around a frame. */
struct frame_markup {
    const char *opening, *closing;
    const char *title; /* or NULL */
};

struct svg_style {
    const char *title;
    const char *subtitle, *notes, *encoding; /* or NULL */
    const char *name_type;                   /* starts the line about the frame under the pointer */
    const char *font;
    double font_size, font_width; /* pixels, and a character's mean width as a share of that */
    unsigned width, frame_height;
    struct rgb background[2]; /* at the top and at the bottom */
    bool icicle;
    bool fluid; /* as a browser's whole page, it takes the window's width */
    bool legend;

    double least_width; /* of a frame that is drawn: pixels, or percent */
    bool least_is_percent;
    bool omit_narrow; /* narrower frames are not kept for zooming and searching */
    uint64_t whole;   /* the weight that the full width stands for, if more than the root's */
    struct counting counting;
    /* Or NULL. It gives NULL for a function without markup of its own. The root's name is "". */
    const struct frame_markup *(*find_markup)(const void *context, const char *name);
    const void *markup_context;
};

enum { SVG_MARGIN = 10 };

/* Sets the drawing's least widths from the style. */
must_check struct error *write_styled_svg(struct drawing *drawing, const struct svg_style *style,
                                          struct output *output);
/* A picture that says only MESSAGE, for a page that expects one whatever happened. */
must_check struct error *write_message_svg(const char *message, const struct svg_style *style,
                                           struct output *output);
