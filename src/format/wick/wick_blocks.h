/* Applies the decompressed blocks of a .wick stream to a profile. */
#pragma once

#include "base/cursor.h"
#include "format/wick/wick_file.h"

struct wick_decoder {
    struct profile *profile;
    u32_vector ids[TABLE_COUNT]; /* from the stream's ids to the profile's; held */
    u32_vector depths;           /* by the stream's stack id */
    u32_vector problem_keys;     /* strings: the problems that the last state had; held */
    struct map thread_labels;    /* by the stream's ids, for threads that are yet to come */
    VECTOR(struct frame) frames;
    bool frames_are_derived;
    sample_vector samples;
    struct cursor cursor;
    /* A Clear waits for the next block, so that a cut never leaves a gauge falsely empty. */
    bool clearing;
    size_t event_to_clear;
};

/* Call wick_decoder_deinit whatever this gives. */
must_check struct error *wick_decoder_init(struct wick_decoder *decoder, struct profile *profile);
void wick_decoder_deinit(struct wick_decoder *decoder);

/* Passes over a type that it does not know. For a malformed block, sets `cursor.failed`. */
must_check struct error *wick_decoder_apply(struct wick_decoder *decoder, uint32_t type,
                                            const void *payload, size_t size);
