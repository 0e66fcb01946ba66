/* How to get from a frame of JIT code to its caller, before the frame pointer is tried. */
#pragma once

#include "unwind/walk.h"

/* The request's context must be a struct stack_builder. */
extern const struct unwind_step generated_code_step;
