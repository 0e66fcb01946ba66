/*
 * Until late in node 24, the Maglev compiler writes no table of positions. It does say where each
 * of its exits to the interpreter belongs. A check that may jump to an exit, or a call that may
 * return to one, is then a landmark whose position is known.
 */
#pragma once

#include "runtime/v8/code.h"

struct v8_landmark {
    uint32_t start, end; /* of its instruction, in the code */
    uint64_t position;   /* packed as in a table of positions */
};

typedef VECTOR(struct v8_landmark) v8_landmark_vector;

/* Gives them in order. False if they can't be read. */
bool v8_find_landmarks(struct v8_heap *heap, const struct v8_code_head *head,
                       v8_landmark_vector *landmarks);
