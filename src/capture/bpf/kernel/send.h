/* Sending a message to wick: as a note, or as a sample with the task's registers and stack. */
#pragma once

#include "capture/bpf/kernel/gaps.h"

/* wick sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 4096);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, MOST_COLLECTORS *EVENTS_PER_COLLECTOR);
    __type(key, __u32);
    __type(value, struct event_counts);
} counts_by_event SEC(".maps");

enum { FETCH_LIMIT = 8 << 20 }; /* of a stack that wick copies, and so takes no room in the ring */

struct request {
    struct packet packet; /* the sender fills its message */
    __u64 weight;         /* that is lost if the ring is full */
    __u32 flags; /* SAMPLE_UNCOPIED if the task is not the current one; SAMPLE_IN_HANDLER */
    bool kernel_frames;
};

static __always_inline struct event_counts *counts_of(__u32 collector, __u32 which)
{
    __u32 key = collector * EVENTS_PER_COLLECTOR + which;
    return bpf_map_lookup_elem(&counts_by_event, &key);
}

static __always_inline __u64 ring_backlog(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

/* wick looks several times a second anyway, and each wake-up costs the target an interrupt. */
static __always_inline __u64 wakeup_when_filling(__u64 backlog, __u64 size)
{
    __u64 unit = settings.ring_size / 8;
    bool wake = backlog / unit != (backlog + size + 2 * BPF_RINGBUF_HDR_SZ) / unit;
    return wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

static __always_inline __u64 wakeup_flags(__u32 collector, __u64 backlog, __u64 size)
{
    return settings.collectors[collector % MOST_COLLECTORS].urgent
               ? BPF_RB_FORCE_WAKEUP
               : wakeup_when_filling(backlog, size);
}

/* For what a language runtime sends ahead of a sample. Negative if the ring is full. */
static __always_inline long send_ahead(struct packet *packet, __u64 size)
{
    packet->size = size;
    return bpf_ringbuf_output(&ring, packet, size, wakeup_when_filling(ring_backlog(), size));
}

/* On failure, BYTES are all zero. It has no branch for the verifier to follow. */
static __always_inline bool read_user(void *bytes, __u64 size, __u64 address)
{
    __u64 failed = (__u64)bpf_probe_read_user(bytes, size, (void *)address) >> 63;
    OPAQUE(failed);
    return (failed ^ 1) & 1;
}

/*
 * Of the language runtime that the current task runs; see python.h. All give 0 if there is none.
 * Either of the last two must get what the first gave. It is a call of its own to save stack.
 */
__noinline int enter_runtime(void);
__noinline int send_snapshot(__u32 entered); /* SAMPLE_SNAPSHOT if it was sent */
__noinline __u64 hash_script_callers(__u32 entered);
/* Likewise, in v8.h. The second gives a sample's flags, or else a hash of the callers. */
__noinline int enter_javascript(void);
__noinline __u64 walk_javascript(__u32 entered, bool only_hashes);
static __always_inline void forget_javascript(__u32 pid);

/* Global, to be verified once. */
__noinline int count_loss(__u32 collector, __u32 which, __u64 weight)
{
    struct event_counts *counts = counts_of(collector, which);
    if (counts) {
        __sync_fetch_and_add(&counts->lost, 1);
        __sync_fetch_and_add(&counts->lost_weight, weight);
    }
    return 0;
}

static __always_inline void describe_task(struct packet *packet, struct task_struct *task)
{
    packet->cpu = bpf_get_smp_processor_id();
    packet->pid = pid_of(task);
    packet->tid = tid_of(task);
    if (settings.pid_namespace && !packet->tid) {
        struct task_state *state = find_state(task);
        packet->pid = state ? state->pid : 0;
        packet->tid = state ? state->tid : 0;
    }
}

/* Dated now, unless NOTE has a time. If the ring is full, this counts WEIGHT as lost: false. */
static __always_inline bool send_note(struct packet *note, struct task_struct *task, __u64 weight)
{
    if (!note->time)
        note->time = bpf_ktime_get_ns();
    describe_task(note, task);
    note->form = PACKET_NOTE;
    note->size = sizeof(*note);
    __u32 collector = note->message.collector;
    if (!bpf_ringbuf_output(&ring, note, sizeof(*note),
                            wakeup_flags(collector, ring_backlog(), sizeof(*note))))
        return true;
    count_loss(collector, 0, weight);
    return false;
}

static __always_inline void plan_user_stack(struct task_struct *task, bool elsewhere,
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
    __u64 present = sp + STACK_COPY_LIMIT;
    if (!elsewhere && (!extent.top || extent.kind == TOP_DISTANT))
        present = end_of_memory(sp);
    *plan = (struct plan){.start = sp - RED_ZONE,
                          .end = extent.top ?: present,
                          .tid = tid,
                          .present = present - (sp - RED_ZONE),
                          .flags = SAMPLE_USER | (elsewhere ? SAMPLE_UNCOPIED : 0),
                          .chain = extent.chain,
                          .top_kind = extent.top ? extent.kind : TOP_UNKNOWN};
    if (elsewhere && plan->end - sp > FETCH_LIMIT) {
        plan->end = sp + FETCH_LIMIT;
        plan->flags |= SAMPLE_CUT;
    }
}

struct probe_traces {
    __u64 pc, sp, trampoline, hidden_return;
    __u64 caller, caller_sp; /* of the last call whose return is probed */
};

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

static __always_inline void hide_probes(struct sample_packet *sample, struct task_struct *task,
                                        const struct plan *plan)
{
    struct probe_traces traces = {.pc = sample->registers[SAVED_PC],
                                  .sp = sample->registers[SAVED_SP]};
    struct task_state *state = settings.alloc_collector ? find_state(task) : NULL;
    if (state && state->alloc.flags & ALLOC_AWAITED) {
        traces.caller = state->alloc.caller;
        traces.caller_sp = state->alloc.sp + PUSHED_BY_CALL;
    }
    see_through_probes(plan->task, &traces);
    sample->registers[SAVED_PC] = traces.pc;
    sample->registers[SAVED_SP] = traces.sp;
    sample->trampoline = traces.trampoline;
    sample->hidden_return = traces.hidden_return;
}

static __always_inline void fill_user_part(struct sample_packet *sample, struct copy *copy,
                                           struct task_struct *task, const struct plan *plan)
{
    bpf_probe_read_kernel(sample->registers, sizeof(sample->registers),
                          (void *)bpf_task_pt_regs(task));
    sample->hidden_return = 0;
    if (settings.user_probes)
        hide_probes(sample, task, plan);
    sample->stack_address = plan->start;
    sample->stack_size = plan->end - plan->start;
    sample->gaps = copy->gaps;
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
    void *chain = bpf_dynptr_data(&copy->room, sizeof(struct sample_packet), size);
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
    __u32 collector = request->packet.message.collector;
    bool elsewhere = request->flags & SAMPLE_UNCOPIED;
    __u32 flags =
        request->flags | (settings.user_frames && !elsewhere ? send_snapshot(enter_runtime()) : 0);
    if (settings.user_frames && !elsewhere)
        flags |= walk_javascript(enter_javascript(), false);
    __u64 backlog = ring_backlog();
    struct plan plan = {0};
    struct copy copy = {.start = 0};
    plan_user_stack(task, elsewhere, &plan);
    plan.task = as_number(task);
    if (plan.top_kind != TOP_KNOWN && !elsewhere)
        add_interrupted_stack(&plan, &copy.gaps);
    fit_plan(&plan, &copy.gaps, backlog);
    __u64 copied = elsewhere ? 0 : plan.end - plan.start + plan.chain * sizeof(__u64);
    /* Only its kernel frames tell whether the idle task is at work for an interrupt. */
    bool kernel_frames = request->kernel_frames &&
                         (settings.kernel_frames || (settings.scope == SCOPE_SYSTEM && !task->pid));
    __u32 size = sizeof(struct sample_packet) + kernel_frames * KERNEL_DEPTH * sizeof(__u64) +
                 copied + COPY_SLACK;
    bpf_ringbuf_reserve_dynptr(&ring, size, 0, &copy.room);
    struct sample_packet *sample = bpf_dynptr_data(&copy.room, 0, sizeof(*sample));
    if (!sample) {
        bpf_ringbuf_discard_dynptr(&copy.room, BPF_RB_NO_WAKEUP);
        count_loss(collector, 0, request->weight);
        return false;
    }
    sample->head.time = bpf_ktime_get_ns();
    describe_task(&sample->head, task);
    sample->head.form = PACKET_SAMPLE;
    sample->head.message = request->packet.message;
    bpf_probe_read_kernel(sample->name, COMM_SIZE, task->comm);
    sample->cgroup = elsewhere ? 0 : bpf_get_current_cgroup_id();
    sample->flags = plan.flags | flags;
    sample->kernel_depth = 0;
    if (kernel_frames)
        sample->kernel_depth = fill_kernel_chain(context, &copy, task, elsewhere);
    sample->chain_offset = sizeof(*sample) + sample->kernel_depth * sizeof(__u64);
    sample->head.size = sample->chain_offset;
    fill_user_part(sample, &copy, task, &plan);
    if (request->flags & SAMPLE_TIMED)
        sample->head.message.hit.duration = bpf_ktime_get_ns() - request->packet.time;
    bpf_ringbuf_submit_dynptr(&copy.room, sample->flags & SAMPLE_URGENT
                                              ? BPF_RB_FORCE_WAKEUP
                                              : wakeup_flags(collector, backlog, size));
    if (!elsewhere)
        charge_cpu_time();
    return true;
}
