/* A flame chart: stacks stay in their order, and only neighbours share frames. */
#pragma once

#include "query/view.h"

/*
 * A tree whose siblings may repeat a function, and lie in the order of the samples, one thread
 * after another. GAPS gets the column that a drawing needs, to free. OLD is NULL, or the view of
 * the same lines' first column.
 */
must_check struct error *chart_create(const struct view *view, const struct view *old,
                                      struct tree **result, uint64_t **gaps);
