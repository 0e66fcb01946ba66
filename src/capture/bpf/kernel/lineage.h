/* Following the target into the tasks and the programs that it starts. */
#pragma once

#include "capture/bpf/kernel/wait.h"

/* A compiler's source file often comes last, after many options. */
enum { ARGUMENTS_LIMIT = 64 * 1024 };

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
    struct task_struct *parent = (struct task_struct *)arguments[0];
    struct task_state *state = find_state(parent);
    /* Whether or not recording has begun: a child that is missed now is missed for good. */
    if (settings.scope == SCOPE_TASKS ? !state || state->following != FOLLOW_NOW
                                      : !recorded_state(parent))
        return 0;
    struct task_struct *child = (struct task_struct *)arguments[1];
    state = follow(child);
    if (state && settings.wait_source && controls.recording) {
        mark_departure(child, state);
        note_wait(child, WAIT_BEGINS, WAIT_TO_START);
    }
    return 0;
}

static __always_inline void send_arguments(struct task_struct *task)
{
    struct copy copy = {.start = task->mm->arg_start, .offset = sizeof(struct message)};
    __u64 size = task->mm->arg_end - copy.start, backlog = ring_backlog();
    if (size > ARGUMENTS_LIMIT)
        size = ARGUMENTS_LIMIT;
    copy.end = copy.start + size;
    bpf_ringbuf_reserve_dynptr(&ring, sizeof(struct message) + size + COPY_SLACK, 0, &copy.room);
    struct message *message = bpf_dynptr_data(&copy.room, 0, sizeof(*message));
    if (!message) {
        bpf_ringbuf_discard_dynptr(&copy.room, BPF_RB_NO_WAKEUP);
        __sync_fetch_and_add(&losses.arguments, 1);
        return;
    }
    message->time = bpf_ktime_get_ns();
    describe_task(message, task);
    message->type = MESSAGE_ARGUMENTS;
    message->source = 0;
    message->size = sizeof(*message) + size;
    copy_user_memory(&copy);
    bpf_ringbuf_submit_dynptr(&copy.room, wakeup_flags(0, backlog, size + COPY_SLACK));
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    struct task_state *state = find_state(task);
    if (state) {
        /* A thread that calls exec takes over the main thread's id. */
        bool renumbered = state->tid != state->pid;
        bool first = state->following == FOLLOW_AFTER_EXEC;
        if (settings.wait_source && renumbered) {
            struct message note = {.source = settings.wait_source - 1,
                                   .detail = {WAIT_TASK_ENDS, state->tid}};
            send_note(&note, task);
        }
        state->following = FOLLOW_NOW;
        state->tid = state->pid = pid_of(task);
        state->has_called = 1;
        state->alloc_running = state->alloc_doubted = state->alloc_moved = 0;
        if (settings.wait_source && (first || renumbered)) {
            mark_arrival(task, state, bpf_ktime_get_ns());
            note_wait(task, WAIT_RUNNING, 0);
        }
    }
    if (in_scope(task) && tid_of(task))
        send_arguments(task);
    return 0;
}
