/* A frame remembered by the names that lead to it, since node ids last only as long as a tree. */
#pragma once

#include "query/tree.h"

/* A zeroed path leads to the root. */
struct path {
    struct buffer steps; /* each is a byte of enum frame_kind, a name and a module, with NULs */
};

void path_set(struct path *path, const struct tree *tree, uint32_t node);
/* A path of one step, to remember a function by. */
void path_set_function(struct path *path, const struct function *function);
void path_deinit(struct path *path);

/*
 * The deepest node with weight on the way. With LENIENT, it steps over frames that are gone and
 * root frames that are new, as after hiding or grouping.
 */
uint32_t path_find(const struct path *path, const struct tree *tree, bool lenient);
/* The function of the first step, or 0. */
uint32_t path_find_function(const struct path *path, const struct tree *tree);
