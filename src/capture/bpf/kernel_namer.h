/*
 * Asks the running kernel for single names, through eBPF. Reading all of /proc/kallsyms takes a
 * tenth of a second, which a workload that shares wick's CPU would feel.
 */
#pragma once

#include "base/buffer.h"

/* Starts zeroed, and loads its program when it is first asked, at the latest. */
struct kernel_namer {
    struct namer_bpf *skeleton;
    bool tried;
};

void kernel_namer_load(struct kernel_namer *namer);
/* A kernel_asker, whose context is a struct kernel_namer. */
bool kernel_namer_ask(void *namer, uint64_t address, struct buffer *name);
void kernel_namer_deinit(struct kernel_namer *namer);
