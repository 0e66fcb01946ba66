/*
 * Inlined calls, files and lines from a module's DWARF. A unit is indexed when an address first
 * falls in it. One thread at a time uses a reader.
 */
#pragma once

#include "object/object.h"
#include "symbol/source_frames.h"

struct dwarf_reader;

/*
 * SUPPLEMENT is dwz's file, or NULL. PLACES says where to look for split DWARF, or is NULL for
 * nowhere; what it points to must outlive the reader. NULL if the DWARF can't be read.
 */
struct dwarf_reader *dwarf_reader_create(struct object *debug, const struct object *supplement,
                                         const struct object_request *places);
void dwarf_reader_destroy(struct dwarf_reader *reader);
DEFINE_DESTROY_POINTER(dwarf_reader)

/*
 * Appends the frames at an ELF address, if any: the real function, whose name may be "", then what
 * was inlined into it. Each frame's line is where it calls the next.
 */
void dwarf_reader_find(struct dwarf_reader *reader, uint64_t address, struct source_frames *found);

/* The name of a .dwo file that a lookup needed and did not find, or NULL. */
const char *dwarf_reader_missing_file(const struct dwarf_reader *reader);

/* About how much memory it holds. Accepts NULL. */
size_t dwarf_reader_bytes(const struct dwarf_reader *reader);
