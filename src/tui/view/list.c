#include "tui/view/list.h"

void list_place(struct list *list, struct rectangle area, size_t count)
{
    list->area = area;
    list->count = (int)MIN(count, INT32_MAX);
    list->cursor = MAX(MIN(list->cursor, list->count - 1), 0);
    list->top = CLAMP(list->top, list->cursor - area.height + 1, list->cursor);
    list->top = MAX(MIN(list->top, list->count - area.height), 0);
}

static int rows_moved(const struct list *list, enum motion motion)
{
    switch (motion) {
    case MOVE_UP:
    case MOVE_DOWN:
        return motion == MOVE_UP ? -1 : 1;
    case MOVE_WHEEL_UP:
    case MOVE_WHEEL_DOWN:
        return motion == MOVE_WHEEL_UP ? -WHEEL_ROWS : WHEEL_ROWS;
    case MOVE_PAGE_UP:
    case MOVE_PAGE_DOWN:
        return MAX(list->area.height - 1, 1) * (motion == MOVE_PAGE_UP ? -1 : 1);
    case MOVE_HOME:
    case MOVE_END:
        return motion == MOVE_HOME ? -list->count : list->count;
    default:
        return 0;
    }
}

bool list_move(struct list *list, enum motion motion)
{
    int rows = rows_moved(list, motion);
    list->cursor = MAX(MIN(list->cursor + rows, list->count - 1), 0);
    if (abs(rows) > 1)
        list->top += rows;
    return rows != 0;
}

bool list_scroll(struct list *list, enum motion motion)
{
    int rows = rows_moved(list, motion);
    list->cursor = list->top = MAX(MIN(list->top + rows, list->count - list->area.height), 0);
    return rows != 0;
}

int list_row_at(const struct list *list, int x, int y)
{
    int row = list->top + y - list->area.y;
    return rectangle_holds(list->area, x, y) && row < list->count ? row : -1;
}

struct rectangle list_line(const struct list *list, int row)
{
    struct rectangle line = {list->area.x, list->area.y + row - list->top, list->area.width, 1};
    bool shown = row >= list->top && row < list->top + list->area.height && row < list->count;
    return shown ? line : (struct rectangle){0};
}
