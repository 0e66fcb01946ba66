/* Keeping the scene in step with the user's query and with a session's snapshots. */
#pragma once

#include "tui/state.h"

/* Makes the first scene, unless the profile comes from a session. */
must_check struct error *feed_init(struct viewer *viewer);
void feed_deinit(struct viewer *viewer);

/*
 * Takes a finished scene, answers a changed query, or starts on a new snapshot. It waits a few
 * milliseconds at most. Gives whether there is something new to draw.
 */
bool feed_advance(struct viewer *viewer);

/* Whether a snapshot would be taken now. If not, *TIMEOUT is lowered to when to look again. */
bool feed_is_hungry(const struct viewer *viewer, int *timeout);
/* Whether the scene does not yet answer the query. */
bool feed_is_behind(const struct viewer *viewer);
/* Whether the session has ended without one sample. */
bool feed_came_to_nothing(const struct viewer *viewer);

/* How much of the past the picture holds, or 0 if it grows. */
uint64_t feed_window(const struct viewer *viewer);
void feed_toggle_window(struct viewer *viewer, int unused);
void feed_toggle_pause(struct viewer *viewer, int unused);
