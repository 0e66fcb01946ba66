/* Adding JavaScript's frames to a sample's stack, as the profile's locations. */
#pragma once

#include "runtime/v8/process.h"

#define V8_MODULE "[javascript]"

struct v8_output {
    struct v8_process *process;
    struct script_stack *stack;
    uint32_t index; /* of the native frame at hand, before which frames are added */
    bool in_gap;
    bool failed; /* memory ran out */
};

/* The function and line at OFFSET, and the calls that were inlined there. */
void v8_add_code(struct v8_output *output, const struct v8_cached_code *cached, uint64_t offset);
/* With no line. If IS_NATIVE, it names the native frame at hand, and FUNCTION may be NULL. */
void v8_add_function(struct v8_output *output, const struct v8_function *function, bool is_native);
/* Marks that frames are missing here. */
void v8_add_gap(struct v8_output *output);
/* Names the native frame at hand. */
void v8_add_regular_expression(struct v8_output *output);
