/* Unwinding V8's code. All of it sets the frame pointer, but for a function's first and last bit.
 */
#pragma once

#include "runtime/v8/heap.h"
#include "unwind/walk.h"

/* For built-in code, such as the interpreter. It lies in V8's file, but has no unwind rows. */
extern const struct unwind_step v8_builtin_step;

/* Whether a frame of generated code has what may be its return address on top of the stack. */
bool v8_may_lack_frame(struct walk *walk);
/* For such a frame. That word may also be an old one, in a slot that the function has not used. */
enum step_outcome v8_step_doubtful_frame(struct v8_heap *heap, struct walk *walk);
