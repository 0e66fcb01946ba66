/*
 * Which methods a compiled method's code is running. It lists some of its pcs in order: its calls,
 * and the polls where it may stop for the collector. Each leads to a scope, which is a method, a
 * bytecode's index, and the scope that it was inlined into.
 */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/methods.h"

/* Whether the compiled method BLOB lists PC, as it does the address after each call of Java. */
bool blob_lists(const struct blob *blob, const struct jvm *jvm, uint64_t pc);

/*
 * The location of its methods at PC, with the inlined ones; or 0 if one can't be read. A pc that is
 * not listed counts as one that the code soon comes to. *INNERMOST lasts as java_method_at says.
 */
uint32_t blob_locate(const struct blob *blob, struct java_methods *methods, struct jvm *jvm,
                     uint64_t pc, bool interrupted, const struct java_method **innermost);
