/* Following the target into the tasks and the programs that it starts. */
#pragma once

#include "capture/bpf/kernel/python.h"
#include "capture/bpf/kernel/wait.h"

/* A compiler's source file often comes last, after many options. */
enum { ARGUMENTS_LIMIT = 64 * 1024 };

/* Unlike sched_process_fork, this also sees the threads that io_uring starts in a process. */
SEC("tp_btf/task_newtask")
int on_new_task(__u64 *arguments)
{
    struct task_struct *parent = bpf_get_current_task_btf();
    struct task_struct *child = (struct task_struct *)arguments[0];
    struct task_state *state = find_state(parent);
    bool is_process = child->pid == child->tgid;
    if (is_process) {
        inherit_runtime(pid_of(child), pid_of(parent));
        forget_javascript(pid_of(child));
    }
    if (settings.scope != SCOPE_TASKS && !settings.wait_collector)
        return 0;
    /* Whether or not recording has begun: a child that is missed now is missed for good. */
    bool followed = settings.scope == SCOPE_TASKS ? state && state->following == FOLLOW_NOW
                                                  : recorded_state(parent) != NULL;
    if (!followed || !(is_process ? settings.follows_children : settings.follows_threads)) {
        if (settings.marks_pids && is_process)
            mark_pid(pid_of(child), false);
        return 0;
    }
    state = follow(child);
    if (state && settings.wait_collector && controls.recording) {
        mark_departure(child, state);
        note_wait_begins(child, WAIT_TO_START);
    }
    return 0;
}

static __always_inline void send_arguments(struct task_struct *task)
{
    struct copy copy = {.start = task->mm->arg_start, .offset = sizeof(struct packet)};
    __u64 size = task->mm->arg_end - copy.start;
    if (size > ARGUMENTS_LIMIT)
        size = ARGUMENTS_LIMIT;
    copy.end = copy.start + size;
    bpf_ringbuf_reserve_dynptr(&ring, sizeof(struct packet) + size + COPY_SLACK, 0, &copy.room);
    struct packet *packet = bpf_dynptr_data(&copy.room, 0, sizeof(*packet));
    if (!packet) {
        bpf_ringbuf_discard_dynptr(&copy.room, BPF_RB_NO_WAKEUP);
        __sync_fetch_and_add(&losses.arguments, 1);
        return;
    }
    packet->time = bpf_ktime_get_ns();
    describe_task(packet, task);
    packet->form = PACKET_ARGUMENTS;
    packet->size = sizeof(*packet) + size;
    copy_user_memory(&copy);
    /* wick must open the new program's files before a short process has gone. */
    bpf_ringbuf_submit_dynptr(&copy.room, BPF_RB_FORCE_WAKEUP);
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    struct task_state *state = find_state(task);
    forget_old_runtime(task);
    if (state) {
        /* A thread that calls exec takes over the main thread's id. */
        bool renumbered = state->tid != state->pid;
        bool first = state->following == FOLLOW_AFTER_EXEC;
        if (settings.wait_collector && renumbered) {
            struct packet note = {.message = {MESSAGE_THREAD_ENDS, settings.wait_collector - 1,
                                              .thread_ends = {state->tid}}};
            send_note(&note, task, 0);
        }
        if (first)
            state->charged = task->se.sum_exec_runtime;
        state->following = FOLLOW_NOW;
        state->tid = state->pid = pid_of(task);
        state->has_called = 1;
        state->alloc.running = state->alloc.moved = state->alloc.loop_sp = 0;
        if (settings.wait_collector && (first || renumbered)) {
            mark_arrival(task, state, bpf_ktime_get_ns());
            note_thread(task, MESSAGE_RUNNING);
        }
    }
    if (in_scope(task) && tid_of(task))
        send_arguments(task);
    return 0;
}
