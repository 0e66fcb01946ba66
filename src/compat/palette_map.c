#include "compat/palette_map.h"

#define ARROW "->"

bool color_parse(const char *text, struct rgb *color)
{
    if (text[0] == '#' && strspn(text + 1, "0123456789abcdefABCDEF") == 6 && !text[7]) {
        unsigned long bits = strtoul(text + 1, NULL, 16);
        *color = (struct rgb){(uint8_t)(bits >> 16), (uint8_t)(bits >> 8), (uint8_t)bits};
        return true;
    }
    if (!starts_with(text, "rgb("))
        return false;
    uint8_t channels[3];
    text += strlen("rgb(");
    for (size_t i = 0; i < ARRAY_SIZE(channels); i++) {
        char *end;
        unsigned long value = strtoul(text, &end, 10);
        if (end == text || value > UINT8_MAX || *end != ",,)"[i])
            return false;
        channels[i] = (uint8_t)value;
        text = end + 1;
    }
    *color = (struct rgb){channels[0], channels[1], channels[2]};
    return !*text;
}

static void set_entry(struct palette_map *map, const char *name, const char *color)
{
    size_t id = string_table_intern(&map->names, name, strlen(name));
    const char *copy = arena_copy_string(&map->arena, color);
    if (copy && !map->names.failed && vector_resize(&map->colors, MAX(map->colors.count, id + 1)))
        map->colors.items[id] = copy;
    else
        map->failed = true;
}

static const char *find_entry(const struct palette_map *map, const char *name)
{
    uint32_t id = string_table_find(&map->names, name, strlen(name));
    return (id || !*name) && id < map->colors.count ? map->colors.items[id] : NULL;
}

struct error *palette_map_parse(struct palette_map *map, char *text)
{
    size_t number = 1;
    for (char *line; (line = strsep(&text, "\n")); number++) {
        line[strcspn(line, "\r")] = '\0';
        /* The last arrow counts, since a name may be `operator->`. */
        char *arrow = NULL;
        for (char *at = line; (at = strstr(at, ARROW)); at++)
            arrow = at;
        if (arrow) {
            *arrow = '\0';
            set_entry(map, line, arrow + strlen(ARROW));
        } else if (line[strspn(line, " \t")] && *line != '#') {
            return error_create(ERROR_INPUT,
                                "line %zu is not NAME->rgb(R,G,B); mend it, or remove the file to "
                                "start a new palette",
                                number);
        }
    }
    TRY_ALLOC(!map->failed);
    return NULL;
}

bool palette_map_find(const struct palette_map *map, const char *name, struct rgb *color)
{
    const char *entry = find_entry(map, name);
    return entry && color_parse(entry, color);
}

void palette_map_add(struct palette_map *map, const char *name, struct rgb color)
{
    if (find_entry(map, name) || strpbrk(name, "\r\n"))
        return;
    char text[sizeof("rgb(255,255,255)")];
    snprintf(text, sizeof(text), "rgb(%u,%u,%u)", color.red, color.green, color.blue);
    set_entry(map, name, text);
    map->changed = true;
}

struct entry {
    const char *name, *color;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return strcmp(a->name, b->name);
}

struct error *palette_map_append(struct buffer *text, const struct palette_map *map)
{
    cleanup_vector VECTOR(struct entry) entries = {0};
    TRY_ALLOC(!map->failed);
    for (uint32_t id = 0; id < map->colors.count; id++)
        if (map->colors.items[id])
            TRY_ALLOC(vector_push(&entries, (struct entry){string_table_text(&map->names, id),
                                                           map->colors.items[id]}));
    vector_sort(&entries, compare_entries);
    vector_for_each (entry, &entries)
        buffer_printf(text, "%s" ARROW "%s\n", entry->name, entry->color);
    return buffer_check(text);
}

void palette_map_deinit(struct palette_map *map)
{
    string_table_deinit(&map->names);
    vector_deinit(&map->colors);
    arena_deinit(&map->arena);
}
