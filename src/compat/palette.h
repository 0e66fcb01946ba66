/* The palettes that flamegraph.pl's --colors names, and its way of colouring a difference. */
#pragma once

#include "compat/palette_map.h"
#include "render/drawing.h"

/* In the order of PALETTE_NAMES. */
enum palette {
    PALETTE_HOT,
    PALETTE_MEM,
    PALETTE_IO,
    PALETTE_RED,
    PALETTE_GREEN,
    PALETTE_BLUE,
    PALETTE_AQUA,
    PALETTE_YELLOW,
    PALETTE_PURPLE,
    PALETTE_ORANGE,
    /* These choose one of the above for each frame. */
    PALETTE_WAKEUP,
    PALETTE_CHAIN,
    PALETTE_JAVA,
    PALETTE_JS,
    PALETTE_PERL,
};

#define PALETTE_NAMES                                                                              \
    "hot|mem|io|red|green|blue|aqua|yellow|purple|orange|wakeup|chain|java|js|perl"

/* Whether the palette tells frames apart by _[k], _[j] and _[i]. */
bool palette_reads_annotations(enum palette palette);
/* NAME is yellow, blue, green, grey or #rrggbb; NULL is the palette's own. */
must_check struct error *palette_background(enum palette palette, const char *name,
                                            struct rgb colors[2]);

struct palette_options {
    enum palette palette;
    /* What picks a frame's shade: its name, its name's start and end, or chance. */
    enum { SHADE_BY_NAME, SHADE_BY_ENDS, SHADE_BY_CHANCE } shading;
    uint64_t seed;
    bool negate;             /* growth is blue */
    struct palette_map *map; /* consulted first, and given the frames that are drawn; or NULL */
};

struct palette_painter {
    struct palette_options options;
    const struct tree *tree;
    uint64_t largest_change;
    uint8_t *wakers; /* for the chain palette, by node: it lies past a "--" */
    struct known_color {
        struct rgb color;
        bool known, drawn;
    } * colors; /* by function, twice: as any frame, and as a waker */
    struct buffer name;
};

/* Call palette_painter_deinit in any case. */
must_check struct error *palette_painter_init(struct palette_painter *painter,
                                              const struct tree *tree,
                                              const struct palette_options *options);
void palette_painter_deinit(struct palette_painter *painter);
/* For struct painter. */
struct rgb palette_paint(void *context, uint32_t node, bool drawn);
