/*
 * Steps that follow the frame pointer. It points at a record of two words: the caller's frame
 * pointer and the return address. But in a function that does not set it, it still points at some
 * ancestor's record, and following that would leave out frames. So each step needs a reason to
 * believe that the record is the frame's own.
 */
#pragma once

#include "unwind/walk.h"

/* For code without rows. FAILURE is the walk's end if the record can't be trusted. */
bool step_by_frame_pointer(struct walk *walk, enum unwind_end failure);

/*
 * For a frame whose record lies outside the copy. If the kernel's walk left the copy for this same
 * record, its chain holds the rest. The walk's `end` stands until that reaches the root.
 */
bool step_onto_chain(struct walk *walk);
/* Each step after that. */
bool step_along_chain(struct walk *walk);
