/*
 * Another process's memory. A system call costs more than copying a block, and a runtime's objects
 * lie close together, so whole blocks are fetched and kept until they are forgotten.
 */
#pragma once

#include "base/util.h"

enum { MEMORY_BLOCK_SIZE = 1024, MEMORY_BLOCKS = 64 };

struct memory {
    /* Copies all SIZE bytes, or gives false. A test's gives bytes of an image. */
    bool (*fetch)(const struct memory *memory, uint64_t address, void *bytes, size_t size);
    uint32_t pid;
    uint32_t stand_in; /* another thread of the process, once that task has exited; or 0 */
    uint64_t held[MEMORY_BLOCKS]; /* 1 + the number of the block in each slot, or 0 */
    uint64_t used; /* a bit for each slot that has been read since the last renewal */
    uint8_t blocks[MEMORY_BLOCKS][MEMORY_BLOCK_SIZE];
};

/* Forgets all blocks, and from now on reads the task PID. */
void memory_open(struct memory *memory, uint32_t pid);
void memory_forget(struct memory *memory);
/*
 * As memory_open. If it was reading PID already, it fetches again, in one system call, the blocks
 * that have been read since the last renewal: the next walk will probably need the same.
 */
void memory_renew(struct memory *memory, uint32_t pid);
/* On failure, BYTES are all zero. */
bool memory_read(struct memory *memory, uint64_t address, void *bytes, size_t size);
