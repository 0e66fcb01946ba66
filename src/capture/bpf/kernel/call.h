/* The arguments of the current system call, in each of the ways that programs pass them. */
#pragma once

#include "capture/bpf/kernel/storm.h"

/* Positions in struct mmsghdr, which starts with a struct msghdr, in the caller's words. */
enum { HEADER_ADDRESS = 0, HEADER_ADDRESS_SIZE = 1, HEADER_VECTORS = 2, HEADER_VECTOR_COUNT = 3 };
enum { HEADER_LENGTH = 7, HEADER_WORDS = 8 };
/* Positions in struct io_event and in struct iocb, in words of 8 bytes. */
enum { EVENT_WORDS = 4, EVENT_REQUEST = 1, EVENT_RESULT = 2, REQUEST_OPCODE_AND_FD = 2 };
enum { OPCODE_READ, OPCODE_WRITE, OPCODE_POLL = 5, OPCODE_READV = 7, OPCODE_WRITEV };

static __always_inline __u64 word_size_of(__u64 table)
{
    return table == CALLS_NATIVE ? 8 : 4;
}

/* Reads a word of 4 or 8 bytes from an array in user memory. Global, to be verified once. */
__noinline __u64 user_word(__u64 array, __u64 index, __u64 word_size)
{
    __u64 value = 0;
    bpf_probe_read_user(&value, word_size == 4 ? 4 : 8, (void *)(array + index * word_size));
    return value;
}

/* The argument at INDEX, from 0 to 5. */
__noinline __u64 call_argument(__u64 table, __u64 index)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (table == CALLS_NATIVE)
        return saved_register(task, CALL_ARGUMENTS >> 8 * index & 0xff);
    __u64 wanted = table == CALLS_SOCKETCALL ? 1 : index;
    __u32 value = saved_register(task, CALL_ARGUMENTS_32_BIT >> 8 * wanted & 0xff);
    return table == CALLS_SOCKETCALL ? user_word(value, index, 4) : value;
}
