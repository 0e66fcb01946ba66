/* Writes entries to the channel. Nothing here takes a lock, or waits for wick without a limit. */
#pragma once

#include "capture/preload/library/sampler.h"

struct sampled_call {
    uintptr_t address, function;
    size_t size, alignment;
    struct choice choice;
    /* As the thread entered the function. Its stack pointer then was just above these. */
    const uint64_t *registers;
};

void send_block(const struct sampled_call *call);
/* TIME is from before the block was freed, and so before its address can be given out again. */
void send_free(uintptr_t address, uint64_t time);
