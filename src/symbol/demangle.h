/* From symbols to the names that frames carry. Any thread may call these. */
#pragma once

#include "base/buffer.h"

/*
 * Appends a function's name: demangled (C++, Rust legacy and v0), without its own parameter list,
 * Rust hash or symbol version. SYMBOL may be mangled, plain, or already demangled by another tool,
 * wholly or by half (`foo::bar(int) const`, `_$LT$T$GT$::fmt::h0123456789abcdef`).
 */
void demangle_append(struct buffer *name, const char *symbol, size_t length);
