#include "term/grid.h"

#include "base/text.h"

#include <utf8proc.h>

struct rectangle cut_top(struct rectangle *area, int rows)
{
    struct rectangle part = {area->x, area->y, area->width, CLAMP(rows, 0, area->height)};
    area->y += part.height;
    area->height -= part.height;
    return part;
}

struct rectangle cut_bottom(struct rectangle *area, int rows)
{
    rows = CLAMP(rows, 0, area->height);
    area->height -= rows;
    return (struct rectangle){area->x, area->y + area->height, area->width, rows};
}

struct rectangle cut_left(struct rectangle *area, int columns)
{
    struct rectangle part = {area->x, area->y, CLAMP(columns, 0, area->width), area->height};
    area->x += part.width;
    area->width -= part.width;
    return part;
}

struct rectangle cut_right(struct rectangle *area, int columns)
{
    columns = CLAMP(columns, 0, area->width);
    area->width -= columns;
    return (struct rectangle){area->x + area->width, area->y, columns, area->height};
}

bool grid_reset(struct grid *grid, int width, int height)
{
    if (!vector_resize(&grid->cells, (size_t)width * (size_t)height))
        return false;
    grid->width = width;
    grid->height = height;
    vector_for_each (cell, &grid->cells)
        *cell = (struct cell){.text = " "};
    return true;
}

void grid_deinit(struct grid *grid)
{
    vector_deinit(&grid->cells);
}

/* Stores a cell of one or two columns, and blanks what is left of any wide one that it cuts. */
static struct cell *put_cell(struct grid *grid, int x, int y, const struct cell *cell, int columns)
{
    if (x < 0 || y < 0 || x + columns > grid->width || y >= grid->height)
        return NULL;
    struct cell *place = &grid->cells.items[y * grid->width + x];
    if (!place->text[0])
        place[-1] = (struct cell){" ", place[-1].style};
    if (x + columns < grid->width && !place[columns].text[0])
        place[columns].text[0] = ' ';
    place[0] = *cell;
    if (columns == 2)
        place[1] = (struct cell){"", cell->style};
    return place;
}

void grid_fill(struct grid *grid, struct rectangle area, const char *character, struct style style)
{
    struct cell cell = {.style = style};
    memcpy(cell.text, character, strnlen(character, sizeof(cell.text) - 1));
    for (int y = area.y; y < area.y + area.height; y++)
        for (int x = area.x; x < area.x + area.width; x++)
            put_cell(grid, x, y, &cell, 1);
}

/* Moves the first character of *TEXT into CELL, made safe, and gives its width. */
static int take_character(const struct grid *grid, const char **text, struct cell *cell)
{
    uint32_t character;
    *text += text_decode(*text, strnlen(*text, 4), &character);
    memset(cell->text, 0, sizeof(cell->text));
    if (character < ' ' || (character > '~' && text_is_control(character)))
        character = REPLACEMENT_CHARACTER;
    if (character <= '~' || grid->ascii) {
        cell->text[0] = (char)(character <= '~' ? character : '?');
        return 1;
    }
    utf8proc_encode_char((utf8proc_int32_t)character, (utf8proc_uint8_t *)cell->text);
    return utf8proc_charwidth((utf8proc_int32_t)character);
}

void grid_write(struct grid *grid, struct rectangle *line, struct style style, const char *text)
{
    struct cell cell = {.style = style}, *last = NULL;
    while (*text && line->height > 0) {
        int columns = take_character(grid, &text, &cell);
        if (columns > line->width) {
            cut_left(line, line->width);
            break;
        }
        if (columns) {
            last = put_cell(grid, line->x, line->y, &cell, columns);
            cut_left(line, columns);
        } else if (last && strlen(last->text) + strlen(cell.text) < sizeof(cell.text)) {
            memcpy(last->text + strlen(last->text), cell.text, strlen(cell.text));
        }
    }
}

void grid_printf(struct grid *grid, struct rectangle *line, struct style style, const char *format,
                 ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    grid_write(grid, line, style, text);
}

int grid_text_width(const struct grid *grid, const char *text)
{
    int width = 0;
    for (struct cell cell; *text;)
        width += take_character(grid, &text, &cell);
    return width;
}

void grid_write_right(struct grid *grid, struct rectangle *line, struct style style,
                      const char *text)
{
    int width = grid_text_width(grid, text);
    if (width > line->width)
        return;
    struct rectangle end = cut_right(line, width);
    grid_write(grid, &end, style, text);
}

/* Terminals disagree on the width of rare characters, but not on that of lines and blocks. */
static bool has_sure_width(const struct cell *cell)
{
    const uint8_t *bytes = (const uint8_t *)cell->text;
    return !bytes[1] || (bytes[0] == 0xe2 && bytes[1] >= 0x94 && bytes[1] <= 0x96 && !bytes[3]);
}

void grid_append_changes(struct grid *shown, const struct grid *wanted, enum color_depth depth,
                         struct buffer *output)
{
    const struct style *selected = NULL;
    for (int y = 0; y < wanted->height; y++) {
        int cursor = -1;
        for (int x = 0; x < wanted->width; x++) {
            const struct cell *cell = &wanted->cells.items[y * wanted->width + x];
            struct cell *old = &shown->cells.items[y * wanted->width + x];
            if (!memcmp(old->text, cell->text, sizeof(cell->text)) &&
                style_equal(old->style, cell->style))
                continue;
            *old = *cell;
            if (!cell->text[0])
                continue;
            if (cursor != x)
                buffer_printf(output, "\033[%d;%dH", y + 1, x + 1);
            if (!selected || !style_equal(*selected, cell->style))
                style_append(output, cell->style, depth);
            selected = &cell->style;
            buffer_append_string(output, cell->text);
            cursor = has_sure_width(cell) ? x + 1 : -1;
        }
    }
}
