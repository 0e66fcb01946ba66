/* Taking out of a function's name what differs between two builds or two runs of the same code. */
#pragma once

#include "base/buffer.h"

/* Each level takes out what those before it do. */
enum looseness {
    WITHOUT_COUNTERS, /* Zig's f__anon_12, Java's $$Lambda$5 and lambda$f$3 lose their numbers */
    WITHOUT_PLACES,   /* randomised addresses, and the folders of a script's absolute path */
    WITHOUT_LINES,    /* the line and column after a script's name; the folder of an index.js */
};

void append_stable_name(struct buffer *stable, const char *name, size_t length,
                        enum looseness looseness);

/* The same for a file or socket: without the numbers of pipes, pids in /proc, and chosen ports. */
void append_stable_file_name(struct buffer *stable, const char *name);
