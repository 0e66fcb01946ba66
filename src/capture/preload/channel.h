/*
 * The memory that wick shares with the preloaded library, in all the processes of a command. It
 * holds a few settings and counters, and lanes: rings that one thread at a time writes entries to.
 * A writer that dies leaves no half entry behind, since it moves the lane's head last of all.
 *
 * Any of those processes can write anything here, and they may belong to different users. Neither
 * wick nor the library may let a value from here lead it outside this memory.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* With the user's own LD_PRELOAD put aside, a program always gets exactly two more variables. */
#define CHANNEL_VARIABLE "WICK_HEAP="
#define PRELOAD_VARIABLE "LD_PRELOAD="
#define PUT_ASIDE "WICK_USER_"

/* The keeper's descriptors. The command reaches the last two as /proc/KEEPER/fd/N. */
enum { KEEPER_LIFELINE = 0, KEEPER_LIBRARY = 3, KEEPER_CHANNEL = 4 };

enum {
    LANES = 32,
    LANE_SIZE = 1 << 20,
    LONGEST_COPY = 256 << 10, /* of a stack, in a lane */
    LONGEST_FETCH = 4 << 20,  /* of one that wick reads from the process itself */
    SIZE_CLASSES = 18,        /* by powers of two; the last has all from 1 MiB up */
    PROCESS_SLOTS = 1 << 14,
    LARGEST_SIZE_BITS = 46,
};

/* The channel and the library's tables would count against a limit that is any lower. */
#define LEAST_ADDRESS_SPACE (UINT64_C(2) << 30)

/* Those that a function must preserve, and on aarch64 the link register. */
#ifdef __x86_64__
enum { ENTRY_REGISTERS = 6 }; /* rbx, rbp, r12 to r15 */
#else
enum { ENTRY_REGISTERS = 12 }; /* x19 to x30 */
#endif

enum entry_type { ENTRY_PADDING = 1, ENTRY_BLOCK, ENTRY_FREE };

enum entry_flag {
    ENTRY_STANDS = 1, /* its thread stands still until wick has read it */
    ENTRY_FETCH = 2,  /* and the stack is not in the entry */
    ENTRY_FIRST = 4,  /* wick has not yet said whether this process's threads must stand */
};

/* Entries are multiples of this in length, and never wrap around. */
struct entry {
    uint32_t length;
    uint8_t type, flags;
    uint16_t cpu;
    uint32_t pid, tid;
    uint64_t time, address;
};

/* The thread as it entered the allocator's function at `pc`. Its stack follows, from `sp` up. */
struct block_entry {
    struct entry head;
    uint64_t size;
    uint32_t alignment, stratum_id; /* see library/sampler.h */
    uint32_t every;                 /* it was drawn from so many calls */
    uint32_t stack_size;
    uint64_t pc, sp, registers[ENTRY_REGISTERS];
};

struct lane {
    _Alignas(64) _Atomic uint32_t owner; /* a tid, or 0 */
    _Atomic uint32_t head;
    /* A futex: 1 + the end of the entry whose thread stands still. Whoever ends that clears it. */
    _Atomic uint32_t standing;
    _Alignas(64) _Atomic uint32_t tail;
};

struct channel {
    /* wick writes these, and the keeper sets `closed` if wick has died. */
    _Atomic uint32_t tick; /* when it changes, each thread looks at the settings again */
    _Atomic uint32_t closed, wants_frees, adapts;
    _Atomic uint64_t interval; /* the fewest bytes that a sample stands for */
    _Atomic uint64_t held;     /* about the most that a process has held of late */

    _Alignas(64) _Atomic uint32_t heartbeat; /* stops when wick is stopped */
    _Atomic uint32_t attentive;              /* which of the bells wick listens to */
    _Atomic uint32_t bells[2];               /* futexes */
    _Atomic uint32_t stalled; /* a thread has given up waiting for wick, so the others don't try */

    /* Programs that have been given the library's path, and have not yet loaded it. */
    _Alignas(64) _Atomic int32_t launches;
    _Atomic uint64_t lost_blocks, lost_bytes, lost_frees, confined_processes;

    /* What the samples have cost, in nanoseconds; see library/sampler.c. */
    _Alignas(64) _Atomic uint64_t spent, repaid_at, debts[SIZE_CLASSES];

    /* A process whose pid is in its slot runs no language runtime that wick must read. */
    _Atomic uint32_t need_not_stand[PROCESS_SLOTS];

    struct lane lanes[LANES];
    _Alignas(4096) uint8_t bytes[LANES][LANE_SIZE];
};

static inline unsigned size_class(uint64_t size)
{
    unsigned bits = 60 - (unsigned)__builtin_clzll(size | 15);
    return bits < SIZE_CLASSES ? bits : SIZE_CLASSES - 1;
}

static inline uint32_t entry_length(uint32_t bytes)
{
    return (bytes + (uint32_t)sizeof(struct entry) - 1) & -(uint32_t)sizeof(struct entry);
}
