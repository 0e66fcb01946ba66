/*
 * The library's place in a process: the channel, who the process and its threads are, and the
 * environment, which is put back as it was before the program can see it.
 */
#pragma once

#include "capture/preload/bare.h"
#include "capture/preload/channel.h"

#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

enum { LONGEST_PATH = 40 };

struct process {
    /* Both can always be read. The kernel zeroes the pid in a child, however that was forked. */
    _Atomic uint32_t *pid;
    const _Atomic uint32_t *tick;

    struct channel *channel; /* NULL until it is open, and once this process has left it */
    bool tried;
    bool answered; /* wick has had its first sample */
    bool stands;   /* its last sample was read while the thread stood still */
    uintptr_t main_stack_top;
    uint64_t channel_device, channel_inode;
    char library_path[LONGEST_PATH], channel_path[LONGEST_PATH];
};

extern struct process process __attribute__((visibility("hidden")));
extern PER_THREAD bool is_first_thread __attribute__((visibility("hidden")));

/* It differs after a fork, and at each of wick's ticks. */
static inline uint64_t process_stamp(void)
{
    return (uint64_t)atomic_load_explicit(process.pid, memory_order_relaxed) << 32 |
           atomic_load_explicit(process.tick, memory_order_relaxed);
}

/* The channel, or NULL if nothing is being recorded here. After this, `pid` is right. */
struct channel *process_channel(void);
/* After process_channel has given one. */
uint32_t process_tid(void);
uint64_t process_time(void);
/* For the constructor, with the environment that the loader passed to it. */
void process_start(char **environment);
/* Stops for good, in this process and its descendants, and has wick say so. */
void process_leave(void);
/* Leaves and unmaps the library's memory, if that alone keeps the process from locking its own. */
void process_make_room_to_lock(void);

/* The first of the variables that starts with PREFIX, or NULL. */
char **find_variable(char *const *environment, const char *prefix);
