#include "unwind/frame_pointer.h"

enum {
    PROLOGUE_LENGTH = 64,     /* how far into a function its frame pointer may be set */
    MAX_SEARCHED_WORDS = 256, /* of a frame, for the return address of a function that has none */
    MAX_JIT_FRAME_BYTES = 16 << 10,
};

struct frame_record {
    uint64_t address, caller_fp, return_address;
};

bool step_along_chain(struct walk *walk)
{
    const struct unwind_request *request = walk->request;
    const struct code *code = &walk->point.code;
    const struct unwind_row *row = code->row;
    bool keeps_record = row ? row->flags & ROW_FRAME_RECORD : walk_keeps_frame_pointer(walk);
    struct program_point caller;
    uint64_t target;
    return keeps_record && walk->chain_position < request->chain_depth &&
           walk_locate(walk, request->chain[walk->chain_position++],
                       row && row->flags & ROW_INTERRUPTS, &caller) &&
           (row || walk_is_return_site(&caller, &target)) && walk_move_to(walk, &caller);
}

bool step_onto_chain(struct walk *walk)
{
    const struct unwind_request *request = walk->request;
    unsigned frame_pointer = walk->architecture->frame_pointer;
    uint64_t record = request->registers.values[frame_pointer], address;
    size_t position = 1;
    struct stack_copy stack = walk->stack; /* so that the walk's `missed` stays */
    if (!register_known(&request->registers, frame_pointer))
        return false;
    for (uint64_t next; position < request->chain_depth && stack_read(&stack, record, 8, &next) &&
                        stack_read(&stack, record + 8, 8, &address);
         position++) {
        if ((address ^ request->chain[position]) & walk->architecture->address_mask)
            return false;
        record = next;
    }
    if (!register_equals(&walk->registers, frame_pointer, record))
        return false;
    walk->chain_position = position;
    return step_along_chain(walk);
}

/* *TARGET becomes what was called, or 0 if unknown. */
static bool is_return_address(const struct walk *walk, uint64_t word, uint64_t *target)
{
    struct program_point point;
    return walk_locate(walk, word, false, &point) && walk_is_return_site(&point, target);
}

static bool holds_return_address(struct walk *walk, uint64_t address)
{
    uint64_t word, target;
    return stack_read(&walk->stack, address, 8, &word) && is_return_address(walk, word, &target);
}

/* Whether WORD is the return address of a call to the code between PROLOGUE and the walk's pc. */
static bool returns_from_after(const struct walk *walk, uint64_t word, uint64_t prologue)
{
    uint64_t target;
    return is_return_address(walk, word, &target) && target > prologue && target <= walk->point.pc;
}

/* A direct call to another module goes to a linker's stub in the caller's own. */
static const struct code *direct_callee(const struct walk *walk, uint64_t called)
{
    const struct unwind_request *request = walk->request;
    const struct code *callee = called ? request->find_code(request->context, called) : NULL;
    return callee && callee->table == walk->point.code.table ? callee : NULL;
}

/*
 * The code must have a prologue, the record must be of a call to that prologue, and no function
 * that starts after the prologue may have been called since.
 */
static bool file_code_owns(struct walk *walk, const struct frame_record *record, uint64_t called)
{
    const struct program_point *point = &walk->point;
    const struct architecture *architecture = walk->architecture;
    const struct code *callee = direct_callee(walk, called);
    if (walk_keeps_frame_pointer(walk))
        return !callee || !callee->row;
    uint64_t bias = point->code.bias;
    uint64_t prologue = unwind_table_prologue(point->code.table, point->pc - bias) + bias;
    if (prologue == bias || (callee && prologue - called > PROLOGUE_LENGTH))
        return false;
    if (architecture->has_link_register && point->interrupted &&
        returns_from_after(walk, walk->registers.values[architecture->return_register], prologue))
        return false;
    uint64_t address = walk->registers.values[architecture->stack_pointer], word;
    for (size_t i = 0; i < MAX_SEARCHED_WORDS && address < record->address; i++, address += 8)
        if (stack_read(&walk->stack, address, 8, &word) && returns_from_after(walk, word, prologue))
            return false;
    return true;
}

/* Whether a frame that saved the frame pointer, and left it at RECORD, may start at ADDRESS. */
static bool holds_saved_copy(struct walk *walk, uint64_t address, const struct frame_record *record)
{
    uint64_t word;
    return stack_read(&walk->stack, address, 8, &word) && word == record->address &&
           holds_return_address(walk, address + 8);
}

/*
 * If the record is an ancestor's, the frame's own return address lies below it. So it is the
 * frame's own if nothing there could be one. A word that some earlier call left behind looks the
 * same, and cuts the stack, unless the runtime is known to keep the frame pointer. Even then, a
 * function that was interrupted may not have made its frame yet, or may have left it.
 */
static bool generated_code_owns(struct walk *walk, const struct frame_record *record)
{
    enum jit_frames jit = walk->request->jit;
    uint64_t sp = walk->registers.values[walk->architecture->stack_pointer];
    unsigned link = walk->architecture->return_register;
    if (jit == JIT_KEEPS_FP && !walk->point.interrupted)
        return true;
    if (walk->point.interrupted && walk->architecture->has_link_register &&
        register_known(&walk->registers, link) &&
        !register_equals(&walk->registers, link, record->return_address))
        return false;
    if (record->address - sp > MAX_JIT_FRAME_BYTES)
        return false;
    bool has_saved = jit == JIT_SAVES_FP && !walk->point.interrupted;
    for (uint64_t address = sp; address < record->address; address += 8)
        if (has_saved ? holds_saved_copy(walk, address, record)
                      : holds_return_address(walk, address))
            return false;
    return true;
}

bool step_by_frame_pointer(struct walk *walk, enum unwind_end failure)
{
    const struct architecture *architecture = walk->architecture;
    struct register_set *registers = &walk->registers;
    struct frame_record record = {registers->values[architecture->frame_pointer]};
    if (!register_known(registers, architecture->frame_pointer) || record.address % 8 ||
        record.address < registers->values[architecture->stack_pointer])
        return walk_fail(walk, failure);
    if (!stack_read(&walk->stack, record.address, 8, &record.caller_fp) ||
        !stack_read(&walk->stack, record.address + 8, 8, &record.return_address)) {
        bool past = walk_keeps_frame_pointer(walk) && walk_is_past_copy(walk, record.address);
        return walk_fail(walk, past ? UNWIND_PAST_COPY : failure);
    }
    uint64_t called;
    struct program_point caller;
    if (!walk_locate(walk, record.return_address, false, &caller) ||
        !walk_is_return_site(&caller, &called) ||
        !(walk->point.code.kind == CODE_FILE ? file_code_owns(walk, &record, called)
                                             : generated_code_owns(walk, &record)))
        return walk_fail(walk, failure);
    /* No other register survives: nothing says where this frame saved them. */
    registers->valid = 0;
    register_assign(registers, architecture->frame_pointer, record.caller_fp);
    register_assign(registers, architecture->stack_pointer, record.address + 16);
    if (architecture->has_link_register) /* the value stays, as a lower bound */
        register_forget(registers, architecture->stack_pointer);
    return walk_move_to(walk, &caller);
}
