/*
 * flamegraph.pl's --nameattr file. A line is a function's name and then, after tabs, any of title=,
 * href=, target=, id=, class=, and g_extra= and a_extra= with further XML attributes.
 */
#pragma once

#include "base/string_table.h"
#include "render/svg.h"

/* Zeroed, it is empty. */
struct name_attributes {
    struct string_table names;
    VECTOR(struct frame_markup) markups; /* by name */
    struct arena arena;
};

/* Changes TEXT. Errors give the line. */
must_check struct error *name_attributes_parse(struct name_attributes *attributes, char *text);
/* An svg_style's `find_markup`, whose context is a struct name_attributes. */
const struct frame_markup *name_attributes_find(const void *context, const char *name);
void name_attributes_deinit(struct name_attributes *attributes);

/* Appends TEXT with XML's entities undone: flamegraph.pl's users had to write "&amp;" for "&". */
void append_without_entities(struct buffer *plain, const char *text);
