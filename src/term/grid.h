/*
 * A screen's worth of cells. Drawing is clipped, and any text is safe to draw: no control character
 * gets into a cell.
 */
#pragma once

#include "base/vector.h"
#include "term/style.h"

struct cell {
    char text[12]; /* a character and its accents, padded with NULs; empty after a wide one */
    struct style style;
};

struct rectangle {
    int x, y, width, height;
};

struct grid {
    int width, height;
    bool ascii; /* other characters are drawn as "?" */
    VECTOR(struct cell) cells;
};

static inline bool rectangle_holds(struct rectangle area, int x, int y)
{
    return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

/* These cut a part off AREA, as much as it has, and give it. */
struct rectangle cut_top(struct rectangle *area, int rows);
struct rectangle cut_bottom(struct rectangle *area, int rows);
struct rectangle cut_left(struct rectangle *area, int columns);
struct rectangle cut_right(struct rectangle *area, int columns);

/* Sets the size and blanks every cell. False when memory runs out. */
must_check bool grid_reset(struct grid *grid, int width, int height);
void grid_deinit(struct grid *grid);

/* Repeats CHARACTER, which is one column wide. */
void grid_fill(struct grid *grid, struct rectangle area, const char *character, struct style style);
/* Writes as much of TEXT as fits in the first row of LINE, and cuts that part off LINE. */
void grid_write(struct grid *grid, struct rectangle *line, struct style style, const char *text);
void grid_printf(struct grid *grid, struct rectangle *line, struct style style, const char *format,
                 ...) printf_like(4, 5);
/* The same at the right end of LINE; a text that does not fit is left out. */
void grid_write_right(struct grid *grid, struct rectangle *line, struct style style,
                      const char *text);
/* How many columns grid_write would take. */
int grid_text_width(const struct grid *grid, const char *text);

/* Appends what turns a screen that shows SHOWN into WANTED, of one size, and updates SHOWN. */
void grid_append_changes(struct grid *shown, const struct grid *wanted, enum color_depth depth,
                         struct buffer *output);
