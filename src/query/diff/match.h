/*
 * The names under which the functions of two trees are one: without what a compiler, the loader or
 * the kernel makes different from run to run.
 */
#pragma once

#include "query/view.h"

enum { OLD_SIDE, NEW_SIDE, SIDE_COUNT };

struct matching {
    struct string_table names;
    u32_vector name_of[SIDE_COUNT]; /* by function of that side's tree: an id in `names` */
};

/* OPTIONS made the new side's view. Call matching_deinit whatever this gives. */
must_check struct error *matching_init(struct matching *matching,
                                       struct view *const views[SIDE_COUNT],
                                       const struct view_options *options);
void matching_deinit(struct matching *matching);

/* Whether NAME is a piece that the compiler split off a function, such as parse.part.0. */
bool name_is_split_off(const char *name);
