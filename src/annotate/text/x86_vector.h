/* The text of AVX-512's instructions, those on mask registers, and their few later VEX forms. */
#pragma once

#include "base/buffer.h"
#include "machine/x86_encoding.h"

/* CODE is one whole instruction. */
bool x86_is_evex(const uint8_t *code, size_t length);
/* False, with nothing appended, for an instruction that the table lacks. */
bool x86_append_vector(const uint8_t *code, size_t length, struct buffer *text);
