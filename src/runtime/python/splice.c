#include "runtime/python/splice.h"

#define GAP_NAME "[unknown Python frames]"

struct stacks {
    const struct runtime_process *process;
    const struct unwind_result *native;
    const struct python_frame *frames; /* innermost first */
    size_t count;
    bool is_late;
};

void python_splice_deinit(struct python_splice *splice)
{
    vector_deinit(&splice->calls);
    vector_deinit(&splice->places);
}

static bool runs_bytecode(const struct stacks *stacks, size_t index)
{
    return python_is_interpreter((const struct python_file *)stacks->process->file,
                                 stacks->native->frames[index].pc - stacks->process->bias);
}

/* Frames whose entry was not read go with the gap, which is the outermost. */
static bool begins_call(const struct stacks *stacks, size_t index)
{
    return index == stacks->count - 1 || stacks->frames[index].flags & PYTHON_ENTRY;
}

/* Moves *PLACE on to just past the native frame that holds ANCHOR. */
static bool find_anchor(const struct stacks *stacks, uint64_t anchor, uint32_t *place)
{
    const struct unwind_frame *native = stacks->native->frames;
    if (stacks->native->end != UNWIND_ROOT && !*place && anchor >= native[0].sp)
        return true;
    for (size_t i = MAX(*place, 1); i < stacks->native->count; i++) {
        if (anchor >= native[i].sp && anchor < native[i - 1].sp) {
            *place = (uint32_t)i + 1;
            return !stacks->is_late || runs_bytecode(stacks, i);
        }
    }
    return false;
}

/* Gives how many entries it has placed, from the outermost on. */
static size_t place_by_anchors(struct python_splice *splice, const struct stacks *stacks)
{
    uint32_t place = 0;
    size_t placed = 0;
    for (size_t i = stacks->count; i--;) {
        if (!begins_call(stacks, i))
            continue;
        if (stacks->frames[i].flags != PYTHON_ENTRY ||
            !find_anchor(stacks, stacks->frames[i].anchor, &place))
            break;
        splice->places.items[placed++] = place;
    }
    return placed;
}

/*
 * The innermost call may have no frame yet, or any more. If there are still more calls, or either
 * stack lacks its root, the outer ones are those without partners, as under a greenlet.
 */
static void place_in_order(struct python_splice *splice, const struct stacks *stacks)
{
    size_t calls = splice->calls.count, entries = splice->places.count;
    bool from_root = stacks->native->end == UNWIND_ROOT &&
                     stacks->frames[stacks->count - 1].flags == PYTHON_ENTRY &&
                     (stacks->is_late || calls <= entries + 1);
    for (size_t i = 0; i < entries; i++) {
        if (from_root)
            splice->places.items[i] = splice->calls.items[MIN(i, calls - 1)] + 1;
        else
            splice->places.items[i] =
                calls + i < entries ? 0 : splice->calls.items[calls + i - entries] + 1;
    }
}

static uint32_t gap_location(struct profile *profile)
{
    const struct frame frame = {profile_intern_string(profile, GAP_NAME), .kind = FRAME_JIT,
                                .flags = FRAME_SCRIPT | FRAME_UNNAMED};
    return profile_intern_named(profile, 0, &frame, 1);
}

/* Room for the frames must be there. */
static void add_frames(const struct python_splice *splice, struct python_codes *codes,
                       const struct stacks *stacks, struct script_stack *stack)
{
    size_t entries = 0;
    bool in_gap = false;
    for (size_t i = stacks->count; i--;) {
        const struct python_frame *frame = &stacks->frames[i];
        uint32_t location = 0;
        entries += begins_call(stacks, i);
        enum frame_finding finding =
            frame->stamp ? python_codes_locate(codes, stacks->process, frame, &location)
            : frame->flags & PYTHON_GAP ? FRAME_IS_UNKNOWN
                                        : FRAME_IS_INTERNAL;
        if (finding == FRAME_IS_INTERNAL || (finding == FRAME_IS_UNKNOWN && in_gap))
            continue;
        in_gap = finding == FRAME_IS_UNKNOWN;
        stack->has_gap |= in_gap;
        stack->frames.items[stack->frames.count++] =
            (struct script_frame){splice->places.items[entries - 1],
                                  in_gap ? gap_location(stacks->process->profile) : location};
    }
}

struct error *python_splice(struct python_splice *splice, struct python_codes *codes,
                            const struct runtime_process *process,
                            const struct runtime_sample *sample, struct script_stack *stack)
{
    const struct stacks stacks = {process, sample->native, sample->snapshot.bytes,
                                  sample->snapshot.size / sizeof(struct python_frame),
                                  sample->snapshot.is_late};
    splice->calls.count = 0;
    for (size_t i = 0; i < stacks.native->count; i++)
        if (runs_bytecode(&stacks, i))
            TRY_ALLOC(vector_push(&splice->calls, (uint32_t)i));
    stack->in_runtime = splice->calls.count > 0;
    if (!stacks.count || !process->file->supported)
        return NULL;
    size_t entries = 0;
    for (size_t i = 0; i < stacks.count; i++)
        entries += begins_call(&stacks, i);
    TRY_ALLOC(vector_resize(&splice->places, entries) &&
              vector_reserve(&stack->frames, stacks.count));
    size_t placed = place_by_anchors(splice, &stacks);
    if (placed < entries) {
        /* If even the outermost anchor lies elsewhere, these are the frames of some other time. */
        const struct python_frame *root = &stacks.frames[stacks.count - 1];
        if (!splice->calls.count || (!placed && root->flags == PYTHON_ENTRY && root->anchor &&
                                     (stacks.is_late || entries == 1)))
            return NULL;
        place_in_order(splice, &stacks);
    }
    add_frames(splice, codes, &stacks, stack);
    stack->in_runtime = stack->frames.count > 0;
    return NULL;
}
