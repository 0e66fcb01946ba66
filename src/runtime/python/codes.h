/* What one process's stamps stand for, and the profile's location for each place in them. */
#pragma once

#include "base/hash.h"
#include "runtime/python/file.h"

/* A zeroed one is empty. */
struct python_codes {
    struct map codes;     /* by stamp */
    struct map locations; /* by stamp and offset, while the profile's epoch is `epoch` */
    uint64_t epoch, next_sweep;
    size_t bytes;
};

void python_codes_deinit(struct python_codes *codes);

/* Whether STAMP is known. If so, it stays known for a while after TIME. */
bool python_codes_touch(struct python_codes *codes, uint64_t stamp, uint64_t time);
/* Adds CODE, unless it proves to be no code, or too much is known already. */
must_check struct error *python_codes_add(struct python_codes *codes,
                                          const struct runtime_process *process,
                                          const struct python_code *code, uint64_t time);

enum frame_finding { FRAME_IS_NAMED, FRAME_IS_UNKNOWN, FRAME_IS_INTERNAL };

/* Sets *LOCATION if the frame is named. */
enum frame_finding python_codes_locate(struct python_codes *codes,
                                       const struct runtime_process *process,
                                       const struct python_frame *frame, uint32_t *location);
