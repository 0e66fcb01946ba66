/* What the eBPF programs and wick agree on. */
#pragma once

#include <linux/types.h>

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
/* Positions in the kernel's saved registers, counted in words. */
enum { SAVED_WORDS = 21, SAVED_PC = 16, SAVED_SP = 19, SAVED_FP = 4, SAVED_MODE = 17 };
enum { SAVED_GOROUTINE = 1, RED_ZONE = 128 };
#else
enum { SAVED_WORDS = 34, SAVED_PC = 32, SAVED_SP = 31, SAVED_FP = 29, SAVED_MODE = 33 };
enum { SAVED_GOROUTINE = 28, RED_ZONE = 0 };
#endif

enum {
    MOST_SOURCES = 32,
    METERS_PER_SOURCE = 2,
    MOST_CPUS = 4096,
    MOST_SYSTEM_CALLS = 512,
    TASK_NAME_SIZE = 16,
    KERNEL_DEPTH = 127,
    STACK_COPY_LIMIT = 512 * 1024,
    SITE_LIFETIME_BITS = 28, /* a site's key changes every 2^this nanoseconds */
};

enum scope { SCOPE_TASKS, SCOPE_CGROUP, SCOPE_SYSTEM };

struct source_settings {
    __u64 weight; /* of one hit; 0: the period that the kernel reports */
    __u64 every;  /* above 1: only every so many hits are sampled */
    __u8 timer;   /* paced by the kernel, so never thinned */
    __u8 urgent;  /* wick is woken for each sample */
};

enum transfer { TRANSFER_NONE, TRANSFER_BYTES, TRANSFER_MESSAGES };

/* Fixed before loading, so that the verifier drops the code that a recording does not need. */
struct settings {
    __u64 ring_size;
    __u64 storm_interval; /* an event that keeps coming faster than this on a CPU is a storm */
    __u32 pid_namespace;  /* its inode number; 0 for the first namespace */
    __u32 own_pid;
    __u8 scope; /* enum scope */
    __u8 user_probes;
    __u8 idle, kernel_frames, user_frames, some_cpus;
    __u8 cpus[MOST_CPUS / 8];
    struct source_settings sources[MOST_SOURCES];

    /* Sources count from 1 here, and 0 means that there is none. */
    __u32 wait_source, io_source, alloc_source;
    __u8 transfers[MOST_SYSTEM_CALLS]; /* enum transfer, by system call */
    __u64 unthinned_allocations;       /* on each CPU, before the interval applies */
    __u32 page_size;
    __u8 leaks;
};

enum { SMALLEST_PAGE = 4096 };

/* What wick changes while the programs run. */
struct controls {
    __u64 recording; /* since when, or 0; so all events start and stop together */
    __u64 alloc_interval;
    /* 1 + enum alloc_shape, or 0, by where in its page a function starts. */
    __u8 shapes[SMALLEST_PAGE];
    __u8 slow_cpus[MOST_CPUS]; /* their timers run slowly, until wick hears of the target there */
};

/* The accounts of one quantity on one CPU. */
struct meter {
    __u64 offered; /* all weight, sampled or not */
    __u64 lost, lost_weight;
    __u64 hits, thinned;
    __u64 carried, line; /* a sample is due when `carried` reaches a line, which `line` places */
    __u64 recent_offers, recent_weights; /* running means, times RECENT */
    __u64 busy_until;
};

/* What was lost that is of no one event. */
struct losses {
    __u64 tasks;     /* new ones that could not be followed, for lack of kernel memory */
    __u64 arguments; /* command lines for which the ring had no room */
};

enum following { FOLLOW_NOT, FOLLOW_NOW, FOLLOW_AFTER_EXEC };

/* Kept with a task until the kernel frees it, so neither teardown nor pid reuse misleads. */
struct task_state {
    __u32 following; /* enum following */
    __u32 pid, tid;  /* for the last moments, when the task has none */

    __u64 left_at, arrived_at; /* its last switch that was seen; the other is 0 */
    __u64 run_time;            /* by the scheduler's account, at that switch */
    __u64 woken_at;
    char waker[TASK_NAME_SIZE];
    __u32 missed; /* wick has not been told of a switch */

    __u64 call_started, call_number, call_bytes;
    __u32 has_called;

    /* The last call of the allocator that was not made by the allocator itself. */
    __u64 alloc_pc, alloc_sp, alloc_caller, alloc_size, alloc_result_at;
    __u64 alloc_reached; /* the function that it has jumped to, or its own */
    __u64 alloc_moved;   /* the sampled block that it frees, unless it fails */
    __u64 alloc_doubted; /* the address space that must grow if it is granted, or 0 */
    __u8 alloc_sampled, alloc_running, alloc_throws;
};

/* A repeat is a sample without a stack: it has that of the last sample from the same site. */
enum message_type { MESSAGE_SAMPLE, MESSAGE_REPEAT, MESSAGE_NOTE, MESSAGE_ARGUMENTS };
enum { DETAIL_SITE = 2 }; /* of a sample or a repeat; 0 for none */

struct message {
    __u64 time;
    __u32 size; /* of all that matters; the ring may hold more */
    __u32 pid, tid;
    __u16 cpu;
    __u8 type; /* enum message_type */
    __u8 source;
    __u64 detail[3];
    union {
        char name[TASK_NAME_SIZE];
        __u64 weight; /* of a repeat */
    };
};

enum sample_flags {
    SAMPLE_USER = 1,     /* it has registers */
    SAMPLE_CUT = 2,      /* the stack goes on past the copy */
    SAMPLE_FOREIGN = 4,  /* 32-bit code, or a task that wick's pid namespace does not hold */
    SAMPLE_UNCOPIED = 8, /* of a task that was not running: `stack_size` bytes are to be fetched */
};

/* The kernel chain follows it; then come the user chain and the stack, at their offsets. */
struct sample_message {
    struct message head;
    __u64 weight, stack_address;
    __u32 flags; /* enum sample_flags */
    __u32 kernel_depth, chain_offset, chain_depth, stack_offset, stack_size;
    /* What a user probe has put in the place of a return address, and that address; or 0. */
    __u64 trampoline, hidden_return;
    __u64 registers[SAVED_WORDS];
};

/* Keys of the tasks to adopt. */
#define WANTED_THREAD (1ULL << 32)

/* detail[0] of the messages about waits. */
enum wait_step {
    WAIT_TICK,      /* a timer found the thread on a CPU */
    WAIT_BEGINS,    /* detail[1]: enum wait_reason */
    WAIT_ENDS,      /* detail[1]: when it began; detail[2]: when it was woken, by `name` */
    WAIT_ENDED,     /* the same, but it was noticed late, and detail[1] is when it ended */
    WAIT_RUNNING,   /* the thread is on a CPU as its recording starts */
    WAIT_TASK_ENDS, /* it, or the thread in detail[1], is recorded no further */
    WAIT_MISSED,    /* what it has done since its last message is not known */
    WAIT_EXITING,   /* WAIT_TASK_ENDS should follow soon */
    WAIT_PEEKED,    /* the stack of a wait that is going on */
    WAIT_REPLACED,  /* by exec, which leaves a process this one thread */
};
enum wait_reason { WAIT_FOR_CPU, WAIT_ASLEEP, WAIT_FOR_DISK, WAIT_TO_START };

/* detail[0] of the messages about memory. detail[1] is a sample's size, and a note's address. */
enum alloc_step {
    ALLOC_CERTAIN, /* a sample that is taken as granted */
    ALLOC_OPEN,    /* one whose outcome follows, as one of the next two */
    ALLOC_GRANTED, /* with the address 0 if the block can't be followed */
    ALLOC_REFUSED,
    ALLOC_FREED,
};
/* No request of 2^this bytes or more is counted: none is ever granted. */
enum { ALLOC_SIZE_BITS = 39 };

/* Which arguments of an allocator's function mean what. */
enum alloc_shape {
    SHAPE_SIZE,           /* malloc */
    SHAPE_NEW,            /* the same, but it may throw; see capture/probe/exits.h */
    SHAPE_COUNT_SIZE,     /* calloc */
    SHAPE_OLD_SIZE,       /* realloc */
    SHAPE_ALIGNMENT_SIZE, /* aligned_alloc */
    SHAPE_RESULT_SIZE,    /* posix_memalign */
    SHAPE_OLD,            /* free */
    SHAPE_COUNT,
};

struct block_key {
    __u64 pid, address;
};
