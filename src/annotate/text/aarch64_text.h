/* The aarch64 instructions that Capstone 4 lacks: atomics, pointer checks, tags, and common SVE. */
#pragma once

#include "base/buffer.h"

/* False, with nothing appended, for any other instruction. */
bool aarch64_append_text(uint32_t word, struct buffer *text);
