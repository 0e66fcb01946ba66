/* What a back end or an importer saw, before it is put in order and unwound. */
#pragma once

#include "runtime/snapshot.h"
#include "unwind/stack_gap.h"

enum record_type {
    RECORD_SAMPLE,
    RECORD_MAP,       /* executable memory; pid RECORD_KERNEL_PID for the kernel and its modules */
    RECORD_NAME,      /* a task was named, or called exec */
    RECORD_FORK,      /* a new thread (same pid as its parent) or process */
    RECORD_EXIT,      /* samples of the task's teardown may still follow */
    RECORD_ARGUMENTS, /* the command line of the process's current program */
    RECORD_KERNEL_SYMBOL,
    RECORD_CGROUP,  /* a cgroup was made; it may be gone again before a sample of it is handled */
    RECORD_RUNTIME, /* for the `learn` of the process's language runtime */
    RECORD_NOTE,    /* only an attachment, with its time and task */
};

#define RECORD_KERNEL_PID UINT32_MAX

/* User registers, indexed by DWARF number: x86-64 0 to 15; aarch64 x0 to x30, and sp as 31. */
struct user_registers {
    uint64_t values[32];
    uint32_t valid; /* one bit for each of `values` */
    uint64_t pc;
};

/* The insides of a thread's largest frames, innermost first, which need not be copied. */
struct large_frames {
    struct large_frame {
        uint64_t start, end; /* whole pages; both 0 if there is no such frame */
        /* The frame is there as long as this word has this value. Both 0 if that is not known. */
        uint64_t return_slot, return_address;
    } items[3];
    /* Not 0: the thread's own stack was copied in case of a large frame, but it runs on another. */
    uint64_t runs_fibres;
    /* A signal stack with SS_AUTODISARM, which the kernel forgets while a handler runs on it. */
    uint64_t signal_stack, signal_stack_size;
};

struct sample_record {
    uint32_t event; /* index in the profile */
    uint64_t weight;
    /* The task's name at that moment, or NULL to go by RECORD_NAME. */
    const char *name;

    /* Call chains, leaf first, without context markers. The leaf is an instruction's address. */
    const uint64_t *kernel_chain;
    size_t kernel_depth;
    /* With `stack`, the frame-pointer chain, for what lies past the copy. Without, the whole stack.
     */
    const uint64_t *user_chain;
    size_t user_depth;

    /* NULL for a task that has no user stack, and when only `user_chain` is known. */
    const struct user_registers *registers;
    /* A copy of user memory from `stack_address` up. It may start below sp, in the red zone. */
    const uint8_t *stack;
    size_t stack_size;
    uint64_t stack_address;
    const struct stack_gap *gaps; /* where the copy jumps, in order */
    size_t gap_count;
    bool stack_cut;      /* the copy ended at a limit, not at the top of the stack */
    bool cut_by_backlog; /* and that limit was lowered, because the ring was nearly full */
    struct runtime_snapshot snapshot;
};

struct map_record {
    uint64_t start, length, offset;
    const char *path;
    uint64_t device, inode; /* as in struct stat; 0 if unknown */
    const uint8_t *build_id;
    size_t build_id_size;
};

struct record {
    enum record_type type;
    uint64_t time;
    uint32_t pid, tid; /* in wick's pid namespace, or the importer's own numbering */
    uint16_t cpu;      /* or CPU_UNKNOWN */
    union {
        struct sample_record sample;
        struct map_record map;
        struct {
            const char *text;
            bool exec;
        } name;
        struct {
            uint32_t parent_pid, parent_tid;
            bool existing; /* it ran before recording began, and inherits no mappings */
        } fork;
        struct {
            const char *text; /* words that each end in a NUL; the last may be cut */
            size_t size;
        } arguments;
        struct {
            uint64_t address, size;
            const char *name;
        } kernel_symbol;
        struct {
            uint64_t id;
            const char *path;
        } new_cgroup;
        struct {
            const void *bytes;
            size_t size;
        } runtime;
    };
    uint64_t cgroup; /* the id of the task's cgroup of version 2; 0 if unknown */
    /* The caller's own bytes, which stay with a sample or a note; see ingest_next. */
    const void *attachment;
    size_t attachment_size;
};
