#include "runtime/hotspot/interpreter.h"

#include "runtime/hotspot/conventions.h"

enum { MOST_CODELETS = 1024, LONGEST_ENTRY = 1024, LONGEST_EXIT = 64 };
enum { FILLING_BYTES = 64 }; /* of code, on aarch64 */

struct codelet {
    uint64_t start, end;
    uint64_t frame_made; /* in an entry, the instruction that sets the frame pointer; or 0 */
    bool is_entry, calls_java;
};

static uint32_t word_at(const struct blob *blob, const struct jvm *jvm, uint64_t address)
{
    uint32_t word = 0;
    blob_read(blob, jvm, address, &word, sizeof(word));
    return word;
}

/* A codelet starts with a header and padding, so it is searched, and not decoded. */
static uint64_t find_frame_making(const struct blob *blob, const struct jvm *jvm,
                                  const struct codelet *codelet)
{
    bool is_arm = jvm->file->architecture->has_link_register;
    uint64_t end = MIN(codelet->end, codelet->start + LONGEST_ENTRY);
    for (uint64_t address = codelet->start; address < end; address += is_arm ? 4 : 1) {
        uint32_t word = word_at(blob, jvm, address);
        /* add x29, sp, #N, where N is not the 0 of a frame for calling the VM */
        if (is_arm && (word & 0xffc003ff) == 0x910003fd && word != 0x910003fd)
            return address;
        if (!is_arm && (word == 0xec8b4855 || word == 0xe5894855)) /* push %rbp; mov %rsp, %rbp */
            return address + 1;
    }
    return 0;
}

static void read_codelets(struct interpreter *interpreter, const struct blob *blob,
                          const struct jvm *jvm)
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t queue = read_word(jvm->memory, layout->interpreter_queue);
    uint64_t start = read_word(jvm->memory, queue + layout->queue_buffer);
    while (interpreter->codelets.count < MOST_CODELETS) {
        struct codelet codelet = {start, start + word_at(blob, jvm, start + layout->codelet_size)};
        uint64_t description = 0;
        char text[48];
        blob_read(blob, jvm, start + layout->codelet_description, &description, 8);
        read_c_string(jvm->memory, description, text, sizeof(text));
        if (codelet.end <= start || !text[0])
            break;
        codelet.is_entry = strstr(text, "method entry point") != NULL;
        codelet.calls_java = strstr(text, "invoke") || starts_with(text, "return entry") ||
                             starts_with(text, "deoptimization entry");
        codelet.frame_made = codelet.is_entry ? find_frame_making(blob, jvm, &codelet) : 0;
        if (!vector_push(&interpreter->codelets, codelet))
            break;
        start = codelet.end;
    }
}

static const struct codelet *codelet_at(const struct interpreter *interpreter, uint64_t pc)
{
    vector_for_each (codelet, &interpreter->codelets)
        if (pc < codelet->end)
            return pc >= codelet->start ? codelet : NULL;
    return NULL;
}

/* On x86-64, an entry pops the return address to push the locals, and then pushes it back. */
static struct unwind_row row_of_entry(const struct blob *blob, const struct jvm *jvm,
                                      const struct codelet *codelet, uint64_t pc)
{
    const struct architecture *architecture = jvm->file->architecture;
    struct unwind_row row = frameless_row(architecture);
    if (!architecture->has_link_register && pc == codelet->frame_made) {
        row.cfa.value += 8;
    } else if (!architecture->has_link_register && pc + 1 < codelet->frame_made) {
        struct instruction next;
        const struct effect *pop = NULL;
        for (; pc < codelet->frame_made && blob_decode(blob, jvm, pc, &next); pc += next.length) {
            pop = effect_on(&next, EFFECT_LOAD, RETURN_IN_RAX);
            if (pop && pop->base == architecture->stack_pointer)
                break;
        }
        if (pc >= codelet->frame_made)
            row = popped_return_row(architecture, RETURN_IN_RAX);
    }
    row_add_move(&row, architecture->stack_pointer,
                 conventions_of(architecture, jvm->file->release).caller_sp);
    return row;
}

/* Whether the instructions from START run straight on to PC. */
static bool runs_on_to(const struct blob *blob, const struct jvm *jvm, uint64_t start, uint64_t pc)
{
    struct instruction next;
    while (start < pc && blob_decode(blob, jvm, start, &next) &&
           (next.flow == FLOW_NEXT || next.flow == FLOW_BRANCH))
        start += next.length;
    return start == pc;
}

/* The address of a pop that comes within two instructions from START, or 0. */
static uint64_t find_pop(const struct blob *blob, const struct jvm *jvm, uint64_t start,
                         struct instruction *pop)
{
    for (size_t i = 0; i < 2 && blob_decode(blob, jvm, start, pop); i++, start += pop->length)
        if (pop->effect_count == 2 && pop->effects[0].kind == EFFECT_LOAD &&
            pop->effects[0].base == jvm->file->architecture->stack_pointer)
            return start;
    return 0;
}

/* A return ends: leave; pop the return address; move the caller's stack pointer back; jump. */
static bool find_x86_exit(const struct blob *blob, const struct jvm *jvm, uint64_t pc,
                          struct unwind_row *row)
{
    enum { LEAVE = 0xc9 };
    const struct architecture *architecture = jvm->file->architecture;
    unsigned sp = architecture->stack_pointer;
    for (uint64_t start = pc; pc - start < LONGEST_EXIT; start--) {
        struct instruction pop, move;
        bool follows_leave = (word_at(blob, jvm, start - 1) & 0xff) == LEAVE;
        uint64_t pop_at = follows_leave ? find_pop(blob, jvm, start, &pop) : 0;
        if (!pop_at || !blob_decode(blob, jvm, pop_at + pop.length, &move) ||
            !effect_on(&move, EFFECT_SET, sp) || !runs_on_to(blob, jvm, start, pc))
            continue;
        *row = pc <= pop_at ? frameless_row(architecture)
                            : popped_return_row(architecture, pop.effects[0].subject);
        if (pc <= pop_at + pop.length)
            row_add_move(row, sp, effect_on(&move, EFFECT_SET, sp)->base);
        return true;
    }
    return false;
}

/* The caller's stack pointer is not known until the last change of it, which rounds it. */
static bool find_arm_exit(const struct blob *blob, const struct jvm *jvm, uint64_t pc,
                          struct unwind_row *row)
{
    const uint32_t pop_frame = 0xa8c17bfd; /* ldp x29, x30, [sp], #16 */
    const struct architecture *architecture = jvm->file->architecture;
    uint64_t start = pc;
    while (pc - start < LONGEST_EXIT && word_at(blob, jvm, start - 4) != pop_frame)
        start -= 4;
    if (pc - start >= LONGEST_EXIT || !runs_on_to(blob, jvm, start, pc))
        return false;
    bool moves = false;
    struct instruction next;
    for (; pc - start < LONGEST_EXIT && blob_decode(blob, jvm, pc, &next); pc += next.length) {
        if (next.flow != FLOW_NEXT && next.flow != FLOW_BRANCH) {
            *row = frameless_row(architecture);
            if (moves)
                row_add_rule(row, RULE_UNDEFINED, architecture->stack_pointer, 0);
            return next.flow == FLOW_RETURN;
        }
        moves |= next.overwrites & register_bit(architecture->stack_pointer) ||
                 effect_on(&next, EFFECT_SET, architecture->stack_pointer);
    }
    return false;
}

struct row_choices interpreter_rows(struct interpreter *interpreter, const struct blob *blob,
                                    const struct jvm *jvm, uint64_t pc, struct row_store *store,
                                    enum interpreter_phase *phase)
{
    const struct architecture *architecture = jvm->file->architecture;
    bool is_arm = architecture->has_link_register;
    if (!interpreter->codelets.count)
        read_codelets(interpreter, blob, jvm);
    const struct codelet *codelet = codelet_at(interpreter, pc);
    struct unwind_row row = frame_pointer_row(architecture);
    *phase = PHASE_LEAVING;
    if (!codelet)
        return (struct row_choices){0};
    if (codelet->is_entry && (!codelet->frame_made || pc <= codelet->frame_made)) {
        *phase = PHASE_ENTERING;
        row = row_of_entry(blob, jvm, codelet, pc);
    } else if (!(is_arm ? find_arm_exit : find_x86_exit)(blob, jvm, pc, &row)) {
        uint64_t since_made = pc - codelet->frame_made;
        bool is_filling = codelet->is_entry && (!is_arm || since_made <= FILLING_BYTES);
        *phase = is_filling ? PHASE_FILLING : codelet->calls_java ? PHASE_CALLING : PHASE_RUNNING;
        if (is_filling && (is_arm || since_made <= 3))
            row_add_move(&row, architecture->stack_pointer,
                         conventions_of(architecture, jvm->file->release).caller_sp);
        else
            row_add_rule(&row, RULE_AT_CFA, architecture->stack_pointer, -16 - CALLER_SP_SLOT);
    }
    return (struct row_choices){{row_store_add(store, architecture, &row)}};
}

/* Until the frame is whole, the method is still in the register that it was called with. */
static struct interpreted_frame read_entry(struct java_methods *methods, struct jvm *jvm,
                                           const struct walk *walk, unsigned holder)
{
    const struct java_method *method =
        walk->point.interrupted && register_known(&walk->registers, holder)
            ? java_method_at(methods, jvm, walk->registers.values[holder], 0)
            : NULL;
    return (struct interpreted_frame){method, 0, true};
}

struct interpreted_frame interpreter_read(struct java_methods *methods, struct jvm *jvm,
                                          struct walk *walk, enum interpreter_phase phase)
{
    const struct architecture *architecture = walk->architecture;
    const struct register_set *registers = &walk->registers;
    const struct conventions use = conventions_of(architecture, jvm->file->release);
    uint64_t fp = registers->values[architecture->frame_pointer], address, bytecode, call_sp;
    uint64_t sp = registers->values[architecture->stack_pointer];
    if (phase == PHASE_LEAVING)
        return (struct interpreted_frame){.is_sound = true};
    if (phase == PHASE_ENTERING || (phase == PHASE_FILLING && (architecture->has_link_register ||
                                                               sp > fp - use.bytecode_slot)))
        return read_entry(methods, jvm, walk, use.method);
    /*
     * Compiled code may leave the frame pointer at some interpreted ancestor's frame. But that one
     * is in a call of Java, and has noted so.
     */
    if (!register_known(registers, architecture->frame_pointer) || fp < sp ||
        !stack_read(&walk->stack, fp - METHOD_SLOT, 8, &address) ||
        !stack_read(&walk->stack, fp - use.bytecode_slot, 8, &bytecode) ||
        !stack_read(&walk->stack, fp - CALL_SP_SLOT, 8, &call_sp) ||
        (call_sp && phase != PHASE_CALLING))
        return (struct interpreted_frame){0};
    const struct java_method *method = java_method_at(methods, jvm, address, bytecode);
    if (!method || (method->bytecode_size && !java_method_holds(method, bytecode)))
        return (struct interpreted_frame){.is_sound = !walk->point.interrupted};
    /* The slot is set only for calls. */
    if (walk->point.interrupted && register_known(registers, use.bytecode) &&
        java_method_holds(method, registers->values[use.bytecode]))
        bytecode = registers->values[use.bytecode];
    return (struct interpreted_frame){
        method, method->bytecode_size ? (uint32_t)(bytecode - method->bytecodes) : NO_BYTECODE,
        true};
}
