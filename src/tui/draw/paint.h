/* What several views draw. */
#pragma once

#include "tui/state.h"

/* Writes NAME, shortened to what is left of LINE, and cuts that off LINE. */
void paint_name(struct viewer *viewer, struct rectangle *line, struct style style,
                const char *name);
/* The same, but a file's name loses its start. */
void paint_path(struct viewer *viewer, struct rectangle *line, struct style style,
                const char *path);
/* Cuts a column off LINE, and writes TEXT at its right end, before one space. */
void paint_number(struct viewer *viewer, struct rectangle *line, int width, struct style style,
                  const char *text);
/* Cuts a column off LINE, and fills SHARE of it, from the left. */
void paint_share_bar(struct viewer *viewer, struct rectangle *line, int width, struct style style,
                     double share);
/* A line across the first row of AREA, with a title in it. */
void paint_rule(struct viewer *viewer, struct rectangle area, struct style style,
                const char *title);
/* A sentence in the middle of an otherwise empty area. */
void paint_notice(struct viewer *viewer, struct rectangle area, const char *text);
/* Where the first line of TEXT ends, when it is wrapped to WIDTH columns, at spaces if possible. */
size_t wrap_length(const struct viewer *viewer, const char *text, int width);
/* Cuts as many rows off AREA as TEXT needs. */
void paint_paragraph(struct viewer *viewer, struct rectangle *area, struct style style,
                     const char *text);
int paragraph_height(const struct viewer *viewer, const char *text, int width);

/* Makes a click in AREA act as KEY, until the next drawing. */
void add_hotspot(struct viewer *viewer, struct rectangle area, uint32_t key);

struct frame_look {
    bool selected, hovered, matched;
    bool faded; /* it is beside the point: under the zoom, or not found by the search */
    bool thin;
    const char *remark; /* at the right end, if there is room; or NULL */
};

/* One frame of a graph. Its last column always parts it from its neighbour. */
void paint_frame(struct viewer *viewer, struct rectangle line, const struct tree *tree,
                 uint32_t node, struct frame_look look);

/* "+25.0%", "new" or "gone" */
struct short_text format_growth(uint64_t old, uint64_t new);
/* "+1.20 s" */
struct short_text format_difference(const struct tree *tree, uint64_t old, uint64_t new);
struct style change_style(const struct viewer *viewer, uint64_t old, uint64_t new,
                          bool significant);
/* A moment of the profile, with as many decimals as tell apart moments that are STEP apart. */
struct short_text format_moment(const struct viewer *viewer, uint64_t time, uint64_t step);
/* "1.20-3.40 s" */
struct short_text format_range(const struct viewer *viewer, struct time_range range);
/* "name 1234" */
struct short_text format_thread(const struct profile *profile, uint32_t thread);
