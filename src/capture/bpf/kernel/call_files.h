/*
 * Which files a system call works on. Its descriptors are looked up as it begins, since another
 * thread may close and reuse them while it waits. The files are named as it returns: the call has
 * held them until then, and a datagram's sender is known only then.
 *
 * A call that takes a list, as sendmmsg and io_submit do, may have many files. It then sends a part
 * for each run of items that have one file, and wick divides the call's weight among the parts.
 */
#pragma once

#include "capture/bpf/kernel/call.h"
#include "capture/bpf/kernel/file_keys.h"

static __always_inline struct io_call *current_call(void)
{
    struct task_state *state = find_state(bpf_get_current_task_btf());
    return state ? &state->call : NULL;
}

/* For file_of_descriptor. The table may move whenever the thread waits. */
static __always_inline void note_descriptors(struct task_struct *task, struct io_call *call)
{
    struct fdtable *table = task->files->fdt;
    call->descriptors = (__u64)table->fd;
    call->descriptor_count = table->max_fds;
}

/* Its struct file, or 0. */
static __always_inline __u64 file_of_descriptor(const struct io_call *call, __u32 fd)
{
    return fd < call->descriptor_count ? kernel_word(call->descriptors + fd * sizeof(__u64)) : 0;
}

static long take_mapped_file(struct task_struct *task, struct vm_area_struct *mapping, __u64 *file)
{
    (void)task;
    *file = MEMBER(as_number(mapping), vm_area_struct, vm_file);
    return 0;
}

/* The struct file that is mapped at ADDRESS, or 0. */
__noinline __u64 file_of_mapping(__u64 address)
{
    __u64 file = 0;
    bpf_find_vma(bpf_get_current_task_btf(), address, take_mapped_file, &file, 0);
    return file;
}

/* The size that a receiving call has in memory for the sender's address. */
static __always_inline __u32 sender_size(__u64 kind, __u64 table)
{
    if (kind == TRANSFER_RECEIVE_FROM)
        return call_argument(table, 4) ? user_word(call_argument(table, 5), 0, 4) : 0;
    return user_word(call_argument(table, 1), HEADER_ADDRESS_SIZE, word_size_of(table));
}

static __always_inline void look_up_files(struct task_struct *task, struct io_call *call)
{
    note_file_offsets();
    note_descriptors(task, call);
    __u64 kind = call->kind, table = call->table, first = call_argument(table, 0);
    call->files[0] = call->files[1] = 0;
    if (kind == TRANSFER_SYNC_MAPPING) {
        call->files[0] = file_of_mapping(first);
    } else if (kind == TRANSFER_SENDFILE) {
        call->files[0] = file_of_descriptor(call, call_argument(table, 1));
        call->files[1] = file_of_descriptor(call, first);
    } else if (kind < FIRST_TRANSFER_WITHOUT_DESCRIPTOR) {
        call->files[0] = file_of_descriptor(call, first);
    }
    if (kind == TRANSFER_SPLICE)
        call->files[1] = file_of_descriptor(call, call_argument(table, 2));
    if (kind >= TRANSFER_RECEIVE_FROM && kind <= TRANSFER_RECEIVE_MESSAGES)
        call->sender_room = sender_size(kind, table);
}

/* The key of the call's socket with this peer. A sender's address may not have fitted. */
static __always_inline __u64 peer_key(const struct io_call *call, __u64 peer, __u32 size)
{
    bool receives = call->kind >= TRANSFER_RECEIVE_FROM && call->kind <= TRANSFER_RECEIVE_MESSAGES;
    return file_key(call->files[0], peer, receives && size > call->sender_room ? 0 : size);
}

/* The key for the current call's struct msghdr at HEADER. */
__noinline __u64 message_key(__u64 header)
{
    struct io_call *call = current_call();
    if (!call)
        return 0;
    __u64 word_size = word_size_of(call->table);
    return peer_key(call, user_word(header, HEADER_ADDRESS, word_size),
                    user_word(header, HEADER_ADDRESS_SIZE, word_size));
}

/* Sends the run of items that the current call has gathered. */
__noinline int send_part(void)
{
    struct io_call *call = current_call();
    if (!call)
        return 0;
    struct packet note = {
        .time = call->ended - 1,
        .message = {
            MESSAGE_TRANSFER_PART, settings.io_collector - 1,
            .transfer = {call->part_bytes, 0, {call->transfer.files[0]}, call->transfer.kind}}};
    call->transfer.parts += send_note(&note, bpf_get_current_task_btf(), 0);
    call->part_bytes = 0;
    return 0;
}

__noinline int add_item(__u32 index, __u64 key, __u32 kind, __u64 bytes)
{
    struct io_call *call = current_call();
    if (!call)
        return 0;
    if (index && (key != call->transfer.files[0] || kind != call->transfer.kind))
        send_part();
    call->transfer.files[0] = key;
    call->transfer.kind = kind;
    call->part_bytes += bytes;
    return 0;
}

/* An array in user memory, which a call of this KIND has been given. */
struct items {
    __u64 array, word_size, kind;
};

static long take_message(__u32 index, struct items *items)
{
    __u64 header = items->array + items->word_size * index * HEADER_WORDS;
    __u64 key = message_key(header);
    add_item(index, key, items->kind, user_word(header + items->word_size * HEADER_LENGTH, 0, 4));
    return 0;
}

/* Of io_submit, or of io_getevents. */
static long take_request(__u32 index, struct items *items)
{
    __u64 request, event = (__u64)index * EVENT_WORDS;
    __s64 bytes = 0;
    if (items->kind == TRANSFER_SUBMIT) {
        request = user_word(items->array, index, items->word_size);
    } else {
        request = user_word(items->array, event + EVENT_REQUEST, 8);
        bytes = (__s64)user_word(items->array, event + EVENT_RESULT, 8);
    }
    __u64 word = user_word(request, REQUEST_OPCODE_AND_FD, 8);
    __u16 opcode = word;
    __u32 kind = opcode == OPCODE_READ || opcode == OPCODE_READV     ? TRANSFER_READ
                 : opcode == OPCODE_WRITE || opcode == OPCODE_WRITEV ? TRANSFER_WRITE
                 : opcode == OPCODE_POLL                             ? TRANSFER_NONE
                                                                     : TRANSFER_SYNC;
    struct io_call *call = current_call();
    __u64 key = call ? file_key(file_of_descriptor(call, word >> 32), 0, 0) : 0;
    add_item(index, key, kind, bytes > 0 && opcode != OPCODE_POLL ? bytes : 0);
    return 0;
}

/* For a call that has dealt with COUNT items of its list. */
__noinline int name_items(__u64 kind, __u64 table, __u64 count)
{
    __u64 position = kind == TRANSFER_COLLECT ? 3 : kind == TRANSFER_SUBMIT ? 2 : 1;
    struct items items = {call_argument(table, position), word_size_of(table), kind};
    if (kind == TRANSFER_COLLECT || kind == TRANSFER_SUBMIT)
        bpf_loop(count, take_request, &items, 0);
    else
        bpf_loop(count, take_message, &items, 0);
    return 0;
}

/* Completes the message of a call that has returned RESULT. */
static __always_inline void name_files(struct io_call *call, __s64 result)
{
    struct transfer_message *transfer = &call->transfer;
    __u64 kind = call->kind, table = call->table;
    prepare_file_keys(call->ended);
    /* Such a call may not have held its files. */
    if (result == -EBADF)
        call->files[0] = call->files[1] = 0;
    transfer->kind = kind;
    transfer->parts = call->part_bytes = transfer->files[1] = 0;
    if (result > 0 && (kind == TRANSFER_SEND_MESSAGES || kind == TRANSFER_RECEIVE_MESSAGES ||
                       kind == TRANSFER_SUBMIT || kind == TRANSFER_COLLECT)) {
        name_items(kind, table, result);
        if (transfer->parts)
            send_part();
    } else if (kind == TRANSFER_SEND_MESSAGE || (kind == TRANSFER_RECEIVE_MESSAGE && result >= 0)) {
        transfer->files[0] = message_key(call_argument(table, 1));
    } else if (kind == TRANSFER_SEND_TO || (kind == TRANSFER_RECEIVE_FROM && result >= 0)) {
        __u32 size = kind == TRANSFER_SEND_TO ? call_argument(table, 5) : sender_size(kind, table);
        transfer->files[0] = peer_key(call, size ? call_argument(table, 4) : 0, size);
    } else {
        transfer->files[0] = file_key(call->files[0], 0, 0);
        if (call->files[1])
            transfer->files[1] = file_key(call->files[1], 0, 0);
    }
    if (kind == TRANSFER_VMSPLICE && call->files[0])
        transfer->kind =
            MEMBER(call->files[0], file, f_mode) & FMODE_WRITE ? TRANSFER_WRITE : TRANSFER_READ;
}
