/* What the eBPF programs and wick agree on. */
#pragma once

#include "capture/message.h"

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
/* Positions in the kernel's saved registers, counted in words. */
enum { SAVED_WORDS = 21, SAVED_PC = 16, SAVED_SP = 19, SAVED_FP = 4, SAVED_MODE = 17 };
enum { SAVED_GOROUTINE = 1, RED_ZONE = 128 };
#else
enum { SAVED_WORDS = 34, SAVED_PC = 32, SAVED_SP = 31, SAVED_FP = 29, SAVED_MODE = 33 };
enum { SAVED_GOROUTINE = 28, RED_ZONE = 0 };
#endif

enum {
    MOST_COLLECTORS = 32,
    EVENTS_PER_COLLECTOR = 6,
    MOST_TIMERS = 8, /* on each CPU: two for each name that a timer has */
    MOST_PIDS = 1 << 22,
    MOST_CPUS = 4096,
    MOST_SYSTEM_CALLS = 512,
    KERNEL_DEPTH = 127,
    STACK_COPY_LIMIT = 512 * 1024,
    COPY_STEP = 4096,
    MOST_LARGE_FRAMES = 3,
    MOST_GAPS = MOST_LARGE_FRAMES + 2,
    SITE_LIFETIME_BITS = 28, /* a site's key changes every 2^this nanoseconds */
    KNOWN_FILE_BITS = 11,    /* the programs remember having described 2^this files */
};

enum scope { SCOPE_TASKS, SCOPE_CGROUP, SCOPE_SYSTEM };

struct collector_settings {
    __u64 weight;     /* of one hit; 0: the period that the kernel reports */
    __u64 every;      /* above 1: only every so many hits are sampled */
    __u8 paced;       /* by a timer or a hardware counter, so never thinned */
    __u8 urgent;      /* wick is woken for each sample */
    __u8 counts_idle; /* hits in the idle task are sent too */
};

/* Why a program runs: whose event this is, and 1 + which of the CPU's timers, or 0. */
#define COOKIE(collector, timer) ((__u64)(timer) << 8 | (collector))

/* What a system call's result and arguments mean. The programs rely on the order. */
enum transfer {
    TRANSFER_NONE,
    /* These return their bytes. */
    TRANSFER_READ,
    TRANSFER_WRITE,
    TRANSFER_SEND_TO,
    TRANSFER_SEND_MESSAGE,
    TRANSFER_SENDFILE,
    TRANSFER_SPLICE, /* and copy_file_range */
    TRANSFER_VMSPLICE,
    /* The bytes of these depend on their arguments too. */
    TRANSFER_RECEIVE,
    TRANSFER_RECEIVE_FROM,
    TRANSFER_RECEIVE_MESSAGE,
    TRANSFER_RECEIVE_MESSAGES,
    TRANSFER_SEND_MESSAGES,
    /* These have none, but for the last. */
    TRANSFER_SYNC,
    TRANSFER_SYNC_FILE_SYSTEM,
    TRANSFER_SYNC_MAPPING, /* msync */
    TRANSFER_SYNC_ALL,
    TRANSFER_SOCKETCALL, /* its first argument is a number in CALLS_SOCKETCALL */
    TRANSFER_RING,       /* io_uring_enter */
    TRANSFER_SUBMIT,     /* io_submit */
    TRANSFER_COLLECT,    /* io_getevents */
    TRANSFER_COUNT,
    FIRST_TRANSFER_WITHOUT_DESCRIPTOR = TRANSFER_SYNC_MAPPING,
};

/* The ways in which system calls are numbered. */
enum { CALLS_NATIVE, CALLS_32_BIT, CALLS_SOCKETCALL, CALL_TABLES };

/* Fixed before loading, so that the verifier drops the code that a recording does not need. */
struct settings {
    __u64 ring_size;
    __u64 storm_interval; /* an event that keeps coming faster than this on a CPU is a storm */
    __u32 pid_namespace;  /* its inode number; 0 for the first namespace */
    __u32 own_pid;
    __u8 scope; /* enum scope */
    __u8 follows_threads, follows_children, marks_pids;
    __u8 user_probes;
    __u8 thins_hits; /* some collector is not `paced` */
    __u8 idle, kernel_frames, user_frames, some_cpus;
    __u8 cpus[MOST_CPUS / 8];
    struct collector_settings collectors[MOST_COLLECTORS];

    /* Collectors count from 1 here, and 0 means that there is none. */
    __u32 wait_collector, lock_collector, io_collector, alloc_collector;
    __u8 transfers[CALL_TABLES][MOST_SYSTEM_CALLS]; /* enum transfer */
    __u64 largest_block;                            /* that the kernel would back */
    __u64 page_size;
    __u64 unthinned_allocations; /* on each CPU, before the interval applies */
    __u8 leaks;                  /* blocks are followed until they are freed */
    __u8 heap;                   /* and into the children of a fork */
};

enum { SMALLEST_PAGE = 4096, MOST_SIGNATURES = 256, MOST_ENTRY_PROBES = 16 };

enum alloc_flags {
    ALLOC_AWAITED = 1,    /* its return is probed */
    ALLOC_BY_EXITS = 2,   /* at the instructions that return; see capture/probe/exits.h */
    ALLOC_THROWS = 4,     /* C++'s new */
    ALLOC_LOOPS = 8,      /* it may jump back to its first instruction */
    ALLOC_LOOP_ENDS = 16, /* this is no function, but a point after the last such jump */
};

/* Which argument of an allocator's function means what. They count from 1, and 0 is none. */
struct alloc_signature {
    __u8 size, count, alignment;
    __u8 old;    /* a block that it frees */
    __u8 result; /* where it puts the new block, if it returns an error number */
    __u8 flags;  /* enum alloc_flags */
};

enum { IDLE_FUTEX_BITS = 12 };

/*
 * What a futex is known by once it has turned out to be no lock. 0 if its value, or the word before
 * it, could be a lock's: the memory may have been put to another use.
 */
static inline __u64 idle_futex_key(__u32 pid, const struct futex_waits_message *wait)
{
    const __u32 *word = &wait->words[WORDS_BEFORE_FUTEX];
    if (word[0] - 1 < 3 || word[0] >> 30 || word[-1] >> 31)
        return 0;
    return (wait->address ^ (__u64)pid << 41 ^ (__u64)wait->operation << 55) *
           0x9e3779b97f4a7c15ULL;
}

/* What wick changes while the programs run. */
struct controls {
    __u64 recording; /* since when, or 0; so all events start and stop together */
    __u64 idle_futexes[1 << IDLE_FUTEX_BITS]; /* their keys; waits on them are not sent */
    __u64 alloc_interval;
    struct alloc_signature signatures[MOST_SIGNATURES]; /* the first is not used */
    /* An index in those, by probe event and by where in its page a function starts. */
    __u8 signature_at[MOST_ENTRY_PROBES][SMALLEST_PAGE];
};

/* What the programs have counted of one event, on one CPU. */
struct event_counts {
    __u64 offered; /* all weight, sampled or not */
    __u64 lost, lost_weight;
    __u64 hits, thinned;
    __u64 traps; /* every hit of the event's probes, for their cost */
    /* Thinning adds weight up in `carried`, and samples when that passes a random threshold. */
    __u64 carried, threshold;
    __u64 recent_offers, recent_weights; /* running means, times RECENT */
    __u64 busy_until;
};

/* What else the programs keep for each CPU. */
struct cpu_state {
    __u64 cpu_time;        /* that the followed tasks have used on it */
    __u64 interrupt_depth; /* of the handlers that are running */
    struct timer_state {
        __u64 hrtimer, period;
        __u32 collector, handled; /* its program has run for the present tick */
    } timers[MOST_TIMERS];
};

/* What was lost or not seen, apart from samples. */
struct losses {
    __u64 tasks;     /* new ones that could not be followed, for lack of kernel memory */
    __u64 arguments; /* command lines for which the ring had no room */
    __u64 submitted_requests, collected_requests; /* by io_submit, and by io_getevents */
    __u64 uses_io_uring;
    __u64 oversized_requests; /* of the allocator, for more than `largest_block` */
};

enum following { FOLLOW_NOT, FOLLOW_NOW, FOLLOW_AFTER_EXEC };

/* A thread's last call of the allocator that was not made by the allocator itself. */
struct allocator_call {
    __u64 pc, sp, caller, size, alignment, result_at;
    __u64 reached; /* the function that it has jumped to, or its own */
    __u64 moved;   /* the sampled block that it frees, unless it fails */
    __u64 loop_sp; /* while a function may still jump back to its start; else 0 */
    __u8 flags;    /* enum alloc_flags */
    __u8 sampled, running;
};

/* A thread's system call that does I/O. */
struct io_call {
    __u64 started, ended; /* the first is 0 between calls; the second, until it is to be sent */
    __u64 files[2];       /* each a struct file */
    __u64 descriptors, descriptor_count; /* the kernel's array of those */
    __u64 part_bytes;
    __u32 sender_room; /* for the address that a receiving call gives */
    __u8 kind, table;  /* enum transfer; and which numbering */
    struct transfer_message transfer;
};

/* Kept with a task until the kernel frees it, so neither teardown nor pid reuse misleads. */
struct task_state {
    __u32 following; /* enum following */
    __u32 pid, tid;  /* for the last moments, when the task has none */
    __u64 charged;   /* how much of its run time is in some `cpu_time` */

    __u64 left_at, arrived_at; /* its last switch that was seen; the other is 0 */
    __u64 run_time;            /* by the scheduler's account, at that switch */
    __u64 woken_at;
    char waker[COMM_SIZE];
    __u32 missed; /* wick has not been told of a switch */

    struct futex_state {
        struct futex_waits_message wait; /* its last; the address is 0 once it has had that lock */
        __u64 began;                     /* 0 unless it is in a wait that was sent */
        __s32 result;
        char waker[COMM_SIZE];
    } futex;

    struct io_call call;
    __u8 has_called;

    struct allocator_call alloc;
    __u64 resident_program, resident_bytes; /* as in its last MESSAGE_RESIDENT */
};

enum packet_form {
    PACKET_NOTE,        /* just the packet */
    PACKET_SAMPLE,      /* struct sample_packet */
    PACKET_ARGUMENTS,   /* no message; a new program's command line follows the packet */
    PACKET_RUNTIME,     /* no message; what a language runtime is to learn follows the packet */
    PACKET_SNAPSHOT,    /* struct snapshot_packet */
    PACKET_DESCRIPTION, /* what follows the packet is for the `describe` of the message's collector
                         */
};

/* How every record in the ring starts. */
struct packet {
    __u64 time;
    __u32 size; /* of all that matters; the ring may hold more */
    __u32 pid, tid;
    __u16 cpu;
    __u8 form; /* enum packet_form */
    struct message message;
};

enum sample_flags {
    SAMPLE_USER = 1,     /* it has registers */
    SAMPLE_CUT = 2,      /* the stack goes on past the copy */
    SAMPLE_FOREIGN = 4,  /* 32-bit code, or a task that wick's pid namespace does not hold */
    SAMPLE_UNCOPIED = 8, /* of a task that was not running: `stack_size` bytes are to be fetched */
    SAMPLE_IN_HANDLER = 16, /* its kernel chain starts in the handler of the timer's interrupt */
    SAMPLE_CROWDED = 32,    /* it was cut sooner than usual, because the ring was nearly full */
    SAMPLE_SNAPSHOT = 64,   /* the last snapshot from this CPU is this sample's, and is whole */
    SAMPLE_TIMED = 128,     /* its message is a hit with a duration, from the request's time on */
    SAMPLE_URGENT = 256,    /* it has code that wick has yet to read from the process */
};

/* A part of a snapshot of a language runtime, whose bytes follow. */
struct snapshot_packet {
    struct packet head;
    __u64 position; /* of those bytes in the whole */
};

/*
 * Where a copy of a stack jumps, in order. Each is a distance, which is a multiple of COPY_STEP,
 * plus the number of the copy's first piece of that size to lie beyond it. 0 is no gap.
 */
struct copy_gaps {
    __u64 items[MOST_GAPS];
};

/* As struct large_frames in ingest/record.h. */
struct frame_insides {
    struct frame_inside {
        __u64 start, end, return_slot, return_address;
    } items[MOST_LARGE_FRAMES];
    __u64 runs_fibres, signal_stack, signal_stack_size;
};

/* The kernel chain follows it; then come the user chain and the stack, at their offsets. */
struct sample_packet {
    struct packet head;
    char name[COMM_SIZE];
    __u64 cgroup, stack_address;
    __u32 flags; /* enum sample_flags */
    __u32 kernel_depth, chain_offset, chain_depth, stack_offset, stack_size;
    /* What a user probe has put in the place of a return address, and that address; or 0. */
    __u64 trampoline, hidden_return;
    struct copy_gaps gaps;
    __u64 registers[SAVED_WORDS];
};

/* Keys of the tasks to adopt. */
#define WANTED_THREAD (1ULL << 32)

/* No request of 2^this bytes or more is counted: none is ever granted. */
enum { ALLOC_SIZE_BITS = 39 };

struct block_key {
    __u64 pid, address;
};
