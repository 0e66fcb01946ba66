/* The system calls that read and write: the bytes that each moved, and the time that it took. */
#pragma once

#include "capture/bpf/kernel/storm.h"

enum { MESSAGE_HEADER_SIZE = 64, MESSAGE_LENGTH_OFFSET = 56 }; /* of struct mmsghdr */

SEC("raw_tp/sys_enter")
int on_call(__u64 *arguments)
{
    __u64 number = arguments[1];
    if (number >= MOST_SYSTEM_CALLS || !settings.transfers[number])
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = recorded_state(task);
    if (state && on_chosen_cpu() && !runs_32_bit_code(task)) {
        state->call_number = number;
        state->has_called = 1;
        state->call_started = bpf_ktime_get_ns();
    }
    return 0;
}

struct message_list {
    __u64 address;
    struct task_state *state;
};

static long add_message_length(__u32 index, void *argument)
{
    struct message_list *list = argument;
    __u32 length = 0;
    __u64 header = list->address + (__u64)index * MESSAGE_HEADER_SIZE;
    bpf_probe_read_user(&length, sizeof(length), (char *)header + MESSAGE_LENGTH_OFFSET);
    list->state->call_bytes += length;
    return 0;
}

/* The first call that a running thread returns from may have begun before the recording did. */
static __always_inline void catch_up(struct task_struct *task, struct task_state *state)
{
    __u32 number = saved_register(task, SAVED_CALL);
    state->has_called = 1;
    if (number < MOST_SYSTEM_CALLS && settings.transfers[number] && !runs_32_bit_code(task)) {
        state->call_number = number;
        state->call_started = controls.recording;
    }
}

SEC("raw_tp/sys_exit")
int on_return(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = recorded_state(task);
    if (state && !state->has_called && on_chosen_cpu())
        catch_up(task, state);
    if (!state || !state->call_started)
        return 0;
    __u64 now = bpf_ktime_get_ns(), elapsed = now - state->call_started;
    __s64 result = (__s64)arguments[1];
    state->call_started = 0;
    state->call_bytes = result > 0 ? result : 0;
    if (settings.transfers[state->call_number % MOST_SYSTEM_CALLS] == TRANSFER_MESSAGES) {
        struct message_list list = {saved_register(task, SAVED_SECOND), state};
        __u64 count = state->call_bytes;
        OPAQUE(count);
        state->call_bytes = 0;
        bpf_loop(count, add_message_length, &list, 0);
    }
    __u32 collector = settings.io_collector - 1;
    __u64 bytes = state->call_bytes ? thin(collector, 0, state->call_bytes, 0) : 0;
    __u64 nanoseconds = thin(collector, 1, elapsed, 0);
    struct request request = {
        .packet.message = {MESSAGE_TRANSFER, collector, .transfer = {bytes, nanoseconds}},
        .weight = bytes};
    count_trap(collector);
    if ((bytes || nanoseconds) && !send_event(arguments, task, &request, 0, now))
        count_loss(collector, 1, nanoseconds);
    return 0;
}
