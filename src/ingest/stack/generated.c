#include "ingest/stack/generated.h"

#include "ingest/stack/stacks.h"
#include "unwind/luajit.h"
#include "unwind/rows/jit_rows.h"

/* A record is read anew for each frame, and a deep stack may have one large record in them all. */
enum { SMALL_RECORD = 256, MOST_RECORD_BYTES = 512 << 10 };

/* The row that the process's jitdump gives for the walk's frame. */
static bool find_jitdump_row(const struct walk *walk, struct unwind_row *row)
{
    struct stack_builder *builder = walk->request->context;
    uint64_t address = walk->point.pc - !walk->point.interrupted;
    uint32_t module = 0;
    struct jit_frame_data data;
    error_destroy(process_jit_module(builder->tasks, builder->process, NULL, &module));
    if (!symbolizer_has_jitdump(builder->symbolizer, module))
        return false;
    walk->stack.inputs->incomplete = true;
    if (!symbolizer_jit_frame_data(builder->symbolizer, module, address, builder->time, &data))
        return false;
    if (data.size > SMALL_RECORD && (builder->jit_record_bytes += data.size) > MOST_RECORD_BYTES)
        return false;
    return jit_row(walk->architecture, &data, address, row);
}

static enum step_outcome step_by_bytes(struct walk *walk)
{
    struct stack_builder *builder = walk->request->context;
    walk->stack.inputs->incomplete |= walk->request->jit <= JIT_UNKNOWN;
    enum step_outcome outcome =
        builder->options->live
            ? live_code_step(&builder->live_code, builder->process, builder->time, walk)
            : STEP_DECLINED;
    return outcome == STEP_DECLINED && walk->request->jit == JIT_LUAJIT ? step_out_of_trace(walk)
                                                                        : outcome;
}

static enum step_outcome step_generated(const struct unwind_step *step, struct walk *walk)
{
    const struct stack_builder *builder = walk->request->context;
    struct runtime_process *runtime = builder->process->runtime;
    if (runtime && runtime->file->supported && runtime->file->type->step) {
        walk->stack.inputs->incomplete |= !runtime->file->type->own_code_step;
        enum step_outcome outcome = runtime->file->type->step(runtime, builder->time, walk);
        if (outcome != STEP_DECLINED)
            return outcome;
    }
    (void)step;
    struct unwind_row row;
    if (!find_jitdump_row(walk, &row))
        return step_by_bytes(walk);
    /* No linker or test suite has checked what a JIT compiler writes. */
    row.flags |= ROW_INFERRED;
    if (walk_by_row(walk, &row))
        return STEP_MOVED;
    return walk->end == UNWIND_BAD_ROWS ? step_by_bytes(walk) : STEP_ENDED;
}

/*
 * Other code may come to lie at an address, with no change of mappings, so a frame that depends on
 * the code is never reused. Those of a known runtime's callers don't: the frame pointer leads on.
 */
const struct unwind_step generated_code_step = {step_generated, .is_constant = true};
