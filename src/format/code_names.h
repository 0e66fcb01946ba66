/* What importers can tell from a module's path, a function's name or a build id as text. */
#pragma once

#include "model/profile.h"

enum frame_kind kind_of_module_path(const char *path);

/* A frame of code of this KIND, unless NAME is one of wick's own marks for a gap in a stack. */
struct frame frame_from_name(const struct profile *profile, uint32_t name, enum frame_kind kind);

/* Gives the size, or 0 unless TEXT is whole bytes in hexadecimal, and BUILD_ID_MAX at most. */
uint8_t build_id_from_text(const char *text, uint8_t *build_id);
