/* Who wrote the path of a source file that a profile names. See docs/security.md. */
#pragma once

#include "model/profile.h"

/*
 * The profile's owner, joined with the authors of each binary that has a frame in SOURCE; ANY_USER
 * if one of them can't be shown to be the binary at its path. This may read much DWARF.
 */
uid_t source_author(const struct profile *profile, const char *source);
