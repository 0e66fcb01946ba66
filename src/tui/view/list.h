/* Moving and scrolling in rows of which only some fit on the screen. */
#pragma once

#include "tui/view/views.h"

enum { WHEEL_ROWS = 3 };

/* The current row of a list, and the first that is on the screen. */
struct list {
    int cursor, top, count;
    struct rectangle area;
};

/* Sets the size, and scrolls to the cursor. */
void list_place(struct list *list, struct rectangle area, size_t count);
bool list_move(struct list *list, enum motion motion);
/* For a list without a cursor. */
bool list_scroll(struct list *list, enum motion motion);
/* The row at a point of the screen, or -1. */
int list_row_at(const struct list *list, int x, int y);
/* Where a row is on the screen; empty if it is not. */
struct rectangle list_line(const struct list *list, int row);
