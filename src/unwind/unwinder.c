#include "unwind/unwinder.h"

#include "unwind/expression.h"

enum {
    RED_ZONE = 128,
    MAX_DESCENTS = 32,       /* steps that may go down the address space, to another stack */
    STACK_REACH = 64 << 20,  /* an address further than this above the copy is on another stack */
    PROLOGUE_LENGTH = 64,    /* how far into a function its frame pointer may be set */
    MAX_SEARCHED_WORDS = 256 /* of a frame, for the return address of a function that has none */
};

/* Where a frame stands. */
struct place {
    uint64_t pc;
    struct code code;
    bool interrupted; /* the pc is that of an instruction yet to run, not a return address */
};

struct walk {
    const struct unwind_request *request;
    const struct architecture *architecture;
    struct stack_copy stack;
    struct place frame;
    struct register_set registers; /* the frame's */
    size_t descents;
    /* Past the copy, the place in the request's chain of the next return address; else 0. */
    size_t chain_position;
    enum unwind_end end;
};

static bool fail(struct walk *walk, enum unwind_end end)
{
    walk->end = end;
    return false;
}

/* Fails because memory was missing from the copy, or else with OTHERWISE. */
static bool fail_reading(struct walk *walk, enum unwind_end otherwise)
{
    const struct stack_copy *stack = &walk->stack;
    if (!stack->missed)
        return fail(walk, otherwise);
    bool above = stack->missed - stack->address < stack->size + STACK_REACH;
    return fail(walk, above ? UNWIND_PAST_COPY : walk->descents ? UNWIND_OTHER_STACK : otherwise);
}

static inline bool locate_exactly(struct walk *walk, uint64_t address, bool interrupted,
                                  struct place *caller)
{
    const struct unwind_request *request = walk->request;
    caller->pc = address;
    caller->interrupted = interrupted;
    caller->code = *request->find_code(request->context, address - !interrupted);
    /* A trampoline may be the very first thing in its mapping. */
    if (unlikely(caller->code.kind == CODE_UNMAPPED && !interrupted)) {
        const struct code *code = request->find_code(request->context, address);
        if (code->row && code->row->flags & ROW_TRAMPOLINE)
            caller->code = *code;
    }
    return caller->code.kind != CODE_UNMAPPED;
}

/* Makes CALLER stand at ADDRESS, less any authentication code. False if no code is there. */
static inline bool locate(struct walk *walk, uint64_t address, bool interrupted,
                          struct place *caller)
{
    const struct architecture *architecture = walk->architecture;
    if (likely(locate_exactly(walk, address & architecture->address_mask, interrupted, caller)))
        return true;
    for (const uint8_t *bits = architecture->fewer_address_bits; *bits && !interrupted; bits++)
        if (locate_exactly(walk, address & ((UINT64_C(1) << *bits) - 1), false, caller))
            return true;
    return false;
}

/* The caller's other registers must be in place. */
static bool move_to(struct walk *walk, const struct place *caller)
{
    walk->frame = *caller;
    if (!walk->architecture->has_link_register) /* expressions know the pc by this number */
        register_assign(&walk->registers, walk->architecture->return_register, caller->pc);
    return true;
}

/* Whether something could return to CALLER. *TARGET becomes what it called, or 0 if unknown. */
static bool is_return_site(const struct place *caller, uint64_t *target)
{
    const struct code *code = &caller->code;
    *target = 0;
    if (code->kind != CODE_FILE ||
        (code->row && code->row->flags & (ROW_TRAMPOLINE | ROW_BORROWED)))
        return true;
    if (!unwind_table_follows_call(code->table, caller->pc - code->bias, target))
        return false;
    *target += *target ? code->bias : 0;
    return true;
}

/* Steps of the kernel's chain are frame pointer steps, and are checked as those are. */
static bool step_along_chain(struct walk *walk)
{
    const struct unwind_request *request = walk->request;
    struct place caller;
    const struct unwind_row *row = walk->frame.code.row;
    bool keeps_record = row ? row->flags & ROW_FRAME_RECORD
                            : walk->frame.code.kind == CODE_GENERATED ||
                                  (walk->frame.code.kind == CODE_FILE && request->generates_code);
    uint64_t target;
    return keeps_record && walk->chain_position < request->chain_depth &&
           locate(walk, request->chain[walk->chain_position++], row && row->flags & ROW_INTERRUPTS,
                  &caller) &&
           (row || is_return_site(&caller, &target)) && move_to(walk, &caller);
}

/*
 * The frame's record lies outside the copy. If the kernel's walk left the copy for this same
 * record, its chain holds the rest. The reason for the failure stands until that reaches the root.
 */
static bool join_chain(struct walk *walk)
{
    const struct unwind_request *request = walk->request;
    unsigned frame_pointer = walk->architecture->frame_pointer;
    uint64_t record = request->registers.values[frame_pointer], address;
    size_t position = 1;
    if (!register_known(&request->registers, frame_pointer))
        return false;
    for (uint64_t next;
         position < request->chain_depth && stack_read(&walk->stack, record, 8, &next) &&
         stack_read(&walk->stack, record + 8, 8, &address);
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

static bool find_cfa(struct walk *walk, const struct unwind_row *row, uint64_t *cfa)
{
    const struct architecture *architecture = walk->architecture;
    const struct register_set *registers = &walk->registers;
    if (unlikely(row->cfa.kind == RULE_IS_EXPRESSION))
        return expression_evaluate(row, &row->cfa, registers, &walk->stack, NULL, cfa);
    if (row->cfa.kind != RULE_IS_REGISTER)
        return false;
    if (likely(register_known(registers, row->cfa.number))) {
        *cfa = registers->values[row->cfa.number] + (uint64_t)row->cfa.value;
        return true;
    }
    /* A frame pointer step lost the stack pointer, but the row says where in its frame the record
     * is. */
    if (!(row->flags & ROW_FRAME_RECORD) || !register_known(registers, architecture->frame_pointer))
        return false;
    *cfa = registers->values[architecture->frame_pointer] -
           (uint64_t)row_rule(row, architecture->frame_pointer)->value;
    return true;
}

static bool apply_rule(struct walk *walk, const struct unwind_row *row,
                       const struct unwind_rule *rule, uint64_t cfa, uint64_t *value)
{
    const struct register_set *registers = &walk->registers;
    uint64_t address = cfa + (uint64_t)rule->value;
    switch (rule->kind) {
    case RULE_AT_CFA:
        if (likely(stack_read(&walk->stack, address, 8, value)))
            return true;
        /* Rows don't say when an epilogue has popped a register. Its place is then below sp. */
        *value = registers->values[rule->target];
        return walk->frame.interrupted && register_known(registers, rule->target) &&
               registers->values[walk->architecture->stack_pointer] - address - 1 < RED_ZONE;
    case RULE_IS_CFA:
        *value = address;
        return true;
    case RULE_IS_REGISTER:
        if (!register_known(registers, rule->number))
            return false;
        *value = registers->values[rule->number];
        return true;
    case RULE_AT_EXPRESSION:
        return expression_evaluate(row, rule, registers, &walk->stack, &cfa, &address) &&
               stack_read(&walk->stack, address, 8, value);
    case RULE_IS_EXPRESSION:
        return expression_evaluate(row, rule, registers, &walk->stack, &cfa, value);
    default:
        return false;
    }
}

/* Stacks grow down, so each caller lies higher, but for the few steps that go to another stack. */
static bool makes_progress(struct walk *walk, const struct unwind_row *row, uint64_t caller_sp)
{
    const struct register_set *registers = &walk->registers;
    unsigned stack_pointer = walk->architecture->stack_pointer;
    uint64_t sp = registers->values[stack_pointer];
    if (unlikely(row->flags & (ROW_TRAMPOLINE | ROW_SWITCHES)))
        return ++walk->descents <= MAX_DESCENTS;
    return caller_sp > sp || (caller_sp == sp && walk->frame.interrupted) ||
           ++walk->descents <= MAX_DESCENTS;
}

/* Copies only the registers that change, since it runs at least once for each sample. */
static bool step_by_row(struct walk *walk, const struct unwind_row *row)
{
    const struct architecture *architecture = walk->architecture;
    struct register_set *registers = &walk->registers, changed;
    const struct unwind_rule *rules = row->rules;
    uint64_t cfa, target, lost = 0;
    walk->stack.missed = 0;
    if (!find_cfa(walk, row, &cfa))
        return fail_reading(walk, UNWIND_BAD_ROWS);
    changed.valid = 0;
    register_assign(&changed, architecture->stack_pointer, cfa);
    for (const struct unwind_rule *rule = rules; rule < rules + row->rule_count; rule++) {
        uint64_t value;
        if (likely(apply_rule(walk, row, rule, cfa, &value)))
            register_assign(&changed, rule->target, value);
        else
            lost |= UINT64_C(1) << rule->target;
    }
    if (!makes_progress(walk, row, changed.values[architecture->stack_pointer]))
        return fail(walk, UNWIND_BAD_ROWS);
    const struct register_set *returns = &changed;
    if (unlikely(!register_known(returns, row->return_register))) {
        /* Only a function that has called nothing can still have its return address in a register.
         */
        returns = registers;
        if (!walk->frame.interrupted || !architecture->has_link_register ||
            lost >> row->return_register & 1 || !register_known(returns, row->return_register))
            return fail_reading(walk, UNWIND_BAD_ROWS);
    }
    struct place caller;
    if (!locate(walk, returns->values[row->return_register], row->flags & ROW_INTERRUPTS,
                &caller) ||
        (row->flags & (ROW_INFERRED | ROW_SWITCHES) && !is_return_site(&caller, &target)))
        return fail(walk, UNWIND_BAD_ROWS);
    for (uint64_t left = changed.valid; left; left &= left - 1)
        registers->values[__builtin_ctzll(left)] = changed.values[__builtin_ctzll(left)];
    registers->valid = (registers->valid | changed.valid) & ~lost;
    return move_to(walk, &caller);
}

/* Whether the return address at SITE is that of a call to the code between PROLOGUE and PC. */
static bool returns_from_between(struct walk *walk, uint64_t site, uint64_t prologue, uint64_t pc)
{
    struct place caller;
    uint64_t target;
    return locate(walk, site, false, &caller) && is_return_site(&caller, &target) &&
           target > prologue && target <= pc;
}

/*
 * In a function that does not set the frame pointer, it is some ancestor's, and following it would
 * leave out frames. So the code must have a prologue, the record must be of a call to that
 * prologue, and no function that starts after the prologue may have been called since.
 */
static bool owns_record(struct walk *walk, uint64_t record, uint64_t called)
{
    const struct place *frame = &walk->frame;
    const struct architecture *architecture = walk->architecture;
    const struct code *callee =
        called ? walk->request->find_code(walk->request->context, called) : NULL;
    /* A direct call to another module goes to a linker's stub in the caller's own. */
    bool direct = callee && callee->table == frame->code.table;
    if (walk->request->generates_code)
        return !direct || !callee->row;
    uint64_t bias = frame->code.bias;
    uint64_t prologue = unwind_table_prologue(frame->code.table, frame->pc - bias) + bias;
    if (prologue == bias || (direct && prologue - called > PROLOGUE_LENGTH))
        return false;
    if (architecture->has_link_register && frame->interrupted &&
        returns_from_between(walk, walk->registers.values[architecture->return_register], prologue,
                             frame->pc))
        return false;
    uint64_t address = walk->registers.values[architecture->stack_pointer], word;
    for (size_t i = 0; i < MAX_SEARCHED_WORDS && address < record; i++, address += 8)
        if (stack_read(&walk->stack, address, 8, &word) &&
            returns_from_between(walk, word, prologue, frame->pc))
            return false;
    return true;
}

static bool step_by_frame_pointer(struct walk *walk, enum unwind_end failure)
{
    const struct architecture *architecture = walk->architecture;
    struct register_set *registers = &walk->registers;
    uint64_t record = registers->values[architecture->frame_pointer], saved, address, called;
    struct place caller;
    if (!register_known(registers, architecture->frame_pointer) || record % 8 ||
        record < registers->values[architecture->stack_pointer])
        return fail(walk, failure);
    if (!stack_read(&walk->stack, record, 8, &saved) ||
        !stack_read(&walk->stack, record + 8, 8, &address)) {
        bool trusted = walk->frame.code.kind == CODE_GENERATED || walk->request->generates_code;
        return trusted && record - walk->stack.address < walk->stack.size + STACK_REACH
                   ? fail(walk, UNWIND_PAST_COPY)
                   : fail(walk, failure);
    }
    if (!locate(walk, address, false, &caller) || !is_return_site(&caller, &called) ||
        (walk->frame.code.kind == CODE_FILE && !owns_record(walk, record, called)))
        return fail(walk, failure);
    /* No other register survives: nothing says where this frame saved them. */
    registers->valid = 0;
    register_assign(registers, architecture->frame_pointer, saved);
    register_assign(registers, architecture->stack_pointer, record + 16);
    if (architecture->has_link_register) /* the value stays, as a lower bound */
        register_forget(registers, architecture->stack_pointer);
    return move_to(walk, &caller);
}

static bool step_without_row(struct walk *walk)
{
    const struct code *code = &walk->frame.code;
    /* A JIT's helpers are no stubs: those that call something have made a frame first. */
    if (walk->request->generates_code && !walk->frame.interrupted &&
        step_by_frame_pointer(walk, UNWIND_NO_ROWS))
        return true;
    const struct unwind_row *row = unwind_table_stub_row(code->table, walk->frame.pc - code->bias);
    if (row && (step_by_row(walk, row) || walk->end == UNWIND_PAST_COPY))
        return walk->end != UNWIND_PAST_COPY;
    return step_by_frame_pointer(walk, UNWIND_NO_ROWS);
}

/* Moves to the caller, or says in `end` why not. */
static bool step(struct walk *walk)
{
    const struct code *code = &walk->frame.code;
    if (code->row && code->row->flags & ROW_ROOT)
        return fail(walk, UNWIND_ROOT);
    if (unlikely(walk->chain_position))
        return step_along_chain(walk);
    walk->end = UNWIND_TOO_DEEP;
    if (code->kind == CODE_UNMAPPED)
        return fail(walk, UNWIND_UNMAPPED);
    if (code->kind == CODE_UNREADABLE)
        return fail(walk, UNWIND_NO_FILE);
    /* It has moved the stack pointer, and what lies there now is some earlier call's. */
    if (code->row && (code->row->flags & (ROW_SWITCHES | ROW_FRAME_RECORD)) == ROW_SWITCHES &&
        !walk->frame.interrupted)
        return fail(walk, UNWIND_OTHER_STACK);
    if (code->row                      ? step_by_row(walk, code->row)
        : code->kind == CODE_GENERATED ? step_by_frame_pointer(walk, UNWIND_GENERATED)
                                       : step_without_row(walk))
        return true;
    return (walk->end == UNWIND_PAST_COPY || walk->end == UNWIND_OTHER_STACK) && join_chain(walk);
}

static uint64_t top_of_stack(const struct unwind_row *root, uint64_t sp)
{
    return root->flags & ROW_BORROWED ? 0 : sp;
}

/*
 * Nearly all stacks are plain from the leaf's caller to the root, and two registers are then enough
 * to follow them. For any other stack this gives false, and leaves the walk where it was.
 */
static bool finish_plainly(const struct walk *walk, struct unwind_result *result)
{
    const struct unwind_request *request = walk->request;
    const struct architecture *architecture = walk->architecture;
    const unsigned stack_pointer = architecture->stack_pointer;
    if (walk->chain_position || !register_known(&walk->registers, stack_pointer) ||
        !register_known(&walk->registers, architecture->frame_pointer))
        return false;
    struct stack_copy stack = walk->stack;
    uint64_t sp = walk->registers.values[stack_pointer], pc;
    uint64_t fp = walk->registers.values[architecture->frame_pointer];
    const struct unwind_row *row = walk->frame.code.row;
    u64_vector *frames = &result->frames;
    size_t known = frames->count;
    while (row && row->flags & ROW_PLAIN && frames->count + 1 < request->max_depth) {
        uint64_t cfa = (row->cfa.number == stack_pointer ? sp : fp) + (uint64_t)row->cfa.value;
        if (cfa <= sp || !stack_read(&stack, cfa + (uint64_t)row->return_address_at, 8, &pc) ||
            (row->frame_pointer_at &&
             !stack_read(&stack, cfa + (uint64_t)row->frame_pointer_at, 8, &fp)))
            break;
        sp = cfa;
        uint64_t call = (pc & architecture->address_mask) - 1;
        if (!vector_push(frames, call))
            break;
        row = request->find_code(request->context, call)->row;
        if (row && (row->flags & (ROW_ROOT | ROW_TRAMPOLINE)) == ROW_ROOT) {
            result->end = UNWIND_ROOT;
            result->top = top_of_stack(row, sp);
            return true;
        }
    }
    frames->count = known;
    return false;
}

static bool is_new_thread(const struct walk *walk)
{
    const struct code *code = &walk->frame.code;
    return code->kind == CODE_FILE &&
           walk->architecture->is_new_thread(unwind_table_reader(code->table),
                                             walk->frame.pc - code->bias, code->row != NULL,
                                             &walk->registers);
}

bool unwind(const struct unwind_request *request, struct unwind_result *result)
{
    struct walk walk = {.request = request,
                        .architecture = request->architecture,
                        .stack = request->stack,
                        .registers = request->registers};
    const struct place *frame = &walk.frame;
    struct place leaf;
    locate(&walk, request->registers.values[REGISTER_PC], true, &leaf);
    move_to(&walk, &leaf);
    bool new_thread = is_new_thread(&walk);
    result->frames.count = 0;
    result->top = 0;
    do {
        const struct unwind_row *row = frame->code.row;
        bool calls = !frame->interrupted && !(row && row->flags & ROW_TRAMPOLINE);
        if (!vector_push(&result->frames, frame->pc - calls))
            return false;
        if (unlikely(new_thread || result->frames.count >= request->max_depth)) {
            result->end = new_thread ? UNWIND_ROOT : UNWIND_TOO_DEEP;
            return true;
        }
        if (result->frames.count == 2 && finish_plainly(&walk, result))
            return true;
    } while (step(&walk));
    result->end = walk.end;
    unsigned stack_pointer = walk.architecture->stack_pointer;
    if (walk.end == UNWIND_ROOT && !walk.chain_position &&
        register_known(&walk.registers, stack_pointer))
        result->top = top_of_stack(frame->code.row, walk.registers.values[stack_pointer]);
    return true;
}
