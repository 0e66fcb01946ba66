/* A picture's tooltips and amounts. assets/words.js must word those that a script draws alike. */
#pragma once

#include "render/picture.h"

#define CAPTION_UNION_WIDTHS "italic: gone; a stack is as wide as the larger of before and after"

/* flamegraph.pl's way with amounts: plain counts, under a name of the user's choice. */
struct counting {
    const char *name; /* NULL: amounts in the tree's own unit instead */
    double factor;
    bool negate; /* changes are told the other way round */
};

/* Appends what follows a frame's name in its tooltip: " (1.20 s, 35.00%)". WHOLE is 100%. */
void caption_append_amounts(struct buffer *text, const struct tree *tree, uint32_t node,
                            uint64_t whole, const struct counting *counting);
/* Appends one line on the whole tree: its event and its weight. */
void caption_append_summary(struct buffer *text, const struct tree *tree);
const char *caption_title(const struct picture_options *options, bool differential);
/* Appends the subtitle, and what else a reader must know to trust the amounts. */
void caption_append_subtitle(struct buffer *text, const struct picture_options *options);

/* Appends VALUE, which is not negative, with up to two decimals. */
void append_coordinate(struct buffer *text, double value);
