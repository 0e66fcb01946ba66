/*
 * LuaJIT's interpreter jumps into a compiled trace, which moves the stack pointer down by an amount
 * that only LuaJIT knows, and jumps back. So a trace has no return address. Its caller is the
 * interpreter's frame, which lies a little higher and is known by the call that made it.
 */
#pragma once

#include "unwind/walk.h"

/* From a frame in generated code. Only for x86-64. */
enum step_outcome step_out_of_trace(struct walk *walk);
