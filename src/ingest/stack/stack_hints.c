#include "ingest/stack/stack_hints.h"

enum { PAGE = 4096, LARGE_FRAME = 128 << 10 };

void tell_stack_top(const struct ingest_listener *listener, struct task *task,
                    const struct sample_record *sample, const struct unwind_result *unwound)
{
    /* A copy that ended too soon may have gone by the top of an earlier thread with this id. */
    bool ended_early = unwound->end == UNWIND_PAST_COPY && !sample->stack_cut;
    uint64_t top = ended_early ? UINT64_MAX : unwound->top;
    uint64_t sp = unwound->frames[unwound->count - 1].sp;
    if (!listener->stack_top || top <= sp || top == task->stack_top)
        return;
    task->stack_top = top;
    listener->stack_top(listener->context, task->tid, sp, top);
}

/* Registers are saved near either end of a frame. */
static struct large_frame inside_of(uint64_t bottom, uint64_t top)
{
    return (struct large_frame){(bottom + 2 * PAGE - 1) & -(uint64_t)PAGE,
                                (top - PAGE) & -(uint64_t)PAGE};
}

/* False unless the step from FRAME to its caller found the return address outside of LARGE. */
static bool find_return_address(const struct unwind_history *history,
                                const struct unwind_frame *frame, struct large_frame *large)
{
    const struct unwind_frame *caller = frame - 1;
    for (size_t i = caller->word_count; i < frame->word_count; i++) {
        struct stack_word word = history->inputs.words.items[i];
        if (word.address >= large->start && word.address < large->end)
            return false;
        /* Its upper bits may hold an authentication code. */
        if ((uint32_t)word.value == (uint32_t)(caller->pc + 1)) {
            large->return_slot = word.address;
            large->return_address = word.value;
        }
    }
    return large->return_slot != 0;
}

static struct large_frames find_large_frames(const struct unwind_result *unwound,
                                             const struct unwind_history *history)
{
    struct large_frames found = {0};
    size_t count = 0;
    for (const struct unwind_frame *frame = &unwound->frames[unwound->count - 1];
         frame > unwound->frames && count < ARRAY_SIZE(found.items); frame--) {
        struct large_frame large = inside_of(frame->sp, frame[-1].sp);
        if (frame[-1].sp >= frame->sp + LARGE_FRAME && frame[-1].flags & UNWIND_CALLS &&
            find_return_address(history, frame, &large))
            found.items[count++] = large;
    }
    /* The last frame's return address was not copied. With this hint, the next one will be. */
    uint64_t sp = unwound->frames[0].sp;
    if (unwound->end == UNWIND_PAST_COPY && unwound->missed >= sp + LARGE_FRAME &&
        count < ARRAY_SIZE(found.items))
        found.items[count] = inside_of(sp, unwound->missed);
    return found;
}

/* A signal's frame names its stack, within the first few words. False unless that is disarmed. */
static bool find_signal_stack(const struct sample_record *sample,
                              const struct unwind_result *unwound, struct large_frames *found)
{
    enum { REACH = 160, AUTODISARM_BIT = 31 };
    size_t trampoline = 1; /* it follows the outermost frame that was interrupted */
    while (trampoline < unwound->count &&
           !(unwound->frames[trampoline - 1].flags & UNWIND_INTERRUPTED))
        trampoline++;
    if (trampoline >= unwound->count || !sample->stack)
        return false;
    const struct stack_copy copy = {sample->stack, sample->stack_size, sample->stack_address,
                                    sample->gaps, sample->gap_count};
    uint64_t sp = unwound->frames[trampoline].sp;
    for (uint64_t offset = 0; offset < REACH; offset += 16) {
        struct {
            uint64_t base, flags, size;
        } named;
        const uint8_t *bytes = stack_find(&copy, sp + offset, sizeof(named));
        if (!bytes)
            break;
        memcpy(&named, bytes, sizeof(named));
        if (named.flags >> AUTODISARM_BIT & 1 && named.base && sp - named.base < named.size &&
            named.size <= UINT32_MAX) {
            found->signal_stack = named.base;
            found->signal_stack_size = named.size;
            return true;
        }
    }
    return false;
}

static void tell(const struct ingest_listener *listener, uint32_t tid,
                 const struct large_frames *found, struct told_frames *told)
{
    if (told->tid == tid && memcmp(&told->frames, found, sizeof(*found)) == 0)
        return;
    *told = (struct told_frames){tid, *found};
    listener->large_frames(listener->context, tid, found);
}

void tell_signal_stack(const struct ingest_listener *listener, uint32_t tid,
                       const struct sample_record *sample, const struct unwind_result *unwound,
                       struct told_frames *told)
{
    if (likely(unwound->end == UNWIND_ROOT) || !listener->large_frames)
        return;
    struct large_frames found = told->tid == tid ? told->frames : (struct large_frames){0};
    if (find_signal_stack(sample, unwound, &found))
        tell(listener, tid, &found, told);
}

void tell_large_frames(const struct ingest_listener *listener, uint32_t tid,
                       const struct sample_record *sample, const struct unwind_result *unwound,
                       const struct unwind_history *history, struct told_frames *told)
{
    bool past_copy = unwound->end == UNWIND_PAST_COPY;
    if (likely(sample->stack_size < LARGE_FRAME && !sample->gap_count &&
               !(past_copy && unwound->missed >= unwound->frames[0].sp + LARGE_FRAME)) ||
        !listener->large_frames)
        return;
    struct large_frames found = find_large_frames(unwound, history);
    if (!found.items[0].end && !past_copy) {
        /* A walk that was cut for another reason says nothing of the frames beyond. */
        if (unwound->end != UNWIND_ROOT && told->tid == tid && told->frames.items[0].end)
            return;
        found.runs_fibres = sample->stack_cut || (told->tid == tid && told->frames.runs_fibres);
    }
    if (told->tid == tid) {
        found.signal_stack = told->frames.signal_stack;
        found.signal_stack_size = told->frames.signal_stack_size;
    }
    tell(listener, tid, &found, told);
}
