/*
 * CPython keeps its frames in the heap, where they change at once. So a thread's are copied at the
 * sample (walk.h), each with a stamp of its code. What a stamp stands for is copied when it is
 * first seen (codes.h). The frames are then put among the native ones (splice.h).
 */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_type python_runtime;
