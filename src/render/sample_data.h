/* A view's samples as JSON, for the page's timeline and thread filter; see assets/page-model.js. */
#pragma once

#include "query/view.h"

/*
 * Appends the member "samples" and a comma, unless the view has neither times nor several threads.
 * PLACES is what tree_data_append gave.
 */
must_check struct error *sample_data_append(struct buffer *json, const struct view *view,
                                            const uint32_t *data_indexes);
