/* Telling the processes of a build from the program that it makes and then runs. */
#pragma once

#include "model/profile.h"

/* Whether the thread is a compiler's, a linker's or a build system's. */
bool thread_is_build_tool(const struct profile *profile, uint32_t id);
