/*
 * Time off the CPU. Every switch is reported, so totals are exact even where stacks are not.
 *
 * A kernel may leave a tracepoint's programs out at some switches, and count that nowhere. A task
 * is then found on a CPU without having arrived, or arrives without having left. The time that the
 * scheduler has charged it since tells when that switch was.
 */
#pragma once

#include "capture/bpf/kernel/storm.h"

static __always_inline bool note_thread(struct task_struct *task, enum message_type type)
{
    struct packet note = {.message = {type, settings.wait_collector - 1}};
    return send_note(&note, task, 0);
}

static __always_inline bool note_wait_begins(struct task_struct *task, enum wait_reason reason)
{
    struct packet note = {
        .message = {MESSAGE_WAIT_BEGINS, settings.wait_collector - 1, .wait_begins = {reason}}};
    return send_note(&note, task, 0);
}

/* False while the ring still has no room to say that a switch was lost. */
static __always_inline bool report_lost_switch(struct task_struct *task, struct task_state *state)
{
    if (state->missed)
        state->missed = !note_thread(task, MESSAGE_SWITCH_LOST);
    return !state->missed;
}

/* The kernel marks a wait for storage itself; that is what it counts as iowait. */
__noinline int reason_of(__u64 address, __u32 task_state)
{
    struct task_struct *task = (struct task_struct *)address;
    if (!task_state)
        return WAIT_FOR_CPU;
    if ((task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE)
        return WAIT_ASLEEP;
    return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? WAIT_FOR_DISK : WAIT_UNINTERRUPTIBLE;
}

static __always_inline void request_wait(struct request *request, struct task_struct *task,
                                         __u32 task_state)
{
    *request = (struct request){
        .packet.message = {MESSAGE_WAIT_BEGINS, settings.wait_collector - 1,
                           .wait_begins = {reason_of(as_number(task), task_state)}},
        .kernel_frames = true};
}

static __always_inline void mark_departure(struct task_struct *task, struct task_state *state)
{
    state->run_time = task->se.sum_exec_runtime;
    state->arrived_at = 0;
    state->left_at = bpf_ktime_get_ns();
}

static __always_inline void mark_arrival(struct task_struct *task, struct task_state *state,
                                         __u64 now)
{
    state->run_time = task->se.sum_exec_runtime;
    state->arrived_at = now;
    state->left_at = state->woken_at = 0;
}

/* Since the last switch that was seen, which was at most SPAN ago. */
static __always_inline __u64 time_run(struct task_struct *task, struct task_state *state,
                                      __u64 span)
{
    __u64 charged = task->se.sum_exec_runtime - state->run_time;
    return charged < span ? charged : span;
}

/* BEGAN may be 0. */
static __always_inline void end_wait(struct task_struct *task, struct task_state *state,
                                     __u64 began, __u64 ended, __u64 now)
{
    if (!report_lost_switch(task, state))
        return;
    struct packet note = {.message = {MESSAGE_WAIT_ENDS, settings.wait_collector - 1,
                                      .wait_ends = {began, state->woken_at, ended}}};
    __builtin_memcpy(note.message.wait_ends.waker, state->waker, COMM_SIZE);
    mark_arrival(task, state, now);
    state->missed = !send_note(&note, task, 0);
}

static __always_inline void arrive(struct task_struct *task)
{
    struct task_state *state = followed_state(task);
    if (!state || !(state->left_at | state->arrived_at))
        return;
    __u64 now = bpf_ktime_get_ns();
    __u64 began =
        state->left_at ?: state->arrived_at + time_run(task, state, now - state->arrived_at);
    end_wait(task, state, began, now, now);
}

/* TASK is on this CPU. The scheduler charges it at its own ticks, and when it leaves. */
static __always_inline void check_arrival(struct task_struct *task, struct task_state *state)
{
    if (!state || !state->left_at)
        return;
    __u64 now = bpf_ktime_get_ns(), ran = time_run(task, state, now - state->left_at);
    if (ran)
        end_wait(task, state, 0, now - ran, now);
}

/* The state of a task that is outside the recorded cgroup, if it is still being counted. */
static __always_inline struct task_state *moved_out(struct task_struct *task)
{
    struct task_state *state = settings.scope == SCOPE_CGROUP ? followed_state(task) : NULL;
    return state && state->left_at | state->arrived_at ? state : NULL;
}

/* The depth of interrupt handlers on this CPU: the task that one interrupts has woken nobody. */
static __always_inline __u64 *interrupt_depth(void)
{
    struct cpu_state *cpu = this_cpu();
    return cpu ? &cpu->interrupt_depth : NULL;
}

/* Arguments: whether this is a preemption, the task that leaves, the next, the former's state. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[1];
    __u32 task_state = (__u8)arguments[0] ? 0 : arguments[3];
    /* No handler is running now, though an exit's program is skipped if it interrupts itself. */
    __u64 *depth = interrupt_depth();
    if (depth)
        *depth = 0;
    arrive((struct task_struct *)arguments[2]);
    struct task_state *recorded = recorded_state(task), *state = recorded ?: moved_out(task);
    if (!state)
        return 0;
    check_arrival(task, state);
    mark_departure(task, state);
    if (!report_lost_switch(task, state))
        return 0;
    if (!recorded || task_state & TASK_DEAD || !on_chosen_cpu()) {
        state->left_at = 0;
        note_thread(task, MESSAGE_THREAD_ENDS);
        return 0;
    }
    struct request request;
    request_wait(&request, task, task_state);
    __u32 reason = request.packet.message.wait_begins.reason;
    if (!send_event(arguments, task, &request, reason, state->left_at))
        state->missed = !note_wait_begins(task, reason);
    return 0;
}

static __always_inline int count_interrupt(bool entering)
{
    /* Before then, an entry may be hooked whose exit is not. */
    __u64 *depth = controls.recording ? interrupt_depth() : NULL;
    if (depth && (entering || *depth))
        *depth += entering ? 1 : -1;
    return 0;
}

#define INTERRUPT_HOOKS(name, entry, exit)                                                         \
    SEC("raw_tp/" entry) int enter_##name(void)                                                    \
    {                                                                                              \
        return count_interrupt(true);                                                              \
    }                                                                                              \
    SEC("raw_tp/" exit) int leave_##name(void)                                                     \
    {                                                                                              \
        return count_interrupt(false);                                                             \
    }

INTERRUPT_HOOKS(device, "irq_handler_entry", "irq_handler_exit")
INTERRUPT_HOOKS(softirq, "softirq_entry", "softirq_exit")

SEC("raw_tp/hrtimer_expire_entry")
int enter_timer(void)
{
    return count_interrupt(true);
}

/* The scheduler's tick is such a timer, so this finds a task that runs on and on. */
SEC("raw_tp/hrtimer_expire_exit")
int leave_timer(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    check_arrival(task, followed_state(task));
    return count_interrupt(false);
}

/* This runs in the waker. Of one that is not recorded, only the name is taken. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    struct task_state *state = find_state(task);
    __u64 *depth = interrupt_depth();
    if (!state || !depth)
        return 0;
    struct task_struct *waker = bpf_get_current_task_btf();
    state->woken_at = bpf_ktime_get_ns();
    if (*depth || !waker->pid || waker->pid == task->pid) {
        state->waker[0] = 0;
        return 0;
    }
    bpf_get_current_comm(state->waker, COMM_SIZE);
    if (state->following != FOLLOW_NOW || !recorded_state(waker) || !on_chosen_cpu())
        return 0;
    struct request request = {
        .packet.message = {MESSAGE_WAKES, settings.wait_collector - 1, .wakes = {tid_of(task)}},
        .kernel_frames = true};
    /* One place may wake different tasks by different paths of the kernel, as exit does. */
    send_event(arguments, waker, &request, WAIT_UNKNOWN + (__u64)task->pid, state->woken_at);
    return 0;
}

/* Reports the threads that do not switch, because they were already waiting. */
SEC("iter/task")
int find_waiting(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || task->exit_state || is_wick(task) || !tid_of(task))
        return 0;
    struct task_state *state = settings.scope == SCOPE_SYSTEM ? follow(task) : find_state(task);
    if (!state || state->following != FOLLOW_NOW || state->left_at)
        return 0;
    mark_departure(task, state);
    __u32 task_state = task->__state;
    if (!task_state) {
        note_thread(task, MESSAGE_RUNNING);
        return 0;
    }
    struct request request;
    request_wait(&request, task, task_state);
    request.flags = SAMPLE_UNCOPIED;
    if (!send_sample(context, task, &request))
        note_wait_begins(task, request.packet.message.wait_begins.reason);
    return 0;
}
