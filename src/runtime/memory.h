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
    uint64_t used; /* a bit for each slot that has been read since the last renewal or trail */
    uint8_t blocks[MEMORY_BLOCKS][MEMORY_BLOCK_SIZE];
};

/*
 * The blocks that one walk needed. Following pointers takes a system call for each block, but a
 * walk that is done again can fetch them all in one. A zeroed one is empty.
 */
struct memory_trail {
    uint64_t blocks[12]; /* as in `held` */
};

/* Forgets all blocks, and from now on reads the task PID. */
void memory_open(struct memory *memory, uint32_t pid);
void memory_forget(struct memory *memory);
/*
 * As memory_open. If it was reading PID already, it fetches again, in one system call, the blocks
 * that have been read since the last renewal: the next walk will probably need the same.
 */
void memory_renew(struct memory *memory, uint32_t pid);
/* Before a walk. Fetches what it lacks of TRAIL, if that is not NULL. */
void memory_begin_trail(struct memory *memory, const struct memory_trail *trail);
/* The blocks that have been read since then, or as many as fit. */
void memory_end_trail(const struct memory *memory, struct memory_trail *trail);
/* On failure, BYTES are all zero. */
bool memory_read(struct memory *memory, uint64_t address, void *bytes, size_t size);
