#include "runtime/v8/splice.h"

#include "runtime/v8/output.h"
#include "runtime/v8/steps.h"

enum { LONGEST_BASELINE_ENTRY = 32 };
enum { MOST_PUSHED_WORDS = 128 }; /* by built-in code that makes no frame */

struct splicer {
    struct v8_output output;
    const struct runtime_sample *sample;
    size_t snapshot_left; /* frames of the snapshot that lie deeper than the one at hand */
};

/* What lies below a frame pointer. */
struct slots {
    uint64_t position, bytecode, argument_count, closure, context;
};

static bool read_slots(const struct stack_copy *stack, uint64_t fp, uint64_t sp,
                       struct slots *slots)
{
    size_t size = fp < sp ? 0 : MIN(fp - sp, sizeof(*slots));
    const uint8_t *bytes = stack_find(stack, fp - size, size);
    *slots = (struct slots){0};
    if (bytes)
        memcpy((uint8_t *)(slots + 1) - size, bytes, size);
    return bytes || !size;
}

static bool holds_function(const struct slots *slots)
{
    return slots->context % 8 == V8_TAG && slots->closure % 8 == V8_TAG;
}

/* The position counts from the bytecode's tagged address. */
static bool looks_interpreted(const struct slots *slots)
{
    return holds_function(slots) && slots->bytecode % 8 == V8_TAG && !(uint32_t)slots->position &&
           slots->position && slots->position >> V8_INTEGER_SHIFT < V8_LARGEST_CODE;
}

/* The interpreter stores its position only before a call. Meanwhile that is in a register. */
static uint64_t bytecode_offset(const struct splicer *splicer, const struct slots *slots,
                                const struct v8_code *code)
{
    const struct unwind_request *request = splicer->sample->request;
    const struct register_set *registers = &request->registers;
    uint64_t position = slots->position >> V8_INTEGER_SHIFT;
    uint64_t first = splicer->output.process->heap->file->code.bytecode_start - V8_TAG;
    bool is_arm = request->architecture->has_link_register;
    unsigned in_position = is_arm ? 19 : 9, in_bytecode = is_arm ? 20 : 12;
    if (splicer->output.index + 1 == splicer->sample->native->count &&
        register_known(registers, in_position) && register_known(registers, in_bytecode) &&
        registers->values[in_bytecode] == slots->bytecode &&
        registers->values[in_position] >= first && registers->values[in_position] < code->head.size)
        position = registers->values[in_position];
    return position - MIN(position, first);
}

enum code_origin { NATIVE_CODE, BUILTIN_CODE, GENERATED_CODE };

static enum code_origin origin_of(const struct unwind_request *request, uint64_t pc)
{
    const struct code *code = request->find_code(request->context, pc);
    if (code->kind == CODE_GENERATED)
        return GENERATED_CODE;
    return code->step == &v8_builtin_step ? BUILTIN_CODE : NATIVE_CODE;
}

/*
 * Built-in code may make no frame, and then the unwinder takes its caller's for its own. Gives that
 * caller's pc, if it is in generated code and lies among WORDS words of the stack from SP; or 0.
 */
static uint64_t find_skipped_caller(const struct splicer *splicer, uint64_t sp, size_t words)
{
    const struct unwind_request *request = splicer->sample->request;
    const struct architecture *architecture = request->architecture;
    const struct unwind_frame *frame = &splicer->sample->native->frames[splicer->output.index];
    uint64_t pc = request->registers.values[architecture->return_register];
    pc = (pc & architecture->address_mask) - 1;
    if (architecture->has_link_register && frame->flags & UNWIND_INTERRUPTED)
        return origin_of(request, pc) == GENERATED_CODE ? pc : 0;
    const uint8_t *bytes;
    for (uint64_t at = sp;
         words-- && at + 16 < frame->fp && (bytes = stack_find(&request->stack, at, sizeof(pc)));
         at += sizeof(pc)) {
        memcpy(&pc, bytes, sizeof(pc));
        pc = (pc & architecture->address_mask) - 1;
        if (origin_of(request, pc) == GENERATED_CODE)
            return pc;
    }
    return 0;
}

/* False if that is no code of FUNCTION's. */
static bool add_skipped_caller(struct splicer *splicer, const struct v8_sighting *sighting,
                               const struct v8_function *function, uint64_t pc)
{
    struct v8_process *process = splicer->output.process;
    const struct v8_cached_code *cached;
    if (!pc ||
        v8_find_machine_code(&process->cache, process->heap, sighting, pc, &cached) !=
            V8_CODE_FOUND ||
        !v8_same_function(cached->code.function, function))
        return false;
    v8_add_code(&splicer->output, cached, pc - cached->code.head.start);
    return true;
}

/* Baseline code's frame holds its bytecode too, which shows that a closure was not stale. */
static bool runs_own_bytecode(struct v8_process *process, const struct v8_sighting *sighting,
                              const struct slots *slots, const struct v8_function *function)
{
    const struct v8_cached_code *cached =
        v8_find_bytecode(&process->cache, process->heap, sighting, slots->bytecode);
    return cached && v8_same_function(cached->code.function, function);
}

/* A frame whose pc is in V8's built-in code: the interpreter's, or a built-in function's. */
static void add_builtin_frame(struct splicer *splicer, const struct v8_sighting *sighting,
                              const struct slots *slots, uint64_t sp)
{
    struct v8_process *process = splicer->output.process;
    const struct v8_function *function = sighting->function;
    /* Code that is optimised in the middle of a loop takes over the interpreter's frame. */
    uint64_t caller =
        find_skipped_caller(splicer, sp, looks_interpreted(slots) ? 1 : MOST_PUSHED_WORDS);
    if (caller)
        function = v8_sighted_function(&process->cache, process->heap, sighting);
    if (function && function->script && add_skipped_caller(splicer, sighting, function, caller))
        return;
    if (looks_interpreted(slots) && (!sighting->function || function->script)) {
        const struct v8_cached_code *cached =
            v8_find_bytecode(&process->cache, process->heap, sighting, slots->bytecode);
        if (cached) {
            v8_add_code(&splicer->output, cached, bytecode_offset(splicer, slots, &cached->code));
            return;
        }
    }
    function = v8_function_in_builtin(&process->cache, process->heap, sighting,
                                      splicer->sample->native->frames[splicer->output.index].pc);
    if (function && !function->script) {
        /* Else its native frame has a name. */
        if (process->heap->file->is_stripped)
            v8_add_function(&splicer->output, function, false);
        return;
    }
    splicer->output.stack->in_runtime = true;
    bool is_sure = sighting->function || runs_own_bytecode(process, sighting, slots, function);
    if (is_sure)
        v8_add_function(&splicer->output, function, false);
    if (!is_sure || (caller && !looks_interpreted(slots)))
        v8_add_gap(&splicer->output);
}

static void add_generated_frame(struct splicer *splicer, const struct v8_sighting *sighting,
                                const struct slots *slots, const struct unwind_frame *frame)
{
    struct v8_process *process = splicer->output.process;
    uint64_t pc = frame->pc;
    const struct v8_cached_code *cached;
    enum v8_search search =
        v8_find_machine_code(&process->cache, process->heap, sighting, pc, &cached);
    if (search == V8_CODE_GONE) {
        if (sighting->function)
            v8_add_function(&splicer->output, sighting->function, false);
        v8_add_gap(&splicer->output);
        v8_add_function(&splicer->output, sighting->function, true);
    } else if (search == V8_CODE_FOUND && cached->code.function) {
        v8_add_code(&splicer->output, cached, pc - cached->code.head.start);
        v8_add_function(&splicer->output, cached->code.function, true);
    } else if (search == V8_CODE_FOUND && cached->code.head.kind == V8_REGULAR_EXPRESSION) {
        v8_add_regular_expression(&splicer->output);
    } else if (holds_function(slots)) { /* V8 may run a copy of its built-in code */
        size_t before = splicer->output.stack->frames.count;
        add_builtin_frame(splicer, sighting, slots, frame->sp);
        if (splicer->output.stack->frames.count > before && sighting->function)
            v8_add_function(&splicer->output, sighting->function, true);
    }
}

/* The function that eBPF found in the frame at FP, which lies deeper than the last one asked for.
 */
static const struct v8_function *snapshot_function(struct splicer *splicer, uint64_t fp)
{
    const struct v8_frame *frames = splicer->sample->snapshot.bytes;
    while (splicer->snapshot_left && frames[splicer->snapshot_left - 1].fp > fp)
        splicer->snapshot_left--;
    if (!splicer->snapshot_left || frames[splicer->snapshot_left - 1].fp != fp)
        return NULL;
    return v8_functions_find(&splicer->output.process->cache.functions,
                             splicer->output.process->heap, &frames[splicer->snapshot_left - 1]);
}

/* A function is entered with its closure in this register. */
static uint64_t entering_closure(const struct unwind_request *request)
{
    return request->registers.values[request->architecture->has_link_register ? 1 : 5];
}

/* Baseline code has built-in code make its frame. Gives the function that waits for that, if any.
 */
static const struct v8_function *find_baseline_entry(struct splicer *splicer,
                                                     const struct unwind_frame *frame)
{
    struct v8_process *process = splicer->output.process;
    const struct unwind_request *request = splicer->sample->request;
    const struct v8_sighting sighting = {splicer->sample->time, entering_closure(request)};
    const struct v8_cached_code *cached;
    uint64_t pc = frame->flags & UNWIND_INTERRUPTED && !request->architecture->has_link_register
                      ? find_skipped_caller(splicer, frame->sp, 1)
                      : 0;
    if (!pc || v8_find_machine_code(&process->cache, process->heap, &sighting, pc, &cached) !=
                   V8_CODE_FOUND)
        return NULL;
    const struct v8_code *code = &cached->code;
    return code->head.kind == V8_BASELINE && pc - code->head.start < LONGEST_BASELINE_ENTRY
               ? code->function
               : NULL;
}

static void add_frame(struct splicer *splicer, enum code_origin origin)
{
    const struct unwind_frame *frame = &splicer->sample->native->frames[splicer->output.index];
    /* Code that has made no frame of its own, or not yet, has its caller's frame pointer. */
    bool has_frame = !splicer->output.index || frame->fp != frame[-1].fp;
    struct slots slots = {0};
    bool is_copied =
        frame->flags & UNWIND_HAS_FP &&
        (!has_frame || read_slots(&splicer->sample->request->stack, frame->fp, frame->sp, &slots));
    struct v8_sighting sighting = {splicer->sample->time};
    if (holds_function(&slots) || (!is_copied && has_frame)) {
        sighting.closure = slots.closure;
        sighting.function = snapshot_function(splicer, frame->fp);
    }
    if (frame->flags & UNWIND_INTERRUPTED && !holds_function(&slots))
        sighting.closure = entering_closure(splicer->sample->request);
    if (origin == GENERATED_CODE) {
        add_generated_frame(splicer, &sighting, &slots, frame);
    } else if (holds_function(&slots) || !is_copied) {
        const struct v8_function *entered = find_baseline_entry(splicer, frame);
        add_builtin_frame(splicer, &sighting, &slots, frame->sp + (entered ? 8 : 0));
        if (entered)
            v8_add_function(&splicer->output, entered, false);
    }
}

struct error *v8_splice(struct v8_process *process, const struct runtime_sample *sample,
                        struct script_stack *stack)
{
    struct splicer splicer = {
        {process, stack}, sample, sample->snapshot.size / sizeof(struct v8_frame)};
    bool has_begun = false;
    for (; sample->request && splicer.output.index < sample->native->count;
         splicer.output.index++) {
        enum code_origin origin =
            origin_of(sample->request, sample->native->frames[splicer.output.index].pc);
        if (origin == NATIVE_CODE)
            continue;
        if (!process->common.file->supported) {
            stack->in_runtime = true;
            break;
        }
        if (!has_begun)
            TRY(v8_begin_sample(process, sample));
        has_begun = true;
        add_frame(&splicer, origin);
    }
    TRY_ALLOC(!splicer.output.failed);
    return NULL;
}

struct error *v8_read_ahead(struct v8_process *process, const struct runtime_sample *sample)
{
    const struct unwind_request *request = sample->request;
    const struct register_set *registers = &request->registers;
    uint64_t pc = registers->values[REGISTER_PC], sp = request->stack.address;
    uint64_t fp = registers->values[request->architecture->frame_pointer], link[2];
    TRY(v8_begin_sample(process, sample));
    const uint8_t *bytes;
    for (struct slots slots; fp >= sp && (bytes = stack_find(&request->stack, fp, sizeof(link)));) {
        read_slots(&request->stack, fp, sp, &slots);
        const struct v8_sighting sighting = {sample->time, slots.closure};
        const struct v8_cached_code *cached = NULL;
        enum code_origin origin = holds_function(&slots) ? origin_of(request, pc) : NATIVE_CODE;
        if (origin == GENERATED_CODE)
            v8_find_machine_code(&process->cache, process->heap, &sighting, pc, &cached);
        if (!cached && looks_interpreted(&slots))
            v8_find_bytecode(&process->cache, process->heap, &sighting, slots.bytecode);
        else if (origin == BUILTIN_CODE)
            v8_function_in_builtin(&process->cache, process->heap, &sighting, pc);
        memcpy(link, bytes, sizeof(link));
        sp = fp + sizeof(link);
        fp = link[0];
        pc = (link[1] & request->architecture->address_mask) - 1;
    }
    return NULL;
}
