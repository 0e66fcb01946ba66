/*
 * The processes and threads of a trace. Most writers give their ids as numbers, but some as words,
 * and their names may come anywhere in the file. So events refer to a track, a pair of ids as it is
 * written, and tracks become the profile's threads at the end.
 */
#pragma once

#include "format/json/json_reader.h"

struct trace_track {
    uint32_t pid, tid; /* in `ids` */
    uint32_t name;     /* string */
};

/* Zeroed but for `profile`, it is empty. */
struct trace_tasks {
    struct profile *profile;
    struct string_table ids;
    VECTOR(struct trace_track) tracks;
    struct map indexes;       /* of tracks, by their pair of ids */
    struct map process_names; /* strings, by a pid in `ids` */
};

void trace_tasks_deinit(struct trace_tasks *tasks);

/* A JSON number or string, which may be absent, as a number that stands for it. */
uint32_t trace_intern_id(struct trace_tasks *tasks, struct span value);
must_check struct error *trace_find_track(struct trace_tasks *tasks, struct span pid,
                                          struct span tid, uint32_t *track);
/* The profile's thread, once the whole file is read. */
uint32_t trace_thread(const struct trace_tasks *tasks, uint32_t track);
