#include "unwind/luajit.h"

enum {
    ALIGNMENT = 16,
    SAVED_FOR_TRACE = 16,   /* two registers, below the interpreter's frame */
    INTERPRETER_FRAME = 80, /* at least, with its return address */
    MOST_SPILLED = 1024,
};

/* One row covers all of the interpreter. So it alone has a whole frame where a call arrives. */
static bool is_interpreter(const struct walk *walk, const struct program_point *point)
{
    const struct unwind_row *row = point->code.row;
    return row && row->cfa.kind == RULE_IS_REGISTER &&
           row->cfa.number == walk->architecture->stack_pointer &&
           row->cfa.value >= INTERPRETER_FRAME;
}

/* SLOT holds the return address of a call to TARGET. */
static enum step_outcome enter_interpreter(struct walk *walk, uint64_t slot, uint64_t target)
{
    unsigned stack_pointer = walk->architecture->stack_pointer;
    struct program_point interpreter;
    if (!target || !walk_locate(walk, target + 1, false, &interpreter) ||
        !is_interpreter(walk, &interpreter))
        return STEP_DECLINED;
    uint64_t sp = slot + 8 - (uint64_t)interpreter.code.row->cfa.value;
    if (sp <= walk->registers.values[stack_pointer] || sp > slot)
        return STEP_DECLINED;
    walk->registers.valid = 0;
    register_assign(&walk->registers, stack_pointer, sp);
    walk->derived = walk->is_unconfirmed = true;
    walk_move_to(walk, &interpreter);
    return STEP_MOVED;
}

/*
 * The search ends at the first return address. If that is of another call, it may be the frame's
 * own all the same, by a tail call, and going on would leave out callers. One that an earlier call
 * left among the trace's spilled values leads nowhere: the two saved registers broke its chain.
 */
enum step_outcome step_out_of_trace(struct walk *walk)
{
    const struct architecture *architecture = walk->architecture;
    if (architecture->has_link_register)
        return STEP_DECLINED;
    uint64_t sp = walk->registers.values[architecture->stack_pointer];
    uint64_t first = (sp & -(uint64_t)ALIGNMENT) + SAVED_FOR_TRACE + INTERPRETER_FRAME - 8;
    for (uint64_t slot = first; slot - first <= MOST_SPILLED; slot += ALIGNMENT) {
        uint64_t word, target;
        struct program_point caller;
        if (!stack_read(&walk->stack, slot, 8, &word))
            break;
        if (walk_locate(walk, word, false, &caller) && caller.code.kind != CODE_GENERATED &&
            walk_is_return_site(&caller, &target))
            return enter_interpreter(walk, slot, target);
    }
    return STEP_DECLINED;
}
