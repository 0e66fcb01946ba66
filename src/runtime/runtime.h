/*
 * Language runtimes, read from outside. Each is a folder here and a row of the table in registry.c.
 * It recognises its file, learns that file's layout once, and keeps state for each process. For a
 * sample it gives the program's own functions, which then stand among the native frames.
 *
 * Only running processes are read, by the profile's thread. Nothing in them is to be trusted.
 */
#pragma once

#include "base/buffer.h"
#include "model/profile.h"
#include "runtime/memory.h"
#include "runtime/snapshot.h"
#include "unwind/unwinder.h"
#include "unwind/walk.h"

/* A program or library that holds a runtime. A runtime's own struct starts with this one. */
struct runtime_file {
    const struct runtime_type *type;
    char version[48]; /* "CPython 3.11.2" */
    bool supported;   /* else it is only named, and its processes keep their native stacks */
};

/* A process that runs one, until its exec or exit. A runtime's own struct starts with this one. */
struct runtime_process {
    const struct runtime_file *file; /* outlives it */
    uint32_t pid;                    /* by wick's numbering */
    uint64_t bias;           /* the file's addresses in the process, less its ELF addresses */
    struct profile *profile; /* its `epoch` changes when ids are renumbered */
    uint64_t clock_offset;   /* clock_now(), less the samples' clock */
};

struct runtime_sample {
    uint64_t time;
    const struct unwind_result *native;
    struct runtime_snapshot snapshot; /* may be empty */
    uint32_t tid;
    const struct unwind_request *request; /* NULL if the stack could not be unwound at all */
};

/* The runtime's frames of one sample, outermost first. */
struct script_stack {
    VECTOR(struct script_frame {
        uint32_t native_callers; /* how many native frames come before it; never falls */
        uint32_t location;       /* its frames have the flag FRAME_SCRIPT, unless: */
        bool is_native;          /* it names the next native frame, and stands in its place */
    }) frames;
    bool in_runtime; /* the thread was running the program's code, whether or not that is named */
    bool has_gap;    /* and some of its frames could not be read */
};

struct runtime_type {
    /* Leaves *RESULT NULL unless OBJECT holds this runtime. Asked of every file, so be quick. */
    struct error *(*recognize)(struct object *object, struct unwind_table *table,
                               struct runtime_file **result);
    void (*destroy_file)(struct runtime_file *file);

    size_t process_size; /* of its struct, which starts out zeroed but for the common part */
    void (*deinit_process)(struct runtime_process *process);

    /* Adds to STACK, which starts empty. If the file is not supported, only sets `in_runtime`. */
    struct error *(*find_frames)(struct runtime_process *process,
                                 const struct runtime_sample *sample, struct script_stack *stack);
    /* Whether a native frame only carries calls between the program's functions. */
    bool (*is_dispatch)(const char *module, const char *name, const struct frame *frame);

    /* If all its code keeps the frame pointer: the step for what has no rows in its own file. */
    const struct unwind_step *own_code_step;
    bool maps_itself_again;  /* it maps parts of its file a second time, and is still the same */
    bool forks_only_to_exec; /* so a child is not described until a sample needs that */

    /* The rest may be NULL, and are used only if the file is supported. */

    /* Why some stacks have gaps, and what helps. */
    const char *gap_remedy;

    /* Unwinds a frame of the process's generated code, as in unwind/walk.h. */
    enum step_outcome (*step)(struct runtime_process *process, uint64_t time, struct walk *walk);

    /*
     * For one that reads names from the process after each sample: how some threads are named that
     * do little and last until the exit, ending with NULL; "" for those that keep the process's
     * name. Its samples are then handled promptly, and in a command, the first such thread keeps
     * the memory there until the last of them has been.
     */
    const char *const *idle_threads;

    /* For what moves too soon to be read later: an eBPF map by pid, and a process's value in it. */
    const char *map_name;
    void (*describe)(const struct runtime_process *common, uint64_t time, struct buffer *value);
    /* Takes what its eBPF code sent ahead of the samples, such as a function's name. */
    struct error *(*learn)(struct runtime_process *process, uint64_t time, const void *bytes,
                           size_t size);
    /* Where eBPF can't: appends a snapshot of the thread whose stack pointer is SP, or nothing. */
    struct error *(*poll)(struct runtime_process *process, struct memory *memory, uint64_t time,
                          uint64_t sp, struct buffer *snapshot);
    /* Or reads what a sample will need, as soon as that arrives. Its `native` is NULL. */
    struct error *(*read_ahead)(struct runtime_process *process,
                                const struct runtime_sample *sample);
};

/* *RESULT is NULL if OBJECT holds no runtime. OBJECT and TABLE must outlive it. */
must_check struct error *runtime_recognize(struct object *object, struct unwind_table *table,
                                           struct runtime_file **result);
/* NULL when memory runs out. */
struct runtime_process *runtime_process_create(struct runtime_process common);
/* Both accept NULL. */
void runtime_file_destroy(struct runtime_file *file);
void runtime_process_destroy(struct runtime_process *process);

/* Whether any runtime calls this frame its dispatch. MODULE is the last part of a path. */
bool runtime_is_dispatch(const char *module, const char *name, const struct frame *frame);
/* Sets the flag of each stack that has a runtime's functions. False if there is none. */
bool runtime_mark_script_stacks(const struct profile *profile, bool *by_stack);
