/*
 * Waits for locks. A lock that is free is taken without the kernel, and one that is held makes its
 * waiter call futex(2). So do condition variables and much else. Each such wait is sent with its
 * stack and the words around the futex, and wick judges what it is (event/lock_futex.c).
 */
#pragma once

#include "capture/bpf/kernel/storm.h"

#include <linux/futex.h>

#ifdef __TARGET_ARCH_x86
enum { CALL_FUTEX = 202, CALL_RESTART = 219, SAVED_FIFTH_ARGUMENT = 9 };
#else
enum { CALL_FUTEX = 98, CALL_RESTART = 128, SAVED_FIFTH_ARGUMENT = 4 };
#endif

enum { RESULT_RESTART_BLOCK = -516, COMMAND_LOCK_PI2 = 13, PF_EXITING = 4 };

static __always_inline __u64 futex_argument(struct task_struct *task, int index)
{
    return saved_register(task, CALL_ARGUMENTS >> 8 * index & 0xff);
}

static __always_inline bool is_in_futex_call(struct task_struct *task)
{
    return (__u32)saved_register(task, SAVED_CALL) == CALL_FUTEX && !makes_32_bit_call(task);
}

/* A lock with priority inheritance is taken by the kernel, whatever value it has. */
static __always_inline bool takes_lock(__u32 command)
{
    return command == FUTEX_LOCK_PI || command == COMMAND_LOCK_PI2;
}

static __always_inline bool waits_on_value(__u32 command)
{
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
}

static __always_inline bool is_known_to_be_no_lock(struct task_struct *task,
                                                   const struct futex_waits_message *wait)
{
    __u64 key = idle_futex_key(pid_of(task), wait);
    return key && controls.idle_futexes[key >> (64 - IDLE_FUTEX_BITS)] == key;
}

/*
 * Looks at the current call of futex, and gives the type of the message to send, or 0. A wait is
 * then in the task's state. It is a call of its own to save stack.
 */
__noinline int study_futex_call(bool restarted)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = recorded_state(task);
    if (!state || makes_32_bit_call(task) ||
        (restarted && state->futex.result != RESULT_RESTART_BLOCK))
        return 0;
    struct futex_waits_message *wait = &state->futex.wait;
    __u64 address = futex_argument(task, 0);
    __u32 operation = futex_argument(task, 1), command = operation & FUTEX_CMD_MASK;
    if (command == FUTEX_REQUEUE)
        return MESSAGE_FUTEX_MOVES;
    if (!waits_on_value(command) && !takes_lock(command)) {
        /* Whoever wakes a lock's next waiter has had the lock. */
        if (address == wait->address)
            wait->address = 0;
        return 0;
    }
    wait->retries = address == wait->address;
    wait->address = address;
    wait->operation = operation;
    wait->has_words = true;
    state->futex.result = 0;
    /* Either part may lie in a page that is absent, and is then zero. */
    __u32 *word = &wait->words[WORDS_BEFORE_FUTEX], value = futex_argument(task, 2);
    bpf_probe_read_user(wait->words, WORDS_BEFORE_FUTEX * 4, (__u32 *)address - WORDS_BEFORE_FUTEX);
    bool read = !bpf_probe_read_user(word, WORDS_FROM_FUTEX * 4, (void *)address);
    /* Then the call returns at once. */
    if (read && (takes_lock(command) ? !(*word & FUTEX_TID_MASK) : *word != value)) {
        wait->address = wait->retries ? address : 0;
        return 0;
    }
    *word = value;
    return on_chosen_cpu() && !is_known_to_be_no_lock(task, wait) ? MESSAGE_FUTEX_WAITS : 0;
}

SEC("raw_tp/sys_enter")
int on_futex_call(__u64 *arguments)
{
    if (arguments[1] != CALL_FUTEX && arguments[1] != CALL_RESTART)
        return 0;
    int type = study_futex_call(arguments[1] == CALL_RESTART);
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = type ? find_state(task) : NULL;
    if (!state)
        return 0;
    struct request request = {
        .packet.message = {type, settings.lock_collector - 1, .futex_waits = state->futex.wait}};
    /* musl moves the waiters of a condition variable to its mutex, one at a time. */
    if (type == MESSAGE_FUTEX_MOVES) {
        request.packet.message.futex_moves = (struct futex_moves_message){
            futex_argument(task, 0), saved_register(task, SAVED_FIFTH_ARGUMENT)};
        send_note(&request.packet, task, 0);
        return 0;
    }
    state->futex.waker[0] = 0;
    if (send_event(arguments, task, &request, 0, bpf_ktime_get_ns()))
        state->futex.began = bpf_ktime_get_ns();
    return 0;
}

SEC("raw_tp/sys_exit")
int on_futex_return(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = followed_state(task);
    if (!state || !state->futex.began)
        return 0;
    struct packet note = {.message = {MESSAGE_FUTEX_RETURNS, settings.lock_collector - 1,
                                      .futex_returns = {state->futex.began, (__s32)arguments[1]}}};
    __builtin_memcpy(note.message.futex_returns.waker, state->futex.waker, COMM_SIZE);
    state->futex.began = 0;
    state->futex.result = (__s32)arguments[1];
    send_note(&note, task, 0);
    return 0;
}

/*
 * This runs in the waker. Of one that is not recorded, only the name is taken. A lock is released
 * by a call of futex, or by its holder's exit: any other task was merely interrupted by a timer.
 */
SEC("tp_btf/sched_waking")
int on_futex_waking(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    struct task_state *state = followed_state(task);
    if (!state || !state->futex.began)
        return 0;
    struct task_struct *waker = bpf_get_current_task_btf();
    bool releases = is_in_futex_call(waker);
    if (releases || waker->flags & PF_EXITING)
        bpf_get_current_comm(state->futex.waker, COMM_SIZE);
    if (!releases || !recorded_state(waker) || !on_chosen_cpu())
        return 0;
    struct request request = {
        .packet.message = {MESSAGE_WAKES, settings.lock_collector - 1, .wakes = {tid_of(task)}}};
    send_event(arguments, waker, &request, 1, bpf_ktime_get_ns());
    return 0;
}

/* Reports the threads that were waiting already. */
SEC("iter/task")
int find_futex_waits(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || !task->__state || task->exit_state || !has_user_stack(task) || is_wick(task) ||
        !tid_of(task) || makes_32_bit_call(task))
        return 0;
    /* A timed wait that was stopped or traced goes on as another call, with the same arguments. */
    __u32 call = saved_register(task, SAVED_CALL), operation = futex_argument(task, 1);
    if ((call != CALL_FUTEX && call != CALL_RESTART) ||
        !(waits_on_value(operation & FUTEX_CMD_MASK) || takes_lock(operation & FUTEX_CMD_MASK)))
        return 0;
    struct task_state *state = settings.scope == SCOPE_SYSTEM ? follow(task) : find_state(task);
    if (!state || state->following != FOLLOW_NOW || state->futex.began)
        return 0;
    struct request request = {
        .packet.message = {MESSAGE_FUTEX_WAITS, settings.lock_collector - 1,
                           .futex_waits = {futex_argument(task, 0),
                                           {[WORDS_BEFORE_FUTEX] = futex_argument(task, 2)},
                                           operation}},
        .flags = SAMPLE_UNCOPIED};
    state->futex.wait.address = request.packet.message.futex_waits.address;
    state->futex.began = bpf_ktime_get_ns();
    send_sample(context, task, &request);
    return 0;
}
