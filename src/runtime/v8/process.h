/* What is kept of a process that runs V8. */
#pragma once

#include "runtime/v8/code_cache.h"

struct v8_process {
    struct runtime_process common;
    struct v8_heap *heap; /* made when it is first read */
    struct v8_code_cache cache;
    struct map locations; /* the profile's, as of `epoch` */
    uint64_t epoch;
};

void v8_process_deinit(struct v8_process *process);

/* Makes `heap` ready to read what the thread TID runs. False when memory runs out. */
must_check bool v8_begin_reading(struct v8_process *process, uint32_t tid);
/* The same, and readies the caches. */
must_check struct error *v8_begin_sample(struct v8_process *process,
                                         const struct runtime_sample *sample);
