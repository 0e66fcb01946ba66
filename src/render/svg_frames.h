/* The frames of an SVG, as they are before any script has run. */
#pragma once

#include "render/svg.h"

struct frame_geometry {
    uint64_t whole;            /* the weight of the full width */
    double root_y, row_y;      /* the root's top, and the step from a frame to its children */
    VECTOR(struct rgb) colors; /* of the frames that show, depth first */
};

must_check struct error *svg_append_frames(struct output *output, const struct drawing *drawing,
                                           const struct svg_style *style,
                                           const struct frame_geometry *geometry);
/* Writes the buffer out if it is large, unless the whole must yet be put in another encoding. */
void svg_spill(struct output *output, const struct svg_style *style);
/* Appends "rgb(1,2,3)". */
void svg_append_color(struct buffer *svg, struct rgb color);
