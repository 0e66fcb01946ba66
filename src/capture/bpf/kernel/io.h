/*
 * The system calls that read, write and flush: the bytes that each moved, and the time that it
 * took. Most return their bytes. For the others, the arguments are read again when they return.
 */
#pragma once

#include "capture/bpf/kernel/call_files.h"

enum { MSG_PEEK = 2, MSG_TRUNC = 0x20, IPPROTO_TCP = 6, IPPROTO_MPTCP = 262 };
enum { MOST_VECTORS = 1024 };

/* NUMBER is less than MOST_SYSTEM_CALLS. */
static __always_inline void begin_call(struct task_struct *task, struct io_call *call, __u64 number)
{
    call->table = CALLS_NATIVE;
    call->kind = settings.transfers[CALLS_NATIVE][number];
    if (makes_32_bit_call(task)) {
        call->table = CALLS_32_BIT;
        call->kind = settings.transfers[CALLS_32_BIT][number];
    }
    if (call->kind == TRANSFER_SOCKETCALL) {
        __u64 operation = call_argument(CALLS_32_BIT, 0) % MOST_SYSTEM_CALLS;
        call->table = CALLS_SOCKETCALL;
        call->kind = settings.transfers[CALLS_SOCKETCALL][operation];
    }
    if (call->kind)
        look_up_files(task, call);
}

SEC("raw_tp/sys_enter")
int on_call(__u64 *arguments)
{
    __u64 number = arguments[1];
    if (number >= MOST_SYSTEM_CALLS ||
        !(settings.transfers[CALLS_NATIVE][number] | settings.transfers[CALLS_32_BIT][number]))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = recorded_state(task);
    if (!state || !on_chosen_cpu())
        return 0;
    begin_call(task, &state->call, number);
    state->call.started = state->call.kind ? bpf_ktime_get_ns() : 0;
    return 0;
}

/* A sum over an array in user memory. */
struct sum {
    __u64 array, word_size, total;
};

static long add_vector(__u32 index, void *context)
{
    struct sum *sum = context;
    sum->total += user_word(sum->array, 2ULL * index + 1, sum->word_size);
    return 0;
}

/* How many bytes the buffers of the struct msghdr at HEADER hold. */
__noinline __u64 message_capacity(__u64 header, __u64 word_size)
{
    struct sum sum = {user_word(header, HEADER_VECTORS, word_size), word_size};
    __u64 count = user_word(header, HEADER_VECTOR_COUNT, word_size);
    bpf_loop(count < MOST_VECTORS ? count : MOST_VECTORS, add_vector, &sum, 0);
    return sum.total;
}

static long add_message(__u32 index, void *context)
{
    struct sum *sum = context;
    __u64 header = sum->array + sum->word_size * index * HEADER_WORDS;
    sum->total += user_word(header + sum->word_size * HEADER_LENGTH, 0, 4);
    return 0;
}

static long add_truncated_message(__u32 index, void *context)
{
    struct sum *sum = context;
    __u64 header = sum->array + sum->word_size * index * HEADER_WORDS;
    __u64 length = user_word(header + sum->word_size * HEADER_LENGTH, 0, 4);
    __u64 capacity = message_capacity(header, sum->word_size);
    sum->total += length < capacity ? length : capacity;
    return 0;
}

/* Of a struct io_event. The result of a poll is a set of flags, and any other is bytes. */
static long add_completion(__u32 index, void *context)
{
    struct sum *sum = context;
    __u64 request = user_word(sum->array, (__u64)index * EVENT_WORDS + EVENT_REQUEST, 8);
    __s64 result = (__s64)user_word(sum->array, (__u64)index * EVENT_WORDS + EVENT_RESULT, 8);
    if (result > 0 && (__u16)user_word(request, REQUEST_OPCODE_AND_FD, 8) != OPCODE_POLL)
        sum->total += result;
    return 0;
}

__noinline int is_tcp_call(void)
{
    struct io_call *call = current_call();
    __u64 socket = call ? socket_of(call->files[0]) : 0;
    __u16 protocol = MEMBER(socket, sock, sk_protocol);
    return (__u16)MEMBER(socket, sock, sk_type) == SOCK_STREAM &&
           (protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP);
}

/*
 * For a call whose RESULT is above 0. MSG_PEEK leaves the bytes for a later call. With MSG_TRUNC,
 * TCP throws them away, and other sockets give the length of a message that may not have fitted.
 */
__noinline __u64 bytes_moved(__u64 kind, __u64 table, __u64 result)
{
    struct sum sum = {call_argument(table, kind == TRANSFER_COLLECT ? 3 : 1), word_size_of(table)};
    if (kind == TRANSFER_COLLECT) {
        __sync_fetch_and_add(&losses.collected_requests, result);
        bpf_loop(result, add_completion, &sum, 0);
        return sum.total;
    }
    __u64 flags = kind == TRANSFER_SEND_MESSAGES
                      ? 0
                      : call_argument(table, kind == TRANSFER_RECEIVE_MESSAGE ? 2 : 3);
    if (flags & MSG_PEEK || (flags & MSG_TRUNC && is_tcp_call()))
        return 0;
    if (kind == TRANSFER_SEND_MESSAGES || kind == TRANSFER_RECEIVE_MESSAGES) {
        if (flags & MSG_TRUNC)
            bpf_loop(result, add_truncated_message, &sum, 0);
        else
            bpf_loop(result, add_message, &sum, 0);
        return sum.total;
    }
    if (!(flags & MSG_TRUNC))
        return result;
    __u64 capacity = kind == TRANSFER_RECEIVE_MESSAGE ? message_capacity(sum.array, sum.word_size)
                                                      : call_argument(table, 2);
    return result < capacity ? result : capacity;
}

/* The first call that a running thread returns from may have begun before the recording did. */
static __always_inline void catch_up(struct task_struct *task, struct task_state *state)
{
    __u64 number = (__u32)saved_register(task, SAVED_CALL);
    state->has_called = 1;
    if (bpf_core_field_exists(task->io_uring) && task->io_uring)
        losses.uses_io_uring = 1;
    OPAQUE(number);
    if (number >= MOST_SYSTEM_CALLS || state->call.started)
        return;
    begin_call(task, &state->call, number);
    state->call.started = state->call.kind ? controls.recording : 0;
}

/* Gives the bytes that the current call has moved. Global, to be verified once. */
__noinline __u64 end_call(__u64 kind, __u64 table, __s64 result)
{
    if (kind == TRANSFER_RING && result >= 0)
        losses.uses_io_uring = 1;
    if (kind == TRANSFER_SUBMIT && result > 0)
        __sync_fetch_and_add(&losses.submitted_requests, result);
    if (result <= 0 || (kind >= TRANSFER_SYNC && kind != TRANSFER_COLLECT))
        return 0;
    return kind < TRANSFER_RECEIVE ? (__u64)result : bytes_moved(kind, table, result);
}

/* Makes the message of the current call, unless thinning leaves it out. */
__noinline int measure_call(__s64 result)
{
    struct io_call *call = current_call();
    if (!call)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    __u32 collector = settings.io_collector - 1;
    if (call->table != CALLS_NATIVE)
        result = (__s32)result;
    __u64 bytes = end_call(call->kind, call->table, result);
    call->transfer.bytes = bytes ? thin(collector, 0, bytes, 0) : 0;
    call->transfer.nanoseconds = thin(collector, 1, now - call->started, 0);
    call->transfer.bytes_are_sampled = call->transfer.bytes > 2 * bytes;
    call->transfer.time_is_sampled = call->transfer.nanoseconds > 2 * (now - call->started);
    call->started = 0;
    count_trap(collector);
    if (call->transfer.bytes || call->transfer.nanoseconds) {
        call->ended = now;
        name_files(call, result);
    }
    return 0;
}

/* Two programs run in turn, since the stack of one has no room both to measure and to send. */
SEC("raw_tp/sys_exit")
int on_return(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = recorded_state(task);
    if (state && !state->has_called && on_chosen_cpu())
        catch_up(task, state);
    if (!state || !state->call.started)
        return 0;
    if (state->call.kind == TRANSFER_SUBMIT || state->call.kind == TRANSFER_COLLECT)
        note_descriptors(task, &state->call);
    measure_call((__s64)arguments[1]);
    return 0;
}

SEC("raw_tp/sys_exit")
int after_return(__u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = recorded_state(task);
    if (!state || !state->call.ended)
        return 0;
    __u64 now = state->call.ended;
    state->call.ended = 0;
    __u32 collector = settings.io_collector - 1;
    struct request request = {
        .packet.message = {MESSAGE_TRANSFER, collector, .transfer = state->call.transfer},
        .weight = state->call.transfer.bytes};
    if (!send_event(arguments, task, &request, 0, now))
        count_loss(collector, 1, request.packet.message.transfer.nanoseconds);
    return 0;
}
