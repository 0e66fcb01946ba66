/* Sending samples and notes to wick, and sending fewer in a storm. */
#pragma once

#include "capture/bpf/stack.h"

/* wick sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, MOST_SOURCES *METERS_PER_SOURCE);
    __type(key, __u32);
    __type(value, struct meter);
} meters SEC(".maps");

enum {
    BURST = 100000,         /* samples that one CPU may send at any rate, before thinning starts */
    TYPICAL_SIZE = 8192,    /* a larger sample counts as several */
    CROWDED_COPY = 16 << 10 /* a cut stack is better than a lost sample */
};

struct request {
    __u64 weight, detail[2];
    __u32 source;
    bool kernel_frames;
    bool elsewhere; /* the task is not the current one */
};

static __always_inline struct meter *meter_of(__u32 source, __u32 which)
{
    __u32 key = source * METERS_PER_SOURCE + which;
    return bpf_map_lookup_elem(&meters, &key);
}

static __always_inline __u64 ring_backlog(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* wick looks several times a second anyway, and each wake-up costs the target an interrupt. */
static __always_inline __u64 wakeup_flags(__u32 source, __u64 backlog, __u64 size)
{
    __u64 unit = settings.ring_size / 8;
    bool wake = settings.sources[source % MOST_SOURCES].urgent ||
                backlog / unit != (backlog + size + 2 * BPF_RINGBUF_HDR_SZ) / unit;
    return wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

/* Global, to be verified once. */
__noinline int count_loss(__u32 source, __u32 which, __u64 weight)
{
    struct meter *meter = meter_of(source, which);
    if (meter) {
        __sync_fetch_and_add(&meter->lost, 1);
        __sync_fetch_and_add(&meter->lost_weight, weight);
    }
    return 0;
}

/*
 * The weight to send for an occurrence of WEIGHT, or 0. Small occurrences add up until they reach a
 * line, and the one that crosses it is sent with all that weight, so each is chosen in proportion
 * to its own. The line is drawn at random, lest it keep step with a loop. It lies about FLOOR
 * ahead, and in a storm as far ahead as keeps the rate down.
 */
__noinline __u64 thin(__u32 source, __u32 which, __u64 weight, __u64 floor)
{
    struct meter *meter = meter_of(source, which);
    if (!meter)
        return 0;
    __sync_fetch_and_add(&meter->hits, 1);
    __sync_fetch_and_add(&meter->offered, weight);
    __u64 now = bpf_ktime_get_ns();
    __u64 interval = settings.thinned_interval * (1 + meter->last_size / TYPICAL_SIZE);
    __u64 limit = now + BURST * settings.thinned_interval;
    bool crowded = ring_backlog() > settings.ring_size / 2;
    bool storm = crowded || meter->busy_until + interval > limit;
    __u64 step = storm && meter->step > floor ? meter->step : floor;
    if (weight <= step / 2) {
        __u64 line = step / 2 + (step >> 8) * meter->line + ((step & 255) * meter->line >> 8);
        meter->thinned += step > floor;
        meter->carried += weight;
        if (meter->carried < line)
            return 0;
        meter->carried -= line;
        meter->line = bpf_get_prandom_u32() & 255;
        weight = line;
    }
    if (storm) {
        bool soon = now - meter->last_time < (crowded ? 16 * interval : interval);
        meter->step = soon ? step + step / 8 + 1 : step - step / 8;
    } else {
        meter->busy_until = (meter->busy_until > now ? meter->busy_until : now) + interval;
    }
    meter->last_time = now;
    return weight;
}

static __always_inline void describe_task(struct message *message, struct task_struct *task)
{
    message->time = bpf_ktime_get_ns();
    message->cpu = bpf_get_smp_processor_id();
    message->pid = pid_of(task);
    message->tid = tid_of(task);
    if (settings.pid_namespace && !message->tid) {
        struct task_state *state = find_state(task);
        message->pid = state ? state->pid : 0;
        message->tid = state ? state->tid : 0;
    }
}

/* The caller has set the source, the details and the name. */
static __always_inline void send_note(struct message *note, struct task_struct *task)
{
    describe_task(note, task);
    note->type = MESSAGE_NOTE;
    note->size = sizeof(*note);
    if (bpf_ringbuf_output(&ring, note, sizeof(*note),
                           wakeup_flags(note->source, ring_backlog(), sizeof(*note))))
        count_loss(note->source, 0, 0);
}

/* What is to be sent of the user stack. Its members are opaque to the verifier of the caller. */
struct plan {
    __u64 start, end;
    __u32 flags, chain;
};

static __always_inline void plan_user_stack(struct task_struct *task, bool elsewhere, __u64 backlog,
                                            struct plan *plan)
{
    if (!settings.user_frames || !has_user_stack(task))
        return;
    __u32 tid = tid_of(task);
    if (!tid || runs_32_bit_code(task)) {
        plan->flags = SAMPLE_USER | SAMPLE_FOREIGN;
        return;
    }
    __u64 sp = saved_register(task, SAVED_SP);
    struct extent extent = {0};
    if (!elsewhere)
        find_goroutine(task, sp, &extent);
    if (!extent.top)
        find_top(task, tid, sp, &extent);
    if (!extent.top)
        extent.top = elsewhere ? sp + STACK_COPY_LIMIT : end_of_memory(sp);
    __u64 limit = backlog > settings.ring_size / 4 * 3 ? CROWDED_COPY : STACK_COPY_LIMIT;
    *plan = (struct plan){sp - RED_ZONE, extent.top, SAMPLE_USER, extent.chain};
    if (extent.top - sp > limit)
        *plan = (struct plan){sp - RED_ZONE, sp + limit, SAMPLE_USER | SAMPLE_CUT, LONG_CHAIN};
}

/* Passes a value through a helper, so that the verifier need not go on once for each it may have.
 */
static __always_inline void forget_origin(struct plan *to, const struct plan *from)
{
    bpf_probe_read_kernel(to, sizeof(*to), from);
}

static __always_inline void fill_user_part(struct sample_message *sample, struct copy *copy,
                                           struct task_struct *task, const struct plan *plan)
{
    bpf_probe_read_kernel(sample->registers, sizeof(sample->registers),
                          (void *)bpf_task_pt_regs(task));
    sample->stack_address = plan->start;
    sample->stack_size = plan->end - plan->start;
    sample->chain_depth = 0;
    if (sample->flags & SAMPLE_UNCOPIED)
        return;
    copy->offset = sample->chain_offset;
    copy->frame = sample->registers[SAVED_FP];
    if (plan->chain)
        sample->chain_depth = copy_frame_chain(copy, sample->registers[SAVED_PC], plan->chain);
    sample->stack_offset = sample->chain_offset + sample->chain_depth * sizeof(__u64);
    sample->head.size = sample->stack_offset + sample->stack_size;
    copy->offset = sample->stack_offset;
    copy->start = plan->start;
    copy->end = plan->end;
    copy_user_memory(copy);
}

static __always_inline __u32 fill_kernel_chain(void *context, struct copy *copy,
                                               struct task_struct *task, bool elsewhere)
{
    const __u32 size = KERNEL_DEPTH * sizeof(__u64);
    void *chain = bpf_dynptr_data(&copy->room, sizeof(struct sample_message), size);
    if (!chain)
        return 0;
    long got = elsewhere ? bpf_get_task_stack(task, chain, size, 0)
                         : bpf_get_stack(context, chain, size, 0);
    return got > 0 ? (__u64)got / sizeof(__u64) : 0;
}

/* False if the ring is full, which is counted. */
static __always_inline bool send_sample(void *context, struct task_struct *task,
                                        const struct request *request)
{
    __u64 backlog = ring_backlog();
    struct plan draft = {0}, plan;
    plan_user_stack(task, request->elsewhere, backlog, &draft);
    forget_origin(&plan, &draft);
    __u64 copied = request->elsewhere ? 0 : plan.end - plan.start + plan.chain * sizeof(__u64);
    __u32 size = sizeof(struct sample_message) + KERNEL_DEPTH * sizeof(__u64) + copied + COPY_STEP;
    struct copy copy = {.start = 0};
    bpf_ringbuf_reserve_dynptr(&ring, size, 0, &copy.room);
    struct sample_message *sample = bpf_dynptr_data(&copy.room, 0, sizeof(*sample));
    if (!sample) {
        bpf_ringbuf_discard_dynptr(&copy.room, BPF_RB_NO_WAKEUP);
        count_loss(request->source, 0, request->weight);
        return false;
    }
    describe_task(&sample->head, task);
    bpf_probe_read_kernel(sample->head.name, TASK_NAME_SIZE, task->comm);
    sample->head.type = MESSAGE_SAMPLE;
    sample->head.source = request->source;
    sample->head.detail[0] = request->detail[0];
    sample->head.detail[1] = request->detail[1];
    sample->weight = request->weight;
    sample->flags = plan.flags | (request->elsewhere ? SAMPLE_UNCOPIED : 0);
    sample->kernel_depth = 0;
    if (settings.kernel_frames && request->kernel_frames)
        sample->kernel_depth = fill_kernel_chain(context, &copy, task, request->elsewhere);
    sample->chain_offset = sizeof(*sample) + sample->kernel_depth * sizeof(__u64);
    sample->head.size = sample->chain_offset;
    fill_user_part(sample, &copy, task, &plan);
    bpf_ringbuf_submit_dynptr(&copy.room, wakeup_flags(request->source, backlog, size));
    struct meter *meter = meter_of(request->source, 0);
    if (meter)
        meter->last_size = copied;
    return true;
}
