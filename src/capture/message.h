/*
 * What a back end tells an event type about one task at one moment. The eBPF programs write these,
 * and so does the perf_event back end. A message may come with the task's stack.
 */
#pragma once

#include <linux/types.h>

enum { COMM_SIZE = 16 };

/* Each names the member of struct message that it fills, if it has one. */
enum message_type {
    MESSAGE_HIT,           /* `hit`: a timer, a counter or a probe fired */
    MESSAGE_TRANSFER,      /* `transfer`: a system call that does I/O returned */
    MESSAGE_TRANSFER_PART, /* `transfer`: one of several files of the thread's next such call */

    MESSAGE_WAIT_BEGINS, /* `wait_begins` */
    MESSAGE_WAIT_SEEN,   /* `wait_seen`: here is the stack of a wait that is still going on */
    MESSAGE_WAIT_ENDS,   /* `wait_ends` */
    MESSAGE_WAKES,       /* `wakes`: the thread ends another's wait, here */
    MESSAGE_RUNNING,     /* the thread is on a CPU as its recording starts */
    MESSAGE_EXITING,     /* MESSAGE_THREAD_ENDS follows, unless it is lost */
    MESSAGE_THREAD_ENDS, /* `thread_ends` */
    MESSAGE_SWITCH_LOST, /* what the thread has done since its last message is not known */
    MESSAGE_GAP_BEGINS,  /* `gap`: a buffer is full, and records of any thread may be lost */
    MESSAGE_GAP_ENDS,    /* `gap` */

    MESSAGE_FUTEX_WAITS,   /* `futex_waits`: the thread is about to wait, for a lock or not */
    MESSAGE_FUTEX_RETURNS, /* `futex_returns`: from that call */
    MESSAGE_FUTEX_MOVES,   /* `futex_moves`: it has a futex's waiter wait for another instead */

    MESSAGE_ALLOCATION, /* `allocation`: a sampled call of the allocator */
    MESSAGE_GRANTED,    /* `block`: what it returned; the address is 0 if it can't be followed */
    MESSAGE_REFUSED,    /* it failed */
    MESSAGE_FREED,      /* `block` */
    MESSAGE_RESIDENT,   /* `resident`: a process's memory is first seen, or has grown */

    MESSAGE_FORKED,      /* `forked`: the task is a new process */
    MESSAGE_EXECUTED,    /* it has called exec */
    MESSAGE_TASK_EXITED, /* its process may have other threads */
};

enum wait_reason {
    WAIT_FOR_CPU,
    WAIT_TO_START, /* a new task waits for its first CPU */
    WAIT_ASLEEP,
    WAIT_FOR_DISK,
    WAIT_UNINTERRUPTIBLE, /* for anything else that no signal can end, such as a kernel lock */
    WAIT_UNKNOWN,
};

struct hit_message {
    __u64 weight;
    __u64 duration; /* of taking a timer's sample, in nanoseconds; 0 if unknown */
};

struct transfer_message {
    __u64 bytes, nanoseconds;
    __u64 files[2]; /* keys (files/file_description.h), or 0; the second is where a copy goes */
    __u16 kind;     /* enum transfer */
    /* Thinning has left it with mostly the weight of other calls. */
    __u8 bytes_are_sampled, time_is_sampled;
    __u32 parts; /* how many have been sent for it; they stand in for `files` and `kind` */
};

struct wait_begins_message {
    __u32 reason;          /* enum wait_reason */
    __u8 stack_is_sampled; /* if none is seen, that of a similar wait may stand in */
};

struct wait_seen_message {
    __u64 began;
};

/* A time that is not known is 0. */
struct wait_ends_message {
    __u64 began, woken, ended;
    char waker[COMM_SIZE]; /* empty for a timer or an interrupt */
};

struct wakes_message {
    __u32 tid;
};

/* How many 32-bit words are sent from before a futex, and how many from it on. */
enum { WORDS_BEFORE_FUTEX = 3, WORDS_FROM_FUTEX = 4 };

struct futex_waits_message {
    __u64 address;
    /* The futex's own is the value that is waited on. The others tell what it is part of. */
    __u32 words[WORDS_BEFORE_FUTEX + WORDS_FROM_FUTEX];
    __u16 operation; /* with its flags */
    __u8 has_words;  /* else the thread was waiting already, and they are still to be read */
    __u8 retries;    /* it has just waited for the same, and has not got it */
};

struct futex_returns_message {
    __u64 began; /* the call, less the time that it took to send its stack */
    __s32 result;
    char waker[COMM_SIZE];
};

struct futex_moves_message {
    __u64 from, to;
};

struct thread_ends_message {
    __u32 tid; /* the id that exec has taken from the thread; or 0 for its present one */
};

struct gap_message {
    __u8 loses_switches; /* and not only timer ticks */
};

struct allocation_message {
    __u64 weight; /* the bytes of this call, and of the unsampled ones that it stands for */
    __u64 size, alignment; /* of this call; the alignment is 0 if it gave none */
    __u8 awaits_return;    /* MESSAGE_GRANTED or MESSAGE_REFUSED follows */
    __u32 series;          /* see holdings_allocate in capture/memory/holdings.h */
    __u64 address;         /* if it has returned already, and its block can be followed */
};

struct forked_message {
    __u32 parent_pid;
};

struct block_message {
    __u64 address;
};

struct resident_message {
    __u64 bytes;   /* that are resident and belong to no file */
    __u64 program; /* differs after an exec, and in a later process with the same pid */
    __u8 forked;   /* it has not called exec since its fork */
    char name[COMM_SIZE];
};

struct message {
    __u8 type;      /* enum message_type */
    __u8 collector; /* the index of the one that it is for */
    /*
     * In a storm, a hash of where the thread stands; otherwise 0. A message that has a site and no
     * stack takes the stack that last came with that site.
     */
    __u64 site;
    union {
        struct hit_message hit;
        struct transfer_message transfer;
        struct wait_begins_message wait_begins;
        struct wait_seen_message wait_seen;
        struct wait_ends_message wait_ends;
        struct wakes_message wakes;
        struct futex_waits_message futex_waits;
        struct futex_returns_message futex_returns;
        struct futex_moves_message futex_moves;
        struct thread_ends_message thread_ends;
        struct gap_message gap;
        struct allocation_message allocation;
        struct block_message block;
        struct resident_message resident;
        struct forked_message forked;
    };
};
