/*
 * Time off the CPU. Every switch is reported, so totals are exact. What a storm thins is the
 * stacks: a thread that waits where it has waited before may name that site instead.
 */
#pragma once

#include "capture/bpf/send.h"

enum { SITE_WORDS = 48 };

static __always_inline void note_wait(struct task_struct *task, enum wait_step step, __u64 detail)
{
    struct message note = {.source = settings.wait_source - 1, .detail = {step, detail}};
    send_note(&note, task);
}

/* A hash of where the current task stands, and of its nearest callers in the program itself. */
__noinline __u64 site_key(__u64 pc, __u64 sp, __u64 code_start, __u64 code_size)
{
    __u64 words[SITE_WORDS / 2], key = pc * 31 + sp;
    for (int half = 0; half < 2; half++) {
        bpf_probe_read_user(words, sizeof(words), (char *)sp + half * sizeof(words));
#pragma unroll
        for (int i = 0; i < SITE_WORDS / 2; i++) {
            /* All ones for an address in the code, with no branch for the verifier to explore. */
            __u64 offset = words[i] - code_start, inside = (offset - code_size) & ~offset;
            OPAQUE(inside);
            key = key * 31 + (words[i] & (__u64)((__s64)inside >> 63));
        }
    }
    return key;
}

__noinline __u32 find_site(const struct task_state *state, __u64 key)
{
    for (__u32 i = 0; state && i < WAIT_SITES; i++)
        if (state->sites[i] == key)
            return i;
    return SITE_UNKNOWN;
}

static __always_inline enum wait_reason reason_of(__u32 task_state)
{
    if (!task_state)
        return WAIT_FOR_CPU;
    bool disk = (task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
    return disk ? WAIT_FOR_DISK : WAIT_ASLEEP;
}

static __always_inline void begin_wait(void *context, struct task_struct *task,
                                       struct task_state *state, __u64 reason)
{
    __u64 code = task->mm->start_code;
    __u64 key = reason + site_key(saved_register(task, SAVED_PC), saved_register(task, SAVED_SP),
                                  code, task->mm->end_code - code);
    __u32 source = settings.wait_source - 1, site = find_site(state, key);
    if (!thin(source, 0, 1, 0) && site != SITE_UNKNOWN) {
        note_wait(task, WAIT_BEGINS, reason + site * WAIT_SITE_UNIT);
        return;
    }
    if (site == SITE_UNKNOWN)
        site = state->next_site++;
    OPAQUE(site);
    site %= WAIT_SITES;
    struct request request = {.source = source,
                              .detail = {WAIT_BEGINS, reason + site * WAIT_SITE_UNIT},
                              .kernel_frames = true};
    bool sent = send_sample(context, task, &request);
    state->sites[site] = sent ? key : 0;
    if (!sent)
        note_wait(task, WAIT_BEGINS, reason + SITE_UNKNOWN * WAIT_SITE_UNIT);
}

static __always_inline void end_wait(struct task_struct *task)
{
    struct task_state *state = find_state(task);
    if (!state || state->following != FOLLOW_NOW || !state->left_at || !recording)
        return;
    struct message note = {.source = settings.wait_source - 1,
                           .detail = {WAIT_ENDS, state->left_at, state->woken_at}};
    __builtin_memcpy(note.name, state->waker, TASK_NAME_SIZE);
    state->left_at = 0;
    send_note(&note, task);
}

/* Its arguments: whether this is a preemption, the task that leaves, the next, the first's state.
 */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[1];
    __u32 task_state = (__u8)arguments[0] ? 0 : arguments[3];
    end_wait((struct task_struct *)arguments[2]);
    struct task_state *state = recorded_state(task);
    if (!state)
        return 0;
    if (task_state & TASK_DEAD || !on_chosen_cpu()) {
        note_wait(task, WAIT_TASK_ENDS, 0);
        return 0;
    }
    state->left_at = bpf_ktime_get_ns();
    begin_wait(arguments, task, state, reason_of(task_state));
    return 0;
}

/* The depth of interrupt handlers on this CPU: the task that one interrupts has woken nobody. */
static __always_inline __u64 *interrupt_depth(void)
{
    struct meter *meter = meter_of(settings.wait_source - 1, 1);
    return meter ? &meter->hits : NULL;
}

static __always_inline int count_interrupt(bool entering)
{
    __u64 *depth = interrupt_depth();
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

INTERRUPT_HOOKS(timer, "hrtimer_expire_entry", "hrtimer_expire_exit")
INTERRUPT_HOOKS(device, "irq_handler_entry", "irq_handler_exit")
INTERRUPT_HOOKS(softirq, "softirq_entry", "softirq_exit")

/* This runs in the waker. */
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
    if (*depth || !waker->pid || waker->pid == task->pid)
        state->waker[0] = 0;
    else
        bpf_get_current_comm(state->waker, TASK_NAME_SIZE);
    return 0;
}

/* Reports the threads that do not switch, because they were already waiting. */
SEC("iter/task")
int find_waiting(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || task->exit_state || is_wick(task))
        return 0;
    struct task_state *state = settings.scope == SCOPE_SYSTEM ? follow(task) : find_state(task);
    if (!state || state->following != FOLLOW_NOW || state->left_at)
        return 0;
    state->left_at = bpf_ktime_get_ns();
    __u32 task_state = task->__state;
    if (!task_state) {
        note_wait(task, WAIT_RUNNING, 0);
        return 0;
    }
    struct request request = {
        .source = settings.wait_source - 1,
        .detail = {WAIT_BEGINS, reason_of(task_state) + SITE_UNKNOWN * WAIT_SITE_UNIT},
        .kernel_frames = true,
        .elsewhere = true};
    send_sample(context, task, &request);
    return 0;
}
