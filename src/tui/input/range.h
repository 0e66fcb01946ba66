/* Choosing a range of time by keys. */
#pragma once

#include "tui/state.h"

/* The least of 1, 2, 5, 10, 20 and so on that is at least LEAST. */
uint64_t round_step(uint64_t least);

/* Actions. DIRECTION is -1 or 1. */
void range_step(struct viewer *viewer, int direction);
void range_scrub(struct viewer *viewer, int direction);
void range_move_end(struct viewer *viewer, int direction);
void range_widen(struct viewer *viewer, int direction);
void range_clear(struct viewer *viewer, int unused);
void range_toggle_baseline(struct viewer *viewer, int unused);
