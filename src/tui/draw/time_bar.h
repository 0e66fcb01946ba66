/* The timeline above the graph, its lanes, and what the mouse does on them. */
#pragma once

#include "tui/state.h"

/* Cuts its rows off the top of AREA. */
void time_bar_draw(struct viewer *viewer, struct rectangle *area);
/* Gives whether the mouse was meant for it. */
bool time_bar_point(struct viewer *viewer, const struct keystroke *stroke);
void time_bar_deinit(struct time_bar *bar);

/* Round times under a row of columns that stand for SPAN. */
void paint_time_axis(struct viewer *viewer, struct rectangle line, struct time_range span);

/* Actions. */
void lanes_toggle(struct viewer *viewer, int unused);
void thread_step(struct viewer *viewer, int unused);
