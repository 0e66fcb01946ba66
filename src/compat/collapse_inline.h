/* `wick collapse --inline`: inlined frames for text that names only the functions they lie in. */
#pragma once

#include "base/reporter.h"
#include "model/profile.h"

/*
 * Looks each address up in the file that the text names. A location changes only if that file has
 * the same function there, so a program that was rebuilt since leaves the text's names alone.
 */
must_check struct error *expand_inlined_frames(struct profile *profile,
                                               const struct reporter *reporter);
