/* What the unwinder is given: a stopped thread, and a way to learn what lies at its addresses. */
#pragma once

#include "unwind/table.h"

struct unwind_step;

/* What lies at an address of a process. */
struct code {
    enum code_kind {
        CODE_UNMAPPED,
        CODE_FILE,
        CODE_UNREADABLE, /* a file that is not at hand */
        CODE_GENERATED,  /* made by a JIT compiler */
    } kind;
    /* These are for CODE_FILE. */
    struct unwind_table *table;
    uint64_t bias;                /* the process's address, less the ELF address */
    const struct unwind_row *row; /* as unwind_table_row gives it */
    /* The code's own way to its caller, which is tried first; or NULL. See unwind/walk.h. */
    const struct unwind_step *step;
};

/* What a process's JIT compiler is known to do with the frame pointer. */
enum jit_frames {
    JIT_NONE,     /* the process has no generated code */
    JIT_LUAJIT,   /* it does not keep it, and its traces have no return address */
    JIT_UNKNOWN,  /* it may do anything */
    JIT_SAVES_FP, /* each frame saves it below the return address, but need not set it */
    JIT_KEEPS_FP, /* each frame sets it; so do the runtime's helpers that have no rows */
};

struct unwind_request {
    const struct architecture *architecture;
    struct register_set registers; /* with REGISTER_PC and the stack pointer */
    struct stack_copy stack;
    /* The kernel's walk of the frame pointers, from the same registers: the pc, then callers. */
    const uint64_t *chain;
    size_t chain_depth;
    size_t max_depth;

    /* The answer lasts until the next call. */
    const struct code *(*find_code)(void *context, uint64_t address);
    void *context;
    enum jit_frames jit;
    /* Equal only while `find_code` gives the same answers and `jit` stays. 0: reuse no frames. */
    uint64_t code_version;
};

/* Why the walk ended, at the last frame that it gave. */
enum unwind_end {
    UNWIND_ROOT,
    UNWIND_PAST_COPY,   /* the caller's frame lies above the copy */
    UNWIND_OTHER_STACK, /* the caller's frame lies on another stack */
    UNWIND_NO_ROWS,     /* code in a file has no rows, and no frame pointer to trust */
    UNWIND_BAD_ROWS,    /* its rows lead nowhere */
    UNWIND_NO_FILE,     /* its file is not at hand */
    UNWIND_GENERATED,   /* generated code is not shown to keep the frame pointer */
    UNWIND_UNMAPPED,    /* the thread's own pc lies in no known mapping */
    UNWIND_TOO_DEEP,
    UNWIND_END_COUNT,
};
