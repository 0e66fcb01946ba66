/*
 * A walk stands in one frame of a stack, with that frame's registers, and a step moves it to the
 * caller. Here are the parts that all steps are made of. A range of code can bring a step of its
 * own: see `step` in struct code.
 */
#pragma once

#include "unwind/request.h"

/* Where in the program a frame stands. */
struct program_point {
    uint64_t pc;
    struct code code;
    bool interrupted; /* the pc is that of an instruction yet to run, not a return address */
};

struct walk {
    const struct unwind_request *request;
    const struct architecture *architecture;
    struct stack_copy stack;
    struct program_point point;
    struct register_set registers;
    size_t descents; /* steps so far that went down the address space, or to another stack */
    /* Past the copy, the index in the request's chain of the next return address; else 0. */
    size_t chain_position;
    bool derived; /* a step sets this if it went by rows that were derived from instructions */
    bool is_unconfirmed; /* and this, if the caller's call is not seen to lead to the callee */
    uint64_t top;        /* and this, if it ends at a root; as in struct unwind_result */
    enum unwind_end end;
};

enum step_outcome {
    STEP_MOVED,
    STEP_ENDED,    /* the walk's `end` says why */
    STEP_DECLINED, /* the walk is where it was, and goes on as if the code had no step */
};

/* Embed it in a larger struct to give it state. */
struct unwind_step {
    enum step_outcome (*run)(const struct unwind_step *step, struct walk *walk);
    /*
     * Its outcome follows from the request's `code_version`, the pc, the stack and frame pointers,
     * and what it gets by stack_read and register_wanted. Only then may its frame be reused.
     */
    bool is_constant;
};

/* A frame that the walk has not yet entered. */
struct caller {
    struct program_point point;
    struct register_set changed; /* the registers that may differ from the callee's */
    uint64_t lost;               /* and those that are no longer known, a bit each */
};

static inline bool walk_fail(struct walk *walk, enum unwind_end end)
{
    walk->end = end;
    return false;
}

/* Whether the frame's code, which has no row, is of a runtime that always sets the frame pointer.
 */
static inline bool walk_keeps_frame_pointer(const struct walk *walk)
{
    const struct code *code = &walk->point.code;
    return walk->request->jit == JIT_KEEPS_FP &&
           (code->kind == CODE_GENERATED ||
            (code->kind == CODE_FILE && unwind_table_is_runtime(code->table)));
}

/* Whether ADDRESS lies above the copy, and near enough to be on the same stack. */
bool walk_is_past_copy(const struct walk *walk, uint64_t address);

/* Makes POINT stand at ADDRESS, less any authentication code. False if no code is there. */
bool walk_locate(const struct walk *walk, uint64_t address, bool interrupted,
                 struct program_point *point);
/* Whether something could return to POINT. *TARGET becomes what it called, or 0 if unknown. */
bool walk_is_return_site(const struct program_point *point, uint64_t *target);

/* Finds the caller that ROW leads to, without moving. On failure, `end` says why. */
bool walk_apply_row(struct walk *walk, const struct unwind_row *row, struct caller *caller);
void walk_enter(struct walk *walk, const struct caller *caller);
/* Both of these. */
bool walk_by_row(struct walk *walk, const struct unwind_row *row);

/* For a step that has set the caller's registers itself. */
static inline bool walk_move_to(struct walk *walk, const struct program_point *point)
{
    walk->point = *point;
    if (!walk->architecture->has_link_register) /* expressions know the pc by this number */
        register_assign(&walk->registers, walk->architecture->return_register, point->pc);
    return true;
}
