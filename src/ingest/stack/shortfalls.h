/* Counts the stacks that were cut, by cause and module, and explains them as problems. */
#pragma once

#include "ingest/tasks.h"
#include "unwind/unwinder.h"

/* Beyond the unwinder's own causes. */
enum {
    CUT_OTHER_MACHINE = UNWIND_END_COUNT,
    CUT_STACK_UNREADABLE,
    CUT_FEW_REGISTERS,
    CUT_BY_BACKLOG,
    CUT_IN_JIT_PROLOGUE, /* of a runtime that keeps the frame pointer */
    CUT_IN_RUNTIME,      /* in generated code that its runtime's own step could not follow */
};

struct shortfall {
    unsigned cause;
    char *culprit; /* a file's path, or for generated code and for a stack, a process's name */
    char *detail;  /* why a file can't be read, or NULL */
    uint64_t count, earlier_count; /* in this interval, and in those before */
};

/* A zeroed one is empty. */
struct shortfalls {
    uint64_t stacks, earlier_stacks; /* all that were unwound */
    VECTOR(struct shortfall) causes;
    size_t problem_count;
};

/* CAUSE is an enum unwind_end, or one of the above. False when memory runs out. */
must_check bool shortfalls_count(struct shortfalls *shortfalls, unsigned cause,
                                 const struct process *process, const struct mapped_file *file);
must_check struct error *shortfalls_report(struct shortfalls *shortfalls, struct profile *profile,
                                           bool live);
/* The counts start again from 0; or take back in all that earlier intervals counted. */
void shortfalls_begin_interval(struct shortfalls *shortfalls);
void shortfalls_join_intervals(struct shortfalls *shortfalls);
void shortfalls_deinit(struct shortfalls *shortfalls);
