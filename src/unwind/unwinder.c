#include "unwind/unwinder.h"

#include "unwind/derive/file_step.h"
#include "unwind/frame_pointer.h"

/*
 * A JIT's helpers have conventions of their own, so their entries tell nothing. Those that call
 * something have made a frame first.
 */
static bool step_without_row(struct walk *walk)
{
    bool is_helper = walk_keeps_frame_pointer(walk);
    if (is_helper && !walk->point.interrupted && step_by_frame_pointer(walk, UNWIND_NO_ROWS))
        return true;
    enum step_outcome outcome =
        is_helper && walk->point.interrupted ? STEP_DECLINED : step_by_derived_row(walk);
    if (outcome == STEP_DECLINED)
        outcome = step_by_leaf_row(walk);
    if (outcome == STEP_MOVED || (outcome == STEP_ENDED && walk->end != UNWIND_BAD_ROWS))
        return outcome == STEP_MOVED;
    if (!step_by_frame_pointer(walk, outcome == STEP_ENDED ? UNWIND_BAD_ROWS : UNWIND_NO_ROWS))
        return false;
    walk->derived = false;
    return true;
}

/* Assembly's tables may not know of a routine inside a function, or of a push. */
static bool step_despite_row(struct walk *walk)
{
    if (walk->end != UNWIND_BAD_ROWS ||
        walk->point.code.row->flags & (ROW_SWITCHES | ROW_TRAMPOLINE))
        return false;
    walk->is_unconfirmed = step_by_leaf_row(walk) == STEP_MOVED;
    walk->derived = walk->is_unconfirmed;
    walk->end = UNWIND_BAD_ROWS;
    return walk->is_unconfirmed;
}

static bool step_within_copy(struct walk *walk)
{
    const struct code *code = &walk->point.code;
    if (code->step) {
        walk->stack.inputs->incomplete |= !code->step->is_constant;
        enum step_outcome outcome = code->step->run(code->step, walk);
        if (outcome != STEP_DECLINED)
            return outcome == STEP_MOVED;
    }
    walk->end = UNWIND_TOO_DEEP;
    if (code->kind == CODE_UNMAPPED)
        return walk_fail(walk, UNWIND_UNMAPPED);
    if (code->kind == CODE_UNREADABLE)
        return walk_fail(walk, UNWIND_NO_FILE);
    if (code->kind == CODE_GENERATED)
        return step_by_frame_pointer(walk, UNWIND_GENERATED);
    if (!code->row)
        return step_without_row(walk);
    /* It has moved the stack pointer, and what lies there now is some earlier call's. */
    if ((code->row->flags & (ROW_SWITCHES | ROW_FRAME_RECORD)) == ROW_SWITCHES &&
        !walk->point.interrupted)
        return walk_fail(walk, UNWIND_OTHER_STACK);
    return walk_by_row(walk, code->row) || step_despite_row(walk);
}

/* The registers that a frame is kept with, a bit each. */
static uint64_t frame_registers(const struct architecture *architecture)
{
    return UINT64_C(1) << architecture->stack_pointer | UINT64_C(1) << architecture->frame_pointer |
           (architecture->has_link_register ? 0 : UINT64_C(1) << architecture->return_register);
}

/* Moves from FRAME to its caller, or says in `end` why not. Notes in FRAME what that rested on. */
static bool step(struct walk *walk, struct unwind_frame *frame)
{
    struct step_inputs *inputs = walk->stack.inputs;
    size_t descents = walk->descents;
    inputs->registers = 0;
    inputs->incomplete = walk->point.interrupted;
    walk->derived = walk->is_unconfirmed = false;
    bool moved = walk->chain_position
                     ? step_along_chain(walk)
                     : step_within_copy(walk) ||
                           ((walk->end == UNWIND_PAST_COPY || walk->end == UNWIND_OTHER_STACK) &&
                            step_onto_chain(walk));
    if (inputs->incomplete || inputs->registers & ~frame_registers(walk->architecture) ||
        walk->descents != descents || walk->chain_position)
        frame->flags |= UNWIND_UNREPEATABLE;
    if (walk->derived && (moved || walk->end == UNWIND_ROOT))
        frame->flags |= UNWIND_DERIVED;
    return moved;
}

/*
 * Nearly all rows are plain, and two registers are enough to follow them. The others are left as
 * they were, for restore_registers. False, with the walk where it was, for any other frame.
 */
static inline bool step_plainly(struct walk *walk, struct unwind_frame *frame)
{
    const struct architecture *architecture = walk->architecture;
    const struct unwind_row *row = walk->point.code.row;
    if (!row || !(row->flags & ROW_PLAIN) || walk->point.code.step ||
        (frame->flags & UNWIND_STATE_FLAGS) != (UNWIND_HAS_SP | UNWIND_HAS_FP | UNWIND_CALLS))
        return false;
    uint64_t fp = frame->fp, pc;
    uint64_t cfa = (row->cfa.number == architecture->stack_pointer ? frame->sp : fp) +
                   (uint64_t)row->cfa.value;
    walk->stack.inputs->incomplete = false;
    if (cfa <= frame->sp ||
        !stack_read(&walk->stack, cfa + (uint64_t)row->return_address_at, 8, &pc) ||
        (row->frame_pointer_at &&
         !stack_read(&walk->stack, cfa + (uint64_t)row->frame_pointer_at, 8, &fp)))
        return false;
    pc &= architecture->address_mask;
    const struct code *code = walk->request->find_code(walk->request->context, pc - 1);
    if (code->kind == CODE_UNMAPPED)
        return false;
    walk->registers.values[architecture->stack_pointer] = cfa;
    walk->registers.values[architecture->frame_pointer] = fp;
    walk->point.pc = pc;
    walk->point.code = *code;
    if (unlikely(walk->stack.inputs->incomplete))
        frame->flags |= UNWIND_UNREPEATABLE;
    return true;
}

/* Takes COUNT plain steps again, from FIRST on, this time with all the registers. */
static void restore_registers(struct walk *walk, const struct unwind_frame *first, size_t count)
{
    const struct architecture *architecture = walk->architecture;
    struct step_inputs *inputs = TAKE(walk->stack.inputs);
    struct program_point point;
    walk->registers.values[architecture->stack_pointer] = first->sp;
    walk->registers.values[architecture->frame_pointer] = first->fp;
    walk_locate(walk, first->pc + 1, false, &point);
    walk_move_to(walk, &point);
    while (count-- && walk->point.code.row)
        walk_by_row(walk, walk->point.code.row);
    walk->stack.inputs = inputs;
}

static inline struct unwind_frame current_frame(const struct walk *walk)
{
    const struct architecture *architecture = walk->architecture;
    const struct register_set *registers = &walk->registers;
    const struct unwind_row *row = walk->point.code.row;
    bool calls = !walk->point.interrupted && !(row && row->flags & ROW_TRAMPOLINE);
    struct unwind_frame frame = {.pc = walk->point.pc - calls,
                                 .sp = registers->values[architecture->stack_pointer],
                                 .flags = (calls ? UNWIND_CALLS : 0) |
                                          (walk->point.interrupted ? UNWIND_INTERRUPTED : 0)};
    /* The kernel's chain holds nothing but return addresses. */
    if (unlikely(walk->chain_position)) {
        frame.flags |= UNWIND_UNREPEATABLE;
        return frame;
    }
    if (register_known(registers, architecture->stack_pointer))
        frame.flags |= UNWIND_HAS_SP;
    if (register_known(registers, architecture->frame_pointer)) {
        frame.flags |= UNWIND_HAS_FP;
        frame.fp = registers->values[architecture->frame_pointer];
    }
    return frame;
}

static bool is_new_thread(const struct walk *walk)
{
    const struct code *code = &walk->point.code;
    return code->kind == CODE_FILE &&
           walk->architecture->is_new_thread(unwind_table_reader(code->table),
                                             walk->point.pc - code->bias, code->row != NULL,
                                             &walk->registers);
}

/* How much of a history there was at some time. */
struct extent {
    size_t frames, words;
};

/*
 * A wrong derived row may find a return address that some earlier call left on the stack. If the
 * walk then leads nowhere, the callers past the first that was not confirmed may all be false.
 */
static void drop_unconfirmed(struct walk *walk, struct unwind_history *history,
                             struct extent confirmed)
{
    if (walk->end != UNWIND_BAD_ROWS)
        return;
    if (confirmed.frames) {
        history->frames.count = confirmed.frames;
        history->inputs.words.count = confirmed.words;
    }
    if (confirmed.frames || walk->derived)
        walk->end = UNWIND_NO_ROWS;
}

/* Adds frames to HISTORY until the walk ends, or comes to *REUSED old ones. */
static bool walk_to_end(struct walk *walk, struct unwind_history *history, size_t *reused)
{
    size_t max_depth = walk->request->max_depth, plain_steps = 0;
    struct extent confirmed = {0};
    for (size_t depth = 1;; depth++) {
        struct unwind_frame current = current_frame(walk);
        size_t known = walk->chain_position ? 0 : unwind_history_match(history, &current);
        if (known && depth - 1 + known < max_depth) {
            *reused = known;
            walk->end = UNWIND_ROOT;
            return true;
        }
        if (!vector_push(&history->frames, current))
            return false;
        struct unwind_frame *frame = vector_last(&history->frames);
        const struct unwind_row *row = walk->point.code.row;
        if (unlikely(depth >= max_depth || (row && row->flags & ROW_ROOT))) {
            walk->end = depth >= max_depth ? UNWIND_TOO_DEEP : UNWIND_ROOT;
            bool has_top = walk->end == UNWIND_ROOT && frame->flags & UNWIND_HAS_SP &&
                           !(row->flags & ROW_BORROWED);
            history->top = has_top ? frame->sp : 0;
            return true;
        }
        size_t words = history->inputs.words.count;
        bool moved = step_plainly(walk, frame);
        if (likely(moved)) {
            plain_steps++;
        } else {
            if (plain_steps)
                restore_registers(walk, frame - plain_steps, plain_steps);
            plain_steps = 0;
            moved = step(walk, frame);
        }
        frame->word_count = (uint32_t)(history->inputs.words.count - words);
        if (!moved) {
            history->top = walk->top;
            drop_unconfirmed(walk, history, confirmed);
            return true;
        }
        if (unlikely(walk->is_unconfirmed) && !confirmed.frames)
            confirmed = (struct extent){history->frames.count, history->inputs.words.count};
    }
}

bool unwind(const struct unwind_request *request, struct unwind_history *history,
            struct unwind_result *result)
{
    struct walk walk = {.request = request,
                        .architecture = request->architecture,
                        .stack = request->stack,
                        .registers = request->registers};
    struct program_point leaf;
    size_t reused = 0;
    bool stored;
    walk.stack.inputs = &history->inputs;
    walk_locate(&walk, request->registers.values[REGISTER_PC], true, &leaf);
    walk_move_to(&walk, &leaf);
    unwind_history_begin(history, request);
    bool new_thread = is_new_thread(&walk);
    if (unlikely(new_thread))
        stored = vector_push(&history->frames, current_frame(&walk));
    else
        stored = walk_to_end(&walk, history, &reused);
    if (!stored)
        return false;
    unwind_history_end(history, reused);
    bool whole = !new_thread && walk.end == UNWIND_ROOT;
    history->code_version = whole ? request->code_version : 0;
    *result = (struct unwind_result){
        .frames = history->frames.items,
        .count = history->frames.count,
        .reused = reused,
        .end = new_thread ? UNWIND_ROOT : walk.end,
        .missed = history->frames.items[0].flags & UNWIND_HAS_SP ? walk.stack.missed : 0,
        .top = whole ? history->top : 0,
    };
    return true;
}
