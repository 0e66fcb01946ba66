/* The timeline above the graph, its lanes, and choosing a range of time. */
#pragma once

#include "tui/state.h"

/* Cuts its rows off the top of AREA. */
void time_bar_draw(struct viewer *viewer, struct rectangle *area);
/* Gives whether the mouse was meant for it. */
bool time_bar_point(struct viewer *viewer, const struct keystroke *stroke);
void time_bar_deinit(struct time_bar *bar);

/* Round times under a row of columns that stand for SPAN. */
void paint_time_axis(struct viewer *viewer, struct rectangle line, struct time_range span);
/* The least of 1, 2, 5, 10, 20 and so on that is at least LEAST. */
uint64_t round_step(uint64_t least);

/* Actions. DIRECTION is -1 or 1. */
void range_step(struct viewer *viewer, int direction);
void range_scrub(struct viewer *viewer, int direction);
void range_move_end(struct viewer *viewer, int direction);
void range_widen(struct viewer *viewer, int direction);
void range_clear(struct viewer *viewer, int unused);
void range_toggle_baseline(struct viewer *viewer, int unused);
void lanes_toggle(struct viewer *viewer, int unused);
void thread_step(struct viewer *viewer, int unused);
