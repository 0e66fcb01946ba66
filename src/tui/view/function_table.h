/* Rows of functions, as the table and the callers view show them. */
#pragma once

#include "tui/draw/paint.h"

/* The part of LINE, if it has room for one, where the module goes. */
struct rectangle cut_module_column(struct rectangle *line);
/* How wide a column must be for any weight of this tree. */
int weight_width(const struct tree *tree);
/* Fills LINE for the cursor, or not, and gives the style to write on. */
struct style paint_row_ground(struct viewer *viewer, struct rectangle line, bool current);
/* A mark of its colour, the name, and the module. */
void paint_function(struct viewer *viewer, struct rectangle line, struct style ground,
                    const struct function *function, bool matched);
/* A weight and its share of WHOLE, in columns that are cut off LINE. */
void paint_weight(struct viewer *viewer, struct rectangle *line, struct style ground,
                  uint64_t weight, uint64_t whole);
enum { SHARE_WIDTH = 7 };

/* The subject that a function of the scene's tree is. */
struct subject subject_of_row(const struct viewer *viewer, const struct function_row *row);
