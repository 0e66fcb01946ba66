/*
 * Which parts of a large stack are copied. The unwinder needs only a few words at each end of a
 * frame, so a copy may jump over whole pages: over the inside of a frame that wick knows to be
 * large, from a signal stack to the stack that it interrupted, and, when a stack is too long all
 * the same, to the outermost frames, in case one large frame lies between.
 */
#pragma once

#include "capture/bpf/kernel/stack.h"

enum { OUTER_COPY = 128 << 10, SIGNAL_FRAME_REACH = 32 << 10 };

/* By thread. wick writes it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 512);
    __type(key, __u32);
    __type(value, struct frame_insides);
} large_frames SEC(".maps");

/* What is to be sent of the user stack. */
struct plan {
    __u64 start, end; /* once it is fitted, `end` is as if the copy had no gaps */
    __u32 tid;
    __u32 present; /* with TOP_DISTANT: how many bytes from `start` on are in memory */
    __u32 flags;   /* enum sample_flags */
    __u16 chain;   /* how many frame pointers to follow */
    __u16 top_kind;
    __u64 task; /* as a plain number, which a global function can take */
};

struct gap_maker {
    struct copy_gaps *gaps;
    __u64 first_page;
    __u64 from;    /* where the copy last resumed */
    __u64 skipped; /* by all its gaps; it wraps if the copy jumps downwards */
};

static __always_inline __u64 page_of(__u64 address)
{
    return address & -(__u64)COPY_STEP;
}

/* AT and TO are multiples of COPY_STEP. A slot that is left unused skips nothing. */
static __always_inline void add_gap(struct gap_maker *maker, const int slot, __u64 at, __u64 to)
{
    maker->gaps->items[slot] = (to - at) | (at - maker->skipped - maker->first_page) / COPY_STEP;
    maker->skipped += to - at;
    maker->from = to;
}

struct signal_search {
    __u64 base, size; /* of the signal stack */
    __u64 found;
};

/* The kernel's frame names the signal stack. It lies below saved state, whose size varies. */
static long find_signal_frame(__u32 index, void *argument)
{
    struct signal_search *search = argument;
    __u64 named[3], address = ((search->base + search->size) & -16ULL) - (index + 2ULL) * 16;
    if (bpf_probe_read_user(named, sizeof(named), (void *)address))
        return 1;
    if (named[0] != search->base || named[2] != search->size)
        return 0;
    bpf_probe_read_user(&search->found, sizeof(search->found),
                        (void *)(address + SIGNAL_STACK_TO_SAVED_SP));
    return 1;
}

/* Global, as is fit_plan: a program and all that it calls at once share 512 bytes of stack. */
__noinline int add_interrupted_stack(struct plan *plan, struct copy_gaps *gaps)
{
    if (!plan || !gaps)
        return 0;
    struct task_struct *task = (struct task_struct *)plan->task;
    struct signal_search search = {BPF_CORE_READ(task, sas_ss_sp),
                                   BPF_CORE_READ(task, sas_ss_size)};
    if (plan->top_kind != TOP_OF_SIGNAL_STACK) {
        __u32 tid = plan->tid;
        struct frame_insides *known = bpf_map_lookup_elem(&large_frames, &tid);
        if (!known || plan->start + RED_ZONE - known->signal_stack >= known->signal_stack_size)
            return 0;
        search.base = known->signal_stack;
        search.size = known->signal_stack_size;
    }
    if (search.base + search.size - plan->start > STACK_COPY_LIMIT / 4)
        return 0;
    bpf_loop(SIGNAL_FRAME_REACH / 16, find_signal_frame, &search, 0);
    __u64 sp = search.found, top = BPF_CORE_READ(task, mm, start_stack) + sizeof(__u64);
    if (top - sp >= MAIN_STACK_GAP)
        top = BPF_CORE_READ(task, THREAD_POINTER);
    if (!sp || top - sp >= MAIN_STACK_GAP)
        return 0;
    add_gap(&(struct gap_maker){gaps, page_of(plan->start)}, 0,
            page_of(search.base + search.size + COPY_STEP - 1), page_of(sp - RED_ZONE));
    plan->end = top;
    plan->top_kind = TOP_OF_SIGNAL_STACK;
    return 0;
}

/* A frame is still there if its return address is. */
static __always_inline void skip_large_frames(struct plan *plan, struct gap_maker *maker,
                                              __u64 limit)
{
    __u32 tid = plan->tid;
    struct frame_insides *known = bpf_map_lookup_elem(&large_frames, &tid);
    if (!known)
        return;
    if (known->runs_fibres && plan->top_kind == TOP_DISTANT) {
        plan->top_kind = TOP_UNKNOWN;
        plan->end = plan->start + plan->present;
    }
#pragma unroll
    for (int i = 0; i < MOST_LARGE_FRAMES; i++) {
        struct frame_inside *frame = &known->items[i];
        __u64 word = 0, start = frame->start, end = frame->end;
        if (start <= maker->from || end <= start || end >= plan->end ||
            start - maker->skipped - plan->start > limit / 2)
            continue;
        bpf_probe_read_user(&word, sizeof(word), (void *)frame->return_slot);
        if (word == frame->return_address)
            add_gap(maker, 1 + i, start, end);
    }
}

/* For a copy that does not fit in LIMIT. */
static __always_inline void keep_both_ends(struct plan *plan, struct gap_maker *maker, __u64 limit)
{
    __u64 inner_end = page_of(plan->start + limit - OUTER_COPY) + maker->skipped;
    plan->chain = LONG_CHAIN;
    if (plan->top_kind == TOP_DISTANT && !maker->skipped &&
        plan->start + plan->present < inner_end) {
        inner_end = plan->start + plan->present;
        plan->chain = SHORT_CHAIN;
    }
    if (limit > CROWDED_COPY && plan->top_kind != TOP_UNKNOWN && inner_end > maker->from)
        add_gap(maker, MOST_GAPS - 1, inner_end, page_of(plan->end - OUTER_COPY));
    else
        plan->end = plan->start + RED_ZONE + limit + maker->skipped;
}

/*
 * Shortens PLAN to what the ring can take at this BACKLOG. Global, to be verified once, and so that
 * the verifier of the caller does not go on once for each plan that there may be.
 */
__noinline int fit_plan(struct plan *plan, struct copy_gaps *gaps, __u64 backlog)
{
    if (!plan || !gaps || plan->flags & SAMPLE_UNCOPIED ||
        (!gaps->items[0] && plan->end - plan->start <= CROWDED_COPY))
        return 0;
    __u64 limit = backlog > settings.ring_size / 4 * 3 ? CROWDED_COPY : STACK_COPY_LIMIT;
    struct gap_maker maker = {gaps, page_of(plan->start), .skipped = page_of(gaps->items[0])};
    maker.from = maker.first_page + gaps->items[0] % COPY_STEP * COPY_STEP + maker.skipped;
    if (plan->end - maker.from > LARGE_FRAME)
        skip_large_frames(plan, &maker, limit);
    if (plan->end - maker.skipped - plan->start > RED_ZONE + limit) {
        /* A stack that is too long anyway is the first to give way. */
        if (limit > CROWDED_COPY && backlog > settings.ring_size / 4)
            limit = OUTER_COPY + OUTER_COPY / 2;
        plan->flags |= SAMPLE_CUT | (limit < STACK_COPY_LIMIT ? SAMPLE_CROWDED : 0);
        keep_both_ends(plan, &maker, limit);
    }
    plan->end -= maker.skipped;
    return 0;
}
