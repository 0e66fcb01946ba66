/* How much of a task's user stack is live, and copying it. */
#pragma once

#include "capture/bpf/kernel/target.h"

enum { MAIN_STACK_GAP = 128 << 20, SHORT_CHAIN = 256, LONG_CHAIN = 4096 };
enum { VDSO_BYTES = 8192, COPY_SLACK = COPY_STEP / 8, LARGE_FRAME = 128 << 10 };
enum { CROWDED_COPY = 16 << 10 }; /* a cut stack is better than a lost sample */

enum top_kind {
    TOP_KNOWN,
    TOP_OF_SIGNAL_STACK,
    TOP_DISTANT, /* the thread's, but so far off that sp may be on another stack */
    TOP_UNKNOWN, /* only where the memory ends */
};

/* By thread: the address from which the unwinder needed nothing more. wick writes it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u32);
    __type(value, __u64);
} tops SEC(".maps");

struct extent {
    __u64 top;   /* 0 if unknown */
    __u64 chain; /* how many frame pointers to follow, for callers that lie on another stack */
    enum top_kind kind;
};

/* A record that is being filled in the ring. */
struct copy {
    struct bpf_dynptr room;
    /* The programs are short of stack, and the chain of frames is copied first. */
    union {
        __u64 frame, start;
    };
    __u64 end, offset;
    struct copy_gaps gaps;
};

/* Kernel threads have none, nor has a task while exec replaces its memory or exit frees it. */
static __always_inline bool has_user_stack(struct task_struct *task)
{
    return !(task->flags & PF_KTHREAD) && task->mm->end_code && saved_register(task, SAVED_PC);
}

/* Go keeps its goroutine in a register, and a goroutine starts with the bounds of its stack. */
static __always_inline void find_goroutine(struct task_struct *task, __u64 sp,
                                           struct extent *extent)
{
    __u64 bounds[2], goroutine = saved_register(task, SAVED_GOROUTINE);
    if (goroutine < 0x10000 || goroutine % 8 ||
        bpf_probe_read_user(bounds, sizeof(bounds), (void *)goroutine))
        return;
    __u64 size = bounds[1] - bounds[0];
    if (size > 1 << 30)
        return;
    /* To read the clock, Go moves its stack pointer to the thread's own stack. */
    if (saved_register(task, SAVED_FP) - bounds[0] < size)
        extent->chain = SHORT_CHAIN;
    if (sp - bounds[0] >= size)
        return;
    extent->chain = SHORT_CHAIN;
    /* The stacks of Go's scheduler have other sizes, and their bounds are only estimates. */
    if (!(size & (size - 1)) && bounds[0] % 2048 == 0)
        extent->top = bounds[1];
}

static __always_inline bool tops_stack(__u64 top, __u64 sp)
{
    return top - sp <= STACK_COPY_LIMIT;
}

static __always_inline void find_top(struct task_struct *task, __u32 tid, __u64 sp,
                                     struct extent *extent)
{
    __u64 main_top = task->mm->start_stack;
    /* Its caller may be Go, from another stack, and the goroutine's register may be in use. */
    if (saved_register(task, SAVED_PC) - (__u64)task->mm->context.vdso < VDSO_BYTES)
        extent->chain = SHORT_CHAIN;
    if (sp - task->sas_ss_sp < task->sas_ss_size) {
        extent->top = task->sas_ss_sp + task->sas_ss_size;
        extent->kind = TOP_OF_SIGNAL_STACK;
        extent->chain = SHORT_CHAIN;
    } else if (main_top - sp < MAIN_STACK_GAP) {
        extent->top = main_top + sizeof(__u64);
    } else {
        /* C libraries put a thread's control block just above its stack. */
        __u64 block = task->THREAD_POINTER, *learnt = bpf_map_lookup_elem(&tops, &tid);
        if (tops_stack(block, sp))
            extent->top = block;
        else
            extent->chain = SHORT_CHAIN;
        __u64 top = learnt ? *learnt : 0;
        if (top > sp && tops_stack(top, sp) && (!extent->top || top < extent->top))
            extent->top = top;
        if (!extent->top && task->pid != task->tgid && block - sp < MAIN_STACK_GAP) {
            extent->top = block;
            extent->kind = TOP_DISTANT;
        }
    }
}

static long stop_at_absent_page(__u32 index, void *argument)
{
    char byte;
    return bpf_probe_read_user(&byte, 1, (char *)*(__u64 *)argument + (__u64)index * COPY_STEP) !=
           0;
}

/* For a stack that nothing describes, such as a fibre's: where the memory above SP ends. */
static __always_inline __u64 end_of_memory(__u64 sp)
{
    __u64 next = (sp | (COPY_STEP - 1)) + 1;
    __u64 tried = bpf_loop(STACK_COPY_LIMIT / COPY_STEP + 2, stop_at_absent_page, &next, 0);
    return next + (tried - 1) * COPY_STEP;
}

/* The verifier wants a constant SLICE_SIZE. An absent page fails the read, and zeroes all SIZE. */
static __always_inline bool read_range(struct copy *copy, __u64 from, __u64 size, __u64 skipped,
                                       const __u64 slice_size)
{
    void *slice = bpf_dynptr_data(&copy->room, copy->offset + (from - copy->start), slice_size);
    OPAQUE(size);
    return slice && size <= slice_size &&
           !bpf_probe_read_user(slice, size, (void *)(from + skipped));
}

/* No piece spans two pages. */
static __always_inline long copy_piece(struct copy *copy, __u32 index, __u64 skipped,
                                       const __u64 step)
{
    __u64 aligned = (copy->start & -step) + index * step;
    __u64 from = aligned < copy->start ? copy->start : aligned;
    __u64 to = aligned + step < copy->end ? aligned + step : copy->end;
    read_range(copy, from, to - from, skipped, step);
    return 0;
}

/* Without branches, each of which the verifier would follow. */
static __always_inline __u64 skipped_before(const struct copy *copy, __u64 page)
{
    __u64 skipped = 0;
#pragma unroll
    for (int i = 0; i < MOST_GAPS; i++) {
        __u64 gap = copy->gaps.items[i], applies = gap % COPY_STEP - page - 1;
        OPAQUE(applies);
        applies = (__s64)applies >> 63;
        OPAQUE(applies);
        skipped += gap & -(__u64)COPY_STEP & applies;
    }
    return skipped;
}

static long copy_page(__u32 index, void *copy)
{
    return copy_piece(copy, index, skipped_before(copy, index), COPY_STEP);
}

static long copy_scrap(__u32 index, void *copy)
{
    return copy_piece(copy, index, 0, COPY_SLACK);
}

static __always_inline __u64 count_pieces(const struct copy *copy, const __u64 step)
{
    __u64 count = (copy->end - (copy->start & -step) + step - 1) / step;
    /* The kernel looks at all 64 bits of a count, where clang would leave the upper ones unset. */
    OPAQUE(count);
    return count;
}

/*
 * Each read waits for memory anew, so one is much quicker than several. False if it failed. Each
 * size has a read of its own: one that sees slices of several sizes takes 0.1 s more to verify.
 */
static __always_inline bool copy_at_once(struct copy *copy)
{
    __u64 size = copy->end - copy->start;
    bool copied = false;
#pragma unroll
    for (__u64 step = COPY_SLACK; step <= COPY_STEP; step += COPY_SLACK)
        if (size <= step && size > step - COPY_SLACK)
            copied = read_range(copy, copy->start, size, 0, step);
    return copied;
}

/* The room must reach COPY_SLACK past the end of the copy, for the last slice. */
static __always_inline void copy_user_memory(struct copy *copy)
{
    __u64 end = copy->end,
          skipped = skipped_before(copy, end / COPY_STEP - copy->start / COPY_STEP);
    if (end - copy->start >= COPY_STEP || skipped) {
        copy->end &= -(__u64)COPY_STEP;
        bpf_loop(count_pieces(copy, COPY_STEP), copy_page, copy, 0);
        copy->offset += copy->end - copy->start;
        copy->start = copy->end + skipped;
        copy->end = end + skipped;
    }
    if (!copy_at_once(copy))
        bpf_loop(count_pieces(copy, COPY_SLACK), copy_scrap, copy, 0);
}

static long follow_frame(__u32 index, void *argument)
{
    struct copy *copy = argument;
    __u64 frame[2];
    if (!copy->frame || copy->frame % 8 ||
        bpf_probe_read_user(frame, sizeof(frame), (void *)copy->frame) || !frame[1])
        return 1;
    copy->frame = frame[0] == copy->frame ? 0 : frame[0];
    return bpf_dynptr_write(&copy->room, copy->offset + (index + 1) * sizeof(__u64), &frame[1],
                            sizeof(__u64), 0) != 0;
}

/* Writes PC and the return addresses above it, CAPACITY at most, and says how many. */
static __always_inline __u32 copy_frame_chain(struct copy *copy, __u64 pc, __u32 capacity)
{
    bpf_dynptr_write(&copy->room, copy->offset, &pc, sizeof(pc), 0);
    return bpf_loop(capacity, follow_frame, copy, 0);
}
