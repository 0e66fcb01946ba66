/*
 * An interval is a stretch of a recording that stands alone: its own samples, counters, problems
 * and date. A recording is one interval, or with rotation many. Sinks get it in two forms: while it
 * lasts, as pieces of a .wick stream; and when it is over, as a whole profile. Either form is
 * immutable and counts its references, so any number of threads may read it.
 */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"

#include <stdatomic.h>

/* Bits, so that a sink can say which it takes. */
enum interval_form {
    INTERVAL_PIECE = 1,      /* what its stream has gained */
    INTERVAL_LAST_PIECE = 2, /* the same, with the stream's end */
    INTERVAL_WHOLE = 4,      /* its profile, after its last piece */
    INTERVAL_COPY = 8,       /* its profile so far, which the user asked for */
    INTERVAL_STREAM = INTERVAL_PIECE | INTERVAL_LAST_PIECE,
};

struct interval {
    enum interval_form form;
    unsigned serial; /* counts intervals and copies from 1; 0 for a recording that is not rotated */
    struct buffer stream;
    const struct profile *profile;
    struct profile *snapshot; /* `profile`, unless that is the finished recording itself */
    atomic_uint references;
};

/* With one reference, or NULL when memory runs out. */
struct interval *interval_create(enum interval_form form, unsigned serial);
struct interval *interval_retain(struct interval *interval);
/* Gives up one reference. Accepts NULL. */
void interval_destroy(struct interval *interval);
DEFINE_DESTROY_POINTER(interval)

/* About how much memory it holds. */
size_t interval_bytes(const struct interval *interval);
