#include "runtime/v8/steps.h"

#include "runtime/v8/code.h"

enum { LONGEST_PROLOGUE = 128, LONGEST_EPILOGUE = 48 };

/* The deoptimiser makes frames of its own, which return to built-in code that has called nothing.
 */
static bool find_caller(struct walk *walk, uint64_t slot, struct program_point *caller)
{
    uint64_t address, target;
    if (!stack_read(&walk->stack, slot, 8, &address))
        return false;
    if (walk_locate(walk, address, false, caller) && walk_is_return_site(caller, &target))
        return true;
    return walk_locate(walk, address + 1, false, caller) && caller->code.step == &v8_builtin_step;
}

/* The return address is at SLOT. */
static bool step_to(struct walk *walk, uint64_t slot, uint64_t caller_fp)
{
    const struct architecture *architecture = walk->architecture;
    struct program_point caller;
    if (!find_caller(walk, slot, &caller))
        return false;
    walk->registers.valid = 0;
    register_assign(&walk->registers, architecture->frame_pointer, caller_fp);
    register_assign(&walk->registers, architecture->stack_pointer, slot + 8);
    if (architecture->has_link_register) /* the value stays, as a lower bound */
        register_forget(&walk->registers, architecture->stack_pointer);
    return walk_move_to(walk, &caller);
}

static bool step_by_own_record(struct walk *walk)
{
    const struct architecture *architecture = walk->architecture;
    uint64_t fp = walk->registers.values[architecture->frame_pointer], caller_fp;
    if (!register_known(&walk->registers, architecture->frame_pointer) || fp % 8 ||
        fp < walk->registers.values[architecture->stack_pointer])
        return walk_fail(walk, UNWIND_NO_ROWS);
    if (stack_read(&walk->stack, fp, 8, &caller_fp) && step_to(walk, fp + 8, caller_fp))
        return true;
    return walk_fail(walk, walk_is_past_copy(walk, fp + 8) ? UNWIND_PAST_COPY : UNWIND_NO_ROWS);
}

/* Deriving rows instead would mean reading all of node's code, while its samples wait. */
static enum step_outcome step_builtin(const struct unwind_step *step, struct walk *walk)
{
    (void)step;
    if (walk->point.interrupted)
        return STEP_DECLINED;
    return step_by_own_record(walk) ? STEP_MOVED : STEP_ENDED;
}

const struct unwind_step v8_builtin_step = {step_builtin, .is_constant = true};

/* Past the caller's frame pointer, if that has just been pushed. */
static uint64_t possible_return_slot(struct walk *walk)
{
    uint64_t sp = walk->registers.values[walk->architecture->stack_pointer], word;
    bool has_pushed = stack_read(&walk->stack, sp, 8, &word) &&
                      register_equals(&walk->registers, walk->architecture->frame_pointer, word);
    return has_pushed ? sp + 8 : sp;
}

bool v8_may_lack_frame(struct walk *walk)
{
    struct program_point caller;
    return walk->point.interrupted && !walk->architecture->has_link_register &&
           register_known(&walk->registers, walk->architecture->frame_pointer) &&
           find_caller(walk, possible_return_slot(walk), &caller);
}

enum step_outcome v8_step_doubtful_frame(struct v8_heap *heap, struct walk *walk)
{
    static const uint8_t enter[] = {0x55, 0x48, 0x89, 0xe5}, leave[] = {0x48, 0x8b, 0xe5, 0x5d};
    uint8_t first[LONGEST_PROLOGUE], last[LONGEST_EPILOGUE];
    uint64_t pc = walk->point.pc;
    struct v8_code_head head;
    if (v8_read_code_head(heap, pc, 0, &head) != V8_CODE_FOUND || head.kind > V8_OPTIMISED ||
        !memory_read(&heap->memory, head.start, first, sizeof(first)) ||
        !memory_read(&heap->memory, pc - sizeof(last), last, sizeof(last)) ||
        memmem(last, sizeof(last), leave, sizeof(leave)))
        return STEP_DECLINED;
    const uint8_t *push = memmem(first, sizeof(first), enter, sizeof(enter));
    /* Baseline code fills every slot of its frame. */
    bool lacks_frame =
        head.kind == V8_BASELINE || (push && pc - head.start <= (size_t)(push + 1 - first));
    uint64_t fp = walk->registers.values[walk->architecture->frame_pointer];
    bool moved =
        lacks_frame ? step_to(walk, possible_return_slot(walk), fp) : step_by_own_record(walk);
    return moved ? STEP_MOVED : STEP_DECLINED;
}
