/*
 * Follows one thread's stack from its registers to its root, deciding frame by frame: unwind rows
 * where there are some, else the frame pointer where it can be trusted. It stops rather than guess.
 */
#pragma once

#include "base/vector.h"
#include "unwind/table.h"

/* What lies at an address of a process. */
struct code {
    enum code_kind {
        CODE_UNMAPPED,
        CODE_FILE,
        CODE_UNREADABLE, /* a file that is not at hand */
        CODE_GENERATED,  /* made by a JIT compiler, and so without rows */
    } kind;
    /* These are for CODE_FILE. */
    struct unwind_table *table;
    uint64_t bias;                /* the process's address, less the ELF address */
    const struct unwind_row *row; /* as unwind_table_row gives it */
};

struct unwind_request {
    const struct architecture *architecture;
    struct register_set registers; /* with REGISTER_PC and the stack pointer */
    struct stack_copy stack;
    /* The kernel's walk of the frame pointers, from the same registers: pc, then return addresses.
     */
    const uint64_t *chain;
    size_t chain_depth;
    size_t max_depth;

    /* The answer lasts until the next call. */
    const struct code *(*find_code)(void *context, uint64_t address);
    void *context;
    /* The process has a JIT compiler, whose helpers keep frame pointers and have no rows. */
    bool generates_code;
};

/* Why the walk ended, at the last frame that it gave. */
enum unwind_end {
    UNWIND_ROOT,
    UNWIND_PAST_COPY,   /* the caller's frame lies above the copy */
    UNWIND_OTHER_STACK, /* the caller's frame lies on another stack */
    UNWIND_NO_ROWS,     /* code in a file has no rows, and no frame pointer to trust */
    UNWIND_BAD_ROWS,    /* its rows lead nowhere */
    UNWIND_NO_FILE,     /* its file is not at hand */
    UNWIND_GENERATED,   /* generated code does not keep the frame pointer */
    UNWIND_UNMAPPED,    /* the thread's own pc lies in no known mapping */
    UNWIND_TOO_DEEP,
    UNWIND_END_COUNT,
};

struct unwind_result {
    /* Leaf first, and at least one. Each lies inside an instruction: for a caller, the call. */
    u64_vector frames;
    enum unwind_end end;
    /* If the walk found the root of the thread's own stack in the copy: the root's sp. Else 0. */
    uint64_t top;
};

/* RESULT starts zeroed, and may be used again. False when memory runs out. */
must_check bool unwind(const struct unwind_request *request, struct unwind_result *result);
