/*
 * JavaScript's frames lie on the machine's stack, so the unwinder has found them already. Here each
 * gets its function, its line and the calls that were inlined there.
 */
#pragma once

#include "runtime/v8/process.h"

must_check struct error *v8_splice(struct v8_process *process, const struct runtime_sample *sample,
                                   struct script_stack *stack);
/* Reads the code of a sample that is not yet unwound, as far as its frame pointers lead. */
must_check struct error *v8_read_ahead(struct v8_process *process,
                                       const struct runtime_sample *sample);
