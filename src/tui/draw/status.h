/* The lines of text around a view. Each cuts its rows off AREA. */
#pragma once

#include "tui/state.h"

/* At the top: the totals and how far they can be trusted. */
void draw_status(struct viewer *viewer, struct rectangle *area);
/* Whatever narrows the picture. It comes under the timeline, which must not move during a drag. */
void draw_query(struct viewer *viewer, struct rectangle *area);
/* How many rows the detail lines want. */
int detail_height(const struct viewer *viewer);
/* What is pointed at. It follows the view, which settles what that is. */
void draw_detail(struct viewer *viewer, struct rectangle area);
