/* Every key, from the action table, in as many columns as fit. */
#include "tui/draw/paint.h"
#include "tui/input/actions.h"
#include "tui/view/list.h"

enum { COLUMN_WIDTH = 40, KEYS_WIDTH = 12, ENTRY_LIMIT = 128 };

/* A line of the help. A heading has no keys, and a blank line no text either. */
struct entry {
    char keys[64];
    const char *text;
    bool idle; /* it would do nothing now */
};

/* The keys of the action at INDEX and of those that share its line. */
static struct entry describe(const struct viewer *viewer, size_t index)
{
    const struct action *first = action_at(index), *action;
    struct entry entry = {.text = first->help, .idle = action_obstacle(viewer, first)};
    for (size_t choice = 0; choice < 2; choice++)
        for (size_t i = index; (action = action_at(i)) && (i == index || !action->help); i++) {
            uint32_t key = action->keys[choice];
            size_t length = strlen(entry.keys);
            if (key && (i == index || key != first->keys[choice]))
                snprintf(entry.keys + length, sizeof(entry.keys) - length, "%s ",
                         key_name(viewer, key).text);
        }
    return entry;
}

static size_t gather(const struct viewer *viewer, struct entry *entries)
{
    static const struct entry mouse[] = {
        {""},
        {"", "Mouse"},
        {"click ", "zoom; the right button, back"},
        {"hover ", "show a frame's details"},
        {"wheel ", "scroll; scrub the timeline"},
        {"drag ", "select a range of time"},
    };
    size_t count = 0;
    const struct action *action;
    for (size_t i = 0; (action = action_at(i)) && count + 2 + ARRAY_SIZE(mouse) < ENTRY_LIMIT;
         i++) {
        if (i && !action->keys[0])
            entries[count++] = (struct entry){""};
        if (action->help)
            entries[count++] = describe(viewer, i);
    }
    memcpy(entries + count, mouse, sizeof(mouse));
    return count + ARRAY_SIZE(mouse);
}

/* Where the column that starts at FIRST ends: after the last section that fits in ROWS. */
static size_t column_end(const struct entry *entries, size_t count, size_t first, size_t rows)
{
    size_t end = MIN(first + rows, count);
    while (end > first && end < count && entries[end].text)
        end--;
    return end;
}

static size_t rows_needed(const struct entry *entries, size_t count, int columns)
{
    for (size_t rows = 1;; rows++) {
        size_t first = 0;
        for (int column = 0; column < columns && first < count; column++) {
            size_t end = column_end(entries, count, first, rows);
            first = end > first ? end + 1 : first;
        }
        if (first >= count)
            return rows;
    }
}

static void paint_entry(struct viewer *viewer, struct rectangle line, const struct entry *entry)
{
    const struct theme *theme = &viewer->theme;
    if (!*entry->keys) {
        grid_printf(&viewer->grid, &line, theme->strong, " %s", entry->text ? entry->text : "");
        return;
    }
    paint_number(viewer, &line, MAX(KEYS_WIDTH, grid_text_width(&viewer->grid, entry->keys) + 1),
                 entry->idle ? theme->dim : style_on(theme->more, theme->strong), entry->keys);
    grid_write(&viewer->grid, &line, entry->idle ? theme->dim : theme->text, entry->text);
}

static void draw(struct viewer *viewer, void *state, struct rectangle area)
{
    struct list *list = state;
    struct entry entries[ENTRY_LIMIT];
    size_t count = gather(viewer, entries);
    int columns = CLAMP(area.width / COLUMN_WIDTH, 1, 4), width = area.width / columns;
    size_t rows = rows_needed(entries, count, columns);
    struct rectangle more = cut_bottom(&area, rows > (size_t)area.height);
    list_place(list, area, rows);
    if (list->top + area.height < list->count)
        grid_printf(&viewer->grid, &more, viewer->theme.dim, " %s scrolls to more keys",
                    key_name(viewer, KEY_DOWN).text);
    for (size_t first = 0, end, column = 0; first < count; first = end + 1, column++) {
        end = column_end(entries, count, first, rows);
        for (size_t i = first; i < end; i++) {
            struct rectangle line = list_line(list, (int)(i - first));
            cut_left(&line, (int)column * width);
            paint_entry(viewer, cut_left(&line, width), &entries[i]);
        }
    }
}

static bool move(struct viewer *viewer, void *state, enum motion motion)
{
    (void)viewer;
    return list_scroll(state, motion);
}

const struct view_operations help_view = {
    .name = "Keys",
    .state_size = sizeof(struct list),
    .is_page = true,
    .draw = draw,
    .move = move,
};
