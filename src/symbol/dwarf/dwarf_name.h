/* The qualified name of a function in DWARF. */
#pragma once

#include "base/buffer.h"

#include <elfutils/libdw.h>

/* Appends the name of a subprogram or an inlined subroutine. False if it has none. */
bool dwarf_name_append(struct buffer *name, Dwarf_Die *function);
