/* A copy of a stack may leave out the inside of a large frame, or go on with another stack. */
#pragma once

#include "base/util.h"

struct stack_gap {
    uint64_t position; /* in the copy, of the first byte after the gap */
    uint64_t distance; /* that the addresses jump there; it wraps if they jump downwards */
};
