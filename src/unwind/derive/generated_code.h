/*
 * Rows for the code that a running process has generated, from its bytes. Nothing says where its
 * functions start, so each row comes from the way to a return.
 *
 * The bytes are read when a sample is unwound, a moment after it was taken, and may be rewritten at
 * any time. So they are read again now and then, and are kept for when the process has ended.
 */
#pragma once

#include "unwind/walk.h"

struct generated_code;

/* SOURCE reads the process's memory. NULL when memory runs out. */
struct generated_code *generated_code_create(const struct architecture *architecture,
                                             code_source *source, void *context);
/* Accepts NULL. */
void generated_code_destroy(struct generated_code *code);

/* Steps out of a frame of such code, for a sample taken at TIME. Declines unless it is sure. */
enum step_outcome step_by_generated_bytes(struct generated_code *code, uint64_t time,
                                          struct walk *walk);
