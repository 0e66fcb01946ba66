/* Actions that change the query, and so can be undone. */
#pragma once

#include "tui/state.h"

enum filter_kind { FILTER_FOCUS, FILTER_IGNORE, FILTER_HIDE };
enum toggle {
    TOGGLE_REVERSE,
    TOGGLE_INLINE,
    TOGGLE_RECURSION,
    TOGGLE_WAKERS,
    TOGGLE_BESIDE,
    TOGGLE_NORMALIZE
};

/* By the search if there is one, otherwise by the function that is pointed at. */
void edit_filter(struct viewer *viewer, int kind);
void edit_toggle(struct viewer *viewer, int toggle);
void edit_next_group(struct viewer *viewer, int unused);
void edit_next_rows(struct viewer *viewer, int unused);
void edit_next_event(struct viewer *viewer, int unused);
void edit_undo(struct viewer *viewer, int unused);
void edit_reset(struct viewer *viewer, int unused);

/* "by thread", "ungrouped", … */
const char *grouping_title(enum grouping group);
