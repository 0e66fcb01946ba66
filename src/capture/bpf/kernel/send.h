/* Sending samples and notes to wick. */
#pragma once

#include "capture/bpf/kernel/stack.h"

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

enum { CROWDED_COPY = 16 << 10 }; /* a cut stack is better than a lost sample */

struct request {
    __u64 weight, detail[3];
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
                controls.slow_cpus[bpf_get_smp_processor_id() % MOST_CPUS] ||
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

static __always_inline void describe_task(struct message *message, struct task_struct *task)
{
    message->cpu = bpf_get_smp_processor_id();
    message->pid = pid_of(task);
    message->tid = tid_of(task);
    if (settings.pid_namespace && !message->tid) {
        struct task_state *state = find_state(task);
        message->pid = state ? state->pid : 0;
        message->tid = state ? state->tid : 0;
    }
}

/* The caller has set the rest. False if the ring is full. */
static __always_inline bool send_short(struct message *message, struct task_struct *task,
                                       enum message_type type)
{
    describe_task(message, task);
    message->type = type;
    message->size = sizeof(*message);
    return !bpf_ringbuf_output(&ring, message, sizeof(*message),
                               wakeup_flags(message->source, ring_backlog(), sizeof(*message)));
}

static __always_inline bool send_note(struct message *note, struct task_struct *task)
{
    note->time = bpf_ktime_get_ns();
    bool sent = send_short(note, task, MESSAGE_NOTE);
    if (!sent)
        count_loss(note->source, 0, 0);
    return sent;
}

/* What is to be sent of the user stack. Its members are opaque to the verifier of the caller. */
struct plan {
    __u64 start, end;
    __u32 flags, chain;
    __u64 task; /* as a plain number, which a global function can take */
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
    *plan = (struct plan){sp - RED_ZONE, extent.top, SAMPLE_USER, extent.chain, 0};
    if (extent.top - sp > limit)
        *plan = (struct plan){sp - RED_ZONE, sp + limit, SAMPLE_USER | SAMPLE_CUT, LONG_CHAIN, 0};
}

struct probe_traces {
    __u64 pc, sp, trampoline, hidden_return;
    __u64 caller, caller_sp; /* of the last call whose return is probed */
};

/* Passes a value through a helper, lest the verifier go on once for each that it may have. */
static __always_inline void forget_origin(struct plan *to, const struct plan *from)
{
    bpf_probe_read_kernel(to, sizeof(*to), from);
}

/*
 * A user probe runs the instruction that it displaced in a page of its own, and a probe of returns
 * sends them to the start of that page. Neither must show in a stack. Global, to be verified once.
 */
__noinline int see_through_probes(__u64 address, struct probe_traces *traces)
{
    enum { SLOT_SIZE = 16 };
    struct task_struct *task = (struct task_struct *)address;
    if (!traces || !bpf_core_field_exists(task->utask))
        return 0;
    struct uprobe_task *probed = BPF_CORE_READ(task, utask);
    __u64 moved = traces->pc - BPF_CORE_READ(probed, xol_vaddr);
    if (moved < SLOT_SIZE)
        traces->pc = BPF_CORE_READ(probed, vaddr) + moved;
    traces->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
    if (!traces->trampoline || !traces->caller)
        return 0;
    if (traces->pc - traces->trampoline < SLOT_SIZE) {
        traces->pc = traces->caller;
        traces->sp = traces->caller_sp;
    } else {
        traces->hidden_return =
            BPF_CORE_READ(probed, return_instances, orig_ret_vaddr) ?: traces->caller;
    }
    return 0;
}

static __always_inline void hide_probes(struct sample_message *sample, struct task_struct *task,
                                        const struct plan *plan)
{
    struct probe_traces traces = {.pc = sample->registers[SAVED_PC],
                                  .sp = sample->registers[SAVED_SP]};
    struct task_state *state = settings.leaks ? find_state(task) : NULL;
    if (state) {
        traces.caller = state->alloc_caller;
        traces.caller_sp = state->alloc_sp + PUSHED_BY_CALL;
    }
    see_through_probes(plan->task, &traces);
    sample->registers[SAVED_PC] = traces.pc;
    sample->registers[SAVED_SP] = traces.sp;
    sample->trampoline = traces.trampoline;
    sample->hidden_return = traces.hidden_return;
}

static __always_inline void fill_user_part(struct sample_message *sample, struct copy *copy,
                                           struct task_struct *task, const struct plan *plan)
{
    bpf_probe_read_kernel(sample->registers, sizeof(sample->registers),
                          (void *)bpf_task_pt_regs(task));
    sample->hidden_return = 0;
    if (settings.user_probes)
        hide_probes(sample, task, plan);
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
    draft.task = (__u64)task;
    forget_origin(&plan, &draft);
    __u64 copied = request->elsewhere ? 0 : plan.end - plan.start + plan.chain * sizeof(__u64);
    bool kernel_frames = settings.kernel_frames && request->kernel_frames;
    __u32 size = sizeof(struct sample_message) + kernel_frames * KERNEL_DEPTH * sizeof(__u64) +
                 copied + COPY_SLACK;
    struct copy copy = {.start = 0};
    bpf_ringbuf_reserve_dynptr(&ring, size, 0, &copy.room);
    struct sample_message *sample = bpf_dynptr_data(&copy.room, 0, sizeof(*sample));
    if (!sample) {
        bpf_ringbuf_discard_dynptr(&copy.room, BPF_RB_NO_WAKEUP);
        count_loss(request->source, 0, request->weight);
        return false;
    }
    sample->head.time = bpf_ktime_get_ns();
    describe_task(&sample->head, task);
    bpf_probe_read_kernel(sample->head.name, TASK_NAME_SIZE, task->comm);
    sample->head.type = MESSAGE_SAMPLE;
    sample->head.source = request->source;
    sample->head.detail[0] = request->detail[0];
    sample->head.detail[1] = request->detail[1];
    sample->head.detail[2] = request->detail[2];
    sample->weight = request->weight;
    sample->flags = plan.flags | (request->elsewhere ? SAMPLE_UNCOPIED : 0);
    sample->kernel_depth = 0;
    if (kernel_frames)
        sample->kernel_depth = fill_kernel_chain(context, &copy, task, request->elsewhere);
    sample->chain_offset = sizeof(*sample) + sample->kernel_depth * sizeof(__u64);
    sample->head.size = sample->chain_offset;
    fill_user_part(sample, &copy, task, &plan);
    bpf_ringbuf_submit_dynptr(&copy.room, wakeup_flags(request->source, backlog, size));
    return true;
}
