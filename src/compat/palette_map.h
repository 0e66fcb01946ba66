/* flamegraph.pl's palette.map, which keeps names' colours between graphs: "NAME->rgb(1,2,3)". */
#pragma once

#include "base/buffer.h"
#include "render/color/color.h"

/* Zeroed, it is empty. */
struct palette_map {
    struct string_table names;
    VECTOR(const char *) colors; /* by name, as the file spells them; or NULL */
    struct arena arena;
    bool changed, failed;
};

/* Changes TEXT. An entry whose colour is not understood is kept for the other tool. */
must_check struct error *palette_map_parse(struct palette_map *map, char *text);
bool palette_map_find(const struct palette_map *map, const char *name, struct rgb *color);
/* Does nothing if NAME has an entry. */
void palette_map_add(struct palette_map *map, const char *name, struct rgb color);
/* Appends the whole file, sorted by name. */
must_check struct error *palette_map_append(struct buffer *text, const struct palette_map *map);
void palette_map_deinit(struct palette_map *map);

/* Reads "#rrggbb" or "rgb(1,2,3)". */
bool color_parse(const char *text, struct rgb *color);
