#include "runtime/hotspot/rows.h"

#include "runtime/hotspot/conventions.h"
#include "unwind/derive/return_path.h"

/* An epilogue has one branch, its poll, between two changes of the stack pointer. */
enum { LONGEST_RUN = 512, MOST_QUIET_BRANCHES = 2, MOST_QUIET_INSTRUCTIONS = 96 };

/* What the instructions from some pc on do to the stack, if no branch is taken. */
struct run {
    enum { RUN_GOES_ON, RUN_ARRIVED, RUN_RETURNED, RUN_LEFT, RUN_FAILED } end;
    /* What `risen` counts from: either register as the run began, or nothing that is known. */
    enum { FROM_SP, FROM_FP, FROM_UNKNOWN } base;
    int64_t risen, highest; /* the stack pointer */
    int64_t fp_set_at;      /* with `sets_fp` */
    bool saves_fp, saves_return, loads_fp, loads_return, sets_fp, calls;
    /* A stub passes an exception on by popping its return address and jumping to a handler. */
    bool throws;
};

struct position {
    const struct blob *blob;
    const struct jvm *jvm;
    const struct architecture *architecture;
    uint64_t pc;
    bool interrupted;
};

static bool moves_through_stack(const struct architecture *architecture,
                                const struct instruction *instruction, enum effect_kind kind,
                                unsigned subject)
{
    const struct effect *effect = effect_on(instruction, kind, subject);
    return effect && effect->base == architecture->stack_pointer;
}

static void run_instruction(const struct architecture *architecture,
                            const struct instruction *instruction, struct run *run)
{
    unsigned sp = architecture->stack_pointer, fp = architecture->frame_pointer;
    unsigned link = architecture->return_register;
    const struct effect *move = effect_on(instruction, EFFECT_SET, sp);
    const struct effect *record = effect_on(instruction, EFFECT_SET, fp);
    if (move && move->base == sp) {
        run->risen += move->amount;
    } else if (move && move->base == fp) {
        run->base = run->sets_fp ? FROM_SP : FROM_FP;
        run->risen = run->fp_set_at + move->amount;
        run->loads_fp = true;
    } else if (move || instruction->overwrites & register_bit(sp) ||
               effect_on(instruction, EFFECT_ADD, sp) || effect_on(instruction, EFFECT_LOAD, sp) ||
               effect_on(instruction, EFFECT_SUBTRACT, sp)) {
        run->base = FROM_UNKNOWN;
    }
    if (move)
        run->throws = !architecture->has_link_register &&
                      moves_through_stack(architecture, instruction, EFFECT_LOAD, THROWER_IN_RDX);
    if (record && record->base == sp && run->base == FROM_SP) {
        run->sets_fp = true;
        run->fp_set_at = run->risen + record->amount;
    }
    run->highest = run->base == FROM_SP ? MAX(run->highest, run->risen) : run->highest;
    run->saves_fp |=
        !run->calls && moves_through_stack(architecture, instruction, EFFECT_STORE, fp);
    run->saves_return |=
        !run->calls && moves_through_stack(architecture, instruction, EFFECT_STORE, link);
    run->loads_fp |= moves_through_stack(architecture, instruction, EFFECT_LOAD, fp);
    run->loads_return |= moves_through_stack(architecture, instruction, EFFECT_LOAD, link);
    run->calls |= instruction->flow == FLOW_CALL;
}

/* To the address UNTIL; or if that is 0, until the stack pointer has stood still for a while. */
static struct run run_ahead(const struct position *at, uint64_t until)
{
    const struct blob *blob = at->blob;
    struct run run = {RUN_GOES_ON};
    struct instruction instruction;
    unsigned branches = 0, quiet = 0;
    for (uint64_t pc = at->pc, left = LONGEST_RUN; run.end == RUN_GOES_ON; left--) {
        bool is_quiet = branches > MOST_QUIET_BRANCHES || quiet > MOST_QUIET_INSTRUCTIONS;
        if (until ? pc >= until : is_quiet && run.base == FROM_SP) {
            run.end = RUN_ARRIVED;
        } else if (!left || !blob_decode(blob, at->jvm, pc, &instruction) ||
                   instruction.flow == FLOW_TRAP) {
            run.end = until || run.risen < 0 ? RUN_FAILED : RUN_ARRIVED;
        } else {
            int64_t before = run.risen;
            run_instruction(at->architecture, &instruction, &run);
            quiet = run.risen == before ? quiet + 1 : 0;
            branches = quiet ? branches + (instruction.flow == FLOW_BRANCH) : 0;
            pc = instruction.flow == FLOW_JUMP ? instruction.target : pc + instruction.length;
            if (instruction.flow == FLOW_RETURN)
                run.end = RUN_RETURNED;
            else if (instruction.flow == FLOW_JUMP &&
                     (instruction.is_indirect || pc < blob->code_start || pc >= blob->code_end))
                run.end = RUN_LEFT;
        }
    }
    if (run.base == FROM_UNKNOWN || (run.base == FROM_FP && run.end == RUN_ARRIVED))
        run.end = RUN_FAILED;
    run.throws &= run.end == RUN_LEFT && blob->kind == BLOB_STUBS;
    run.risen -= run.throws ? 8 : 0;
    return run;
}

/* A jump out of the blob is a tail call if it follows an epilogue. */
static bool has_no_frame_left(const struct position *at, const struct run *run)
{
    bool pops = run->loads_fp || (at->architecture->has_link_register && at->interrupted &&
                                  !run->calls && run->risen > 16);
    return run->end == RUN_RETURNED || run->throws ||
           (run->end == RUN_LEFT && pops && run->risen >= 0 && (run->risen || run->sets_fp));
}

/* The run has ended with no frame. */
static struct unwind_row row_of_exit(const struct architecture *architecture, const struct run *run)
{
    bool pushes = !architecture->has_link_register;
    int64_t offset = run->risen + (pushes ? 8 : 0);
    if (run->base == FROM_FP) { /* the record may lie below words that were pushed before it */
        struct unwind_row row =
            frame_row(architecture, architecture->frame_pointer, offset, pushes, false);
        row_add_rule(&row, RULE_AT_CFA, architecture->frame_pointer, (int32_t)-offset);
        if (!pushes)
            row_add_rule(&row, RULE_AT_CFA, architecture->return_register, (int32_t)(8 - offset));
        return row;
    }
    bool is_made = offset >= 16 && !(run->sets_fp && run->saves_fp);
    return frame_row(architecture, architecture->stack_pointer, offset,
                     pushes || (run->loads_return && is_made), run->loads_fp && is_made);
}

static void find_prologue_row(const struct position *at, struct unwind_row *row)
{
    const struct architecture *architecture = at->architecture;
    struct run run = run_ahead(at, at->blob->frame_complete);
    if (run.end == RUN_ARRIVED)
        *row = frame_row(architecture, architecture->stack_pointer,
                         run.risen + at->blob->frame_size, !run.saves_return, !run.saves_fp);
    else if (run.end != RUN_FAILED)
        *row = row_of_exit(architecture, &run);
}

static struct unwind_row row_of_whole_frame(const struct position *at, int64_t pushed)
{
    return frame_row(at->architecture, at->architecture->stack_pointer,
                     pushed + at->blob->frame_size, true, true);
}

static void find_body_rows(const struct position *at, struct unwind_row rows[2])
{
    const struct architecture *architecture = at->architecture;
    struct run run = run_ahead(at, 0);
    /* It may be jumping to a handler, from a stub that its method has called, or after a return. */
    bool is_leaving = at->interrupted && run.end == RUN_LEFT && !run.risen && !run.calls;
    bool is_in_stub = at->pc >= at->blob->stubs_start;
    if (has_no_frame_left(at, &run))
        rows[0] = row_of_exit(architecture, &run);
    else if (run.end == RUN_FAILED && !at->interrupted) /* aarch64 pushes a pair to call the VM */
        rows[0] =
            row_of_whole_frame(at, architecture->has_link_register && run.highest == 16 ? 16 : 0);
    else if (run.end != RUN_FAILED &&
             (!is_leaving || is_in_stub || !architecture->has_link_register))
        rows[0] = row_of_whole_frame(at, run.highest);
    /* Only one of the two leads to an aligned frame. */
    if (is_leaving && !architecture->has_link_register)
        rows[1] = is_in_stub ? row_of_whole_frame(at, 8) : frameless_row(architecture);
}

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct position *at = context;
    return blob_read(at->blob, at->jvm, address, bytes, size);
}

static const struct unwind_row *row_of_stub(const struct position *at, struct row_store *store)
{
    const struct architecture *architecture = at->architecture;
    cleanup(code_reader_deinit) struct code_reader reader = {
        instruction_set_find(architecture->machine), read_code, (void *)at};
    const struct return_search search = {architecture, &reader, .passes_calls = true};
    struct derived_row derived;
    if (row_by_return_path(&search, at->pc, &derived))
        return row_store_add_derived(store, architecture, &derived);
    /* Some end in a jump, or restore all registers on the way. */
    struct run run = run_ahead(at, UINT64_MAX);
    struct unwind_row row = row_of_exit(architecture, &run);
    return has_no_frame_left(at, &run) ? row_store_add(store, architecture, &row) : NULL;
}

/* Adapters come in pairs. The one for the interpreter's calls is first, and ends in a jump. */
static bool adapts_interpreted_call(const struct position *at)
{
    struct instruction instruction;
    for (uint64_t pc = at->blob->code_start; pc < at->pc; pc += instruction.length)
        if (!blob_decode(at->blob, at->jvm, pc, &instruction) || instruction.flow == FLOW_JUMP)
            return false;
    return true;
}

/*
 * The one for compiled calls may first have its caller patched, with a frame for that. Then it puts
 * the caller's stack pointer in a register, and makes room for the arguments.
 */
static void find_adapter_rows(const struct position *at, struct unwind_row rows[2])
{
    const struct architecture *architecture = at->architecture;
    unsigned sp = architecture->stack_pointer, fp = architecture->frame_pointer;
    unsigned caller_sp = conventions_of(architecture, at->jvm->file->release).caller_sp;
    struct instruction next;
    uint64_t pc = at->pc;
    for (size_t i = 0; i < LONGEST_RUN && blob_decode(at->blob, at->jvm, pc, &next); i++) {
        const struct effect *move = effect_on(&next, EFFECT_SET, sp);
        if (move && move->base != sp) {
            rows[0] = move->base == fp ? frame_pointer_row(architecture)
                                       : frame_row(architecture, move->base, 8, true, false);
            return;
        }
        if (effect_on(&next, EFFECT_SET, caller_sp) || effect_on(&next, EFFECT_STORE, fp) ||
            (!i && move && move->amount == 8)) {
            rows[0] = frameless_row(architecture);
            if (!architecture->has_link_register)
                rows[1] = popped_return_row(architecture, RETURN_IN_RAX);
            return;
        }
        if (next.flow == FLOW_JUMP && next.is_indirect)
            break;
        pc += next.length;
    }
    rows[0] = frameless_row(architecture);
    if (!architecture->has_link_register) {
        rows[1] = rows[0];
        rows[0] = popped_return_row(architecture, RETURN_IN_RAX);
        row_add_move(&rows[1], sp, caller_sp);
    }
    row_add_move(&rows[0], sp, caller_sp);
}

struct row_choices blob_rows(const struct blob *blob, const struct jvm *jvm, uint64_t pc,
                             bool interrupted, struct row_store *store)
{
    const struct architecture *architecture = jvm->file->architecture;
    const struct position at = {blob, jvm, architecture, pc, interrupted};
    struct row_choices choices = {0};
    struct unwind_row rows[2] = {0};
    bool is_compiled = blob->kind == BLOB_COMPILED;
    if (blob->kind == BLOB_METHOD_HANDLES ||
        (blob->kind == BLOB_ADAPTERS && adapts_interpreted_call(&at))) {
        choices.needs_interpreter = true;
        rows[0] = frameless_row(architecture);
        if (!architecture->has_link_register)
            rows[1] = popped_return_row(architecture, RETURN_IN_RAX);
    } else if (blob->kind == BLOB_ADAPTERS) {
        find_adapter_rows(&at, rows);
    } else if (blob->kind == BLOB_JUMPS || (is_compiled && blob->frame_size < 16)) {
        rows[0] = frameless_row(architecture);
    } else if (is_compiled && pc < blob->frame_complete) {
        find_prologue_row(&at, &rows[0]);
    } else if (is_compiled || (blob->frame_size >= 16 && !interrupted)) {
        find_body_rows(&at, rows);
    } else {
        return (struct row_choices){{row_of_stub(&at, store)}};
    }
    for (size_t i = 0; i < ARRAY_SIZE(rows) && rows[i].cfa.kind == RULE_IS_REGISTER; i++)
        choices.rows[i] = row_store_add(store, architecture, &rows[i]);
    return choices;
}
