/*
 * Copies a Python thread's frames while it stands at a sample, by the steps of
 * runtime/python/walk.h. They go to wick in packets of their own, just ahead of the sample. So does
 * the description of any code that wick has not been sent lately.
 */
#pragma once

#include "capture/bpf/kernel/send.h"
#include "runtime/python/walk.h"

enum { FRAMES_PER_PACKET = 128, KNOWN_CODE_BITS = 14, THREAD_GUESSES = 1024, SITE_FRAMES = 32 };
enum { SHORT_SEARCH = 8 }; /* among so few threads, the list is as quick as a guess */

/* By pid. wick writes it, and a fork inherits its parent's. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, __u32);
    __type(value, struct python_target);
} python_targets SEC(".maps");

/* By program_key, with `runtime` counted from the start of the code. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 64);
    __type(key, __u64);
    __type(value, struct python_target);
} python_programs SEC(".maps");

/* All state is here, where the verifier does not follow it and no stack is needed. */
struct python_room {
    __u64 busy, epoch, hash;
    __u32 count, lost;
    struct python_walk walk;
    struct frames_packet {
        struct packet head;
        __u64 position; /* as in struct snapshot_packet */
        struct python_frame frames[FRAMES_PER_PACKET];
    } frames;
    struct code_packet {
        struct packet head;
        struct python_code code;
    } code;
};

/* Two, since a timer may interrupt a probe's program. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2);
    __type(key, __u32);
    __type(value, struct python_room);
} python_rooms SEC(".maps");

/* Stamps that wick has been sent, plus the epoch; and by tid, the thread states last found. */
__u64 known_code[1 << KNOWN_CODE_BITS];
__u64 thread_guesses[THREAD_GUESSES];

WALK_STEP bool python_read(struct python_walk *walk, void *bytes, __u64 size, __u64 address)
{
    (void)walk;
    return read_user(bytes, size, address);
}

static __always_inline struct python_room *python_room(__u32 which)
{
    return bpf_map_lookup_elem(&python_rooms, &which);
}

static long try_thread(__u32 index, struct python_room **room)
{
    (void)index;
    return python_find_thread(&(*room)->walk);
}

/*
 * Each takes the number of a room that is held. They are global, to be verified once; and small,
 * since the programs that send samples leave 96 bytes of stack, and a call takes 32 at least.
 */

__noinline int take_python_frame(__u32 which, __u32 index)
{
    struct python_room *room = python_room(which);
    return room && python_take_frame(&room->walk, &room->frames.frames[index % FRAMES_PER_PACKET]);
}

/* 1 if wick must be sent that code. */
__noinline int stamp_python_code(__u32 which, __u32 index)
{
    struct python_room *room = python_room(which);
    if (!room)
        return 0;
    __u64 stamp = python_stamp_code(&room->walk);
    room->frames.frames[index % FRAMES_PER_PACKET].stamp = stamp;
    return known_code[stamp >> (64 - KNOWN_CODE_BITS)] != stamp + room->epoch;
}

__noinline int send_python_code(__u32 which)
{
    struct python_room *room = python_room(which);
    if (!room)
        return 0;
    __u64 stamp = room->walk.stamp;
    python_copy_code(&room->walk, stamp, &room->code.code);
    room->code.head = room->frames.head;
    room->code.head.form = PACKET_RUNTIME;
    __u64 size = at_most(room->code.code.lines_size, PYTHON_LONGEST_LINES);
    if (!send_ahead(&room->code.head, __builtin_offsetof(struct code_packet, code.lines) + size))
        known_code[stamp >> (64 - KNOWN_CODE_BITS)] = stamp + room->epoch;
    return 0;
}

/* Sends the packet of frames if this one is its last. 1 at the end of them all. */
__noinline int finish_python_frame(__u32 which, __u32 index)
{
    struct python_room *room = python_room(which);
    if (!room)
        return 1;
    struct python_frame *frame = &room->frames.frames[index % FRAMES_PER_PACKET];
    if (index == PYTHON_MOST_FRAMES - 1) {
        *frame = (struct python_frame){.flags = PYTHON_GAP};
        room->walk.frame = 0;
    }
    if (frame->flags == PYTHON_GAP)
        thread_guesses[room->frames.head.tid % THREAD_GUESSES] = 0;
    __u64 count = index % FRAMES_PER_PACKET + 1;
    if (room->walk.frame && count < FRAMES_PER_PACKET)
        return 0;
    room->frames.position = (index + 1 - count) * sizeof(*frame);
    room->lost |= send_ahead(&room->frames.head, __builtin_offsetof(struct frames_packet, frames) +
                                                     count * sizeof(*frame));
    return !room->walk.frame;
}

/* The sizes of a program's code and data, to the byte, tell it from any other build. */
static __always_inline __u64 program_key(const struct mm_struct *memory)
{
    __u64 start = memory->start_code;
    return walk_mix(walk_mix(memory->end_code - start, memory->start_data - start),
                    memory->end_data - start);
}

/* Whether the interpreter is in the program's own file, and not in a library or an earlier program.
 */
static __always_inline bool lies_in_program(__u64 address, const struct mm_struct *memory)
{
    return address - memory->start_code < memory->start_brk - memory->start_code;
}

/* Once a process's target has led to a frame, the next process of its program need not wait for
 * wick. */
__noinline int remember_python_program(__u32 which)
{
    struct python_room *room = python_room(which);
    const struct mm_struct *memory = bpf_get_current_task_btf()->mm;
    struct python_target *target =
        room ? bpf_map_lookup_elem(&python_targets, &room->frames.head.pid) : NULL;
    if (!target)
        return 0;
    target->is_remembered = true;
    if (!lies_in_program(room->walk.target.runtime, memory))
        return 0;
    room->hash = program_key(memory);
    room->walk.target.runtime -= memory->start_code; /* this walk is done with it */
    bpf_map_update_elem(&python_programs, &room->hash, &room->walk.target, BPF_ANY);
    return 0;
}

/* 1 + the number of a room whose walk stands at the current thread's first frame; or 0. */
__noinline int enter_runtime(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = pid_of(task), which = 0;
    struct python_target *target = bpf_map_lookup_elem(&python_targets, &pid);
    struct python_room *room = target ? python_room(which) : NULL;
    if (room && room->busy)
        room = python_room(which = 1);
    if (!room || __sync_lock_test_and_set(&room->busy, 1))
        return 0;
    __u32 tid = tid_of(task);
    room->walk.target = *target;
    room->walk.target.salt += pid;
    room->walk.thread_pointer = task->THREAD_POINTER;
#ifndef __TARGET_ARCH_x86
    /* A program sets this register itself, and the kernel sees that only at the next switch. */
    room->walk.takes_oldest = pid == tid;
#endif
    room->frames.head = (struct packet){.time = bpf_ktime_get_ns(),
                                        .pid = pid,
                                        .tid = tid,
                                        .cpu = bpf_get_smp_processor_id(),
                                        .form = PACKET_SNAPSHOT};
    room->epoch = room->frames.head.time >> PYTHON_EPOCH_BITS;
    room->lost = 0;
    __u64 *guess = &thread_guesses[tid % THREAD_GUESSES];
    python_begin(&room->walk, *guess);
    struct python_room *context = room;
    if (bpf_loop(PYTHON_MOST_THREADS, try_thread, &context, 0) > SHORT_SEARCH)
        *guess = room->walk.thread;
    if (!room->walk.frame) {
        room->busy = 0;
        return 0;
    }
    if (!room->walk.target.is_remembered)
        remember_python_program(which);
    return (int)which + 1;
}

static long take_frame(__u32 index, __u64 *which)
{
    if (take_python_frame(*which, index) && stamp_python_code(*which, index))
        send_python_code(*which);
    return finish_python_frame(*which, index) != 0;
}

__noinline int send_snapshot(__u32 entered)
{
    struct python_room *room = python_room(entered - 1);
    if (!room)
        return 0;
    __u64 which = entered - 1;
    bpf_loop(PYTHON_MOST_FRAMES, take_frame, &which, 0);
    int flags = room->lost ? 0 : SAMPLE_SNAPSHOT;
    room->busy = 0;
    return flags;
}

static long hash_frame(__u32 index, struct python_room **context)
{
    (void)index;
    struct python_room *room = *context;
    const struct python_layout *layout = &room->walk.target.layout;
    python_next_frame(&room->walk);
    /* Before 3.11 a position has 32 bits, and its neighbour may be anything. */
    room->hash = walk_mix(walk_mix(room->hash, frame_member(&room->walk, layout->frame_code)),
                          (__u32)frame_member(&room->walk, layout->frame_position));
    return !room->walk.frame;
}

__noinline __u64 hash_script_callers(__u32 entered)
{
    struct python_room *room = python_room(entered - 1), *context = room;
    if (!room)
        return 0;
    room->hash = 0;
    bpf_loop(SITE_FRAMES, hash_frame, &context, 0);
    __u64 hash = room->hash;
    room->busy = 0;
    return hash;
}

/* CHILD is a new process, and so its pid may have been another's. */
static __always_inline void inherit_runtime(__u32 child, __u32 parent)
{
    struct python_target *target = bpf_map_lookup_elem(&python_targets, &parent);
    if (target)
        bpf_map_update_elem(&python_targets, &child, target, BPF_ANY);
    else
        bpf_map_delete_elem(&python_targets, &child);
}

/* After exec. The new program was mapped before now, so wick may have described it already. */
static __always_inline void forget_old_runtime(struct task_struct *task)
{
    __u32 pid = pid_of(task);
    __u64 key = program_key(task->mm);
    struct python_target *target = bpf_map_lookup_elem(&python_programs, &key);
    if (target) {
        struct python_target new = *target;
        new.runtime += task->mm->start_code;
        new.salt = walk_mix(0, bpf_ktime_get_ns());
        new.is_remembered = true;
        bpf_map_update_elem(&python_targets, &pid, &new, BPF_ANY);
        return;
    }
    target = bpf_map_lookup_elem(&python_targets, &pid);
    if (target && !lies_in_program(target->runtime, task->mm))
        bpf_map_delete_elem(&python_targets, &pid);
}
