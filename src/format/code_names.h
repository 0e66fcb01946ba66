/* What importers can tell from a module's path, a function's name or a build id as text. */
#pragma once

#include "model/profile.h"

enum frame_kind kind_of_module_path(const char *path);

/* Other tools' formats have no kinds of frame, so a group's root frame gets this as its file. */
#define FILE_OF_GROUPS "[group]"

/* A frame of code of this KIND, unless it is wick's own mark for a gap in a stack, or for a group.
 */
struct frame frame_from_name(const struct profile *profile, uint32_t name, uint32_t file,
                             enum frame_kind kind);

/* Gives the size, or 0 unless TEXT is whole bytes in hexadecimal, and BUILD_ID_MAX at most. */
uint8_t build_id_from_text(const char *text, uint8_t *build_id);
