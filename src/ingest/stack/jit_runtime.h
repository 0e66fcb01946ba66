/*
 * Which runtime generates a process's code, and so what its frames look like. A runtime is known by
 * a symbol that one of the mapped files exports, whatever the program is called.
 */
#pragma once

#include "ingest/space.h"

/* SPACE, which may be NULL, remembers the answer. */
enum jit_frames jit_frames_of(struct address_space *space);
