/*
 * Steps out of a file's code that has no unwind data, by a row that is derived from its
 * instructions. Such a row may be wrong, so the step counts only if it leads to a call that can
 * reach this function.
 */
#pragma once

#include "unwind/walk.h"

/* These decline where no row can be derived. */
enum step_outcome step_by_derived_row(struct walk *walk);
/* For code whose entry is unknown, by the way to its return. */
enum step_outcome step_by_leaf_row(struct walk *walk);
