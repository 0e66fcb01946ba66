/* The generated code of running processes, which the unwinder reads from their memory. */
#pragma once

#include "ingest/tasks.h"
#include "unwind/derive/generated_code.h"

/* A zeroed one is empty. It must not move. */
struct live_code {
    struct live_code_slot {
        uint32_t pid, generation;
        uint64_t start_time;
        const struct address_space *space; /* during a step */
        struct generated_code *code;
    } slots[32]; /* by pid */
};

/* As step_by_generated_bytes. It declines where the process's memory may not be read. */
enum step_outcome live_code_step(struct live_code *live, const struct process *process,
                                 uint64_t time, struct walk *walk);
void live_code_deinit(struct live_code *live);
