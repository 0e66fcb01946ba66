/* Which Debian package has the symbols of an installed file. */
#pragma once

#include "base/buffer.h"

/*
 * Appends the name of the debug package for the file at PATH, going by the file lists in dpkg's
 * folder INFO. False if no package owns it.
 */
bool append_debug_package(struct buffer *name, const char *info, const char *path);
