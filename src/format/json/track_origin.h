/*
 * speedscope and the Firefox Profiler have no field for an event's name, nor for most units. wick
 * writes them, with the task, into a member that both apps ignore and that it reads back.
 */
#pragma once

#include "format/export_tables.h"

/* Appends `,"wick":{...}` to a JSON object. */
void append_track_origin(struct buffer *out, const struct profile *profile,
                         const struct track *track);
