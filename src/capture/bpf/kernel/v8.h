/*
 * Notes the function of each of a node thread's frames while it stands at a sample, before the
 * collector can move anything. They go to wick in packets just ahead of the sample. So do the names
 * of any function that wick has not been sent lately, by the steps of runtime/v8/walk.h.
 *
 * This follows frame pointers. Where native code has broken their chain, it searches the stack for
 * what looks like the next frame. A false one does no harm: wick unwinds the stack itself, and asks
 * only about the frames that it finds.
 */
#pragma once

#include "capture/bpf/kernel/send.h"
#include "runtime/v8/walk.h"

enum { V8_FRAMES_PER_PACKET = 128, V8_KNOWN_BITS = 14, V8_EPOCH_BITS = 34, V8_SITE_FRAMES = 32 };
enum { V8_SEARCH_WORDS = 32, V8_MOST_SEARCHES = 256, V8_LARGEST_FRAME = 256 << 10 };
/* A chain that ends this near the top of its stack has reached the C library's first frames. */
enum { V8_MAIN_ROOT = 1024, V8_THREAD_ROOT = 4096 };
enum { V8_CODE_STRETCH_BITS = 8, V8_WAKEUP_PAUSE = 4000000 };

/* By pid. wick writes it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, __u32);
    __type(value, struct v8_layout);
} v8_targets SEC(".maps");

enum v8_step { V8_FOLLOW, V8_SEARCH, V8_STAMP, V8_DESCRIBE, V8_TAKE, V8_COPY, V8_DONE };

/* All state is here, where the verifier does not follow it and no stack is needed. */
struct v8_room {
    __u64 busy, step, only_hashes, hash, lost, has_news;
    __u64 fp, pc, root, searches, count;
    __u64 searched; /* no frame below this is left to find */
    __u64 frame_pc; /* of the frame that is in `words` */
    __u64 words[V8_SEARCH_WORDS + 3];
    struct v8_walk walk;
    struct v8_frames_packet {
        struct packet head;
        __u64 position; /* as in struct snapshot_packet */
        struct v8_frame frames[V8_FRAMES_PER_PACKET];
    } frames;
    struct v8_names_packet {
        struct packet head;
        struct v8_description description;
    } names;
};

/* Where a frame's slots come to lie in `words`. */
enum { V8_AT_POSITION, V8_AT_FUNCTION = 3, V8_AT_CONTEXT, V8_AT_LINK, V8_AT_RETURN, V8_SLOTS };

/* Two, since a timer may interrupt a probe's program. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2);
    __type(key, __u32);
    __type(value, struct v8_room);
} v8_rooms SEC(".maps");

/* Stamps that wick has been sent, plus the epoch; and hashes of the code that it has been shown. */
__u64 v8_known_functions[1 << V8_KNOWN_BITS];
__u16 v8_known_code[1 << (V8_KNOWN_BITS + 2)];
__u64 v8_last_wakeup;

WALK_STEP bool v8_read(struct v8_walk *walk, void *bytes, __u64 size, __u64 address)
{
    (void)walk;
    return read_user(bytes, size, address);
}

static __always_inline struct v8_room *v8_room(__u32 which)
{
    return bpf_map_lookup_elem(&v8_rooms, &which);
}

static __always_inline bool v8_is_link(__u64 fp, __u64 link)
{
    return link - fp - 16 < V8_LARGEST_FRAME;
}

static __always_inline bool v8_are_pointers(__u64 one, __u64 other)
{
    return !(((one ^ V8_TAG) | (other ^ V8_TAG)) & 0xffff000000000007);
}

static __always_inline __u64 v8_dated(const struct v8_room *room, __u64 stamp)
{
    return stamp + (room->frames.head.time >> V8_EPOCH_BITS);
}

static __always_inline void v8_send_frames(struct v8_room *room)
{
    __u64 count = (room->count - 1) % V8_FRAMES_PER_PACKET + 1;
    room->frames.position = (room->count - count) * sizeof(struct v8_frame);
    room->lost |=
        send_ahead(&room->frames.head, __builtin_offsetof(struct v8_frames_packet, frames) +
                                           count * sizeof(struct v8_frame));
}

/*
 * Each takes the number of a room that is held, and gives the next step. They are global, to be
 * verified once; and small, since the programs that send samples leave 96 bytes of stack.
 */

__noinline int v8_follow(__u32 which)
{
    struct v8_room *room = v8_room(which);
    if (!room || room->fp >= room->root)
        return V8_DONE;
    read_user(room->words, V8_SLOTS * sizeof(__u64), room->fp + V8_FRAME_POSITION);
    __u64 fp = room->fp, link = room->words[V8_AT_LINK];
    if (!v8_is_link(fp, link))
        return V8_SEARCH;
    room->fp = link;
    room->frame_pc = room->pc;
    room->pc = room->words[V8_AT_RETURN];
    if (!v8_are_pointers(room->words[V8_AT_FUNCTION], room->words[V8_AT_CONTEXT]))
        return V8_FOLLOW;
    room->searched = fp + 16;
    return V8_STAMP;
}

__noinline int v8_search(__u32 which)
{
    struct v8_room *room = v8_room(which);
    if (!room || room->searched >= room->root || room->searches++ >= V8_MOST_SEARCHES ||
        !read_user(room->words, sizeof(room->words), room->searched))
        return V8_DONE;
    for (__u64 i = 0; i < V8_SEARCH_WORDS; i++) {
        if (v8_are_pointers(room->words[i], room->words[i + 1]) &&
            v8_is_link(room->searched + 8 * i + 16, room->words[i + 2])) {
            room->fp = room->searched += 8 * i + 16;
            return V8_FOLLOW;
        }
    }
    room->searched += 8 * V8_SEARCH_WORDS;
    return V8_SEARCH;
}

__noinline int v8_stamp_frame(__u32 which)
{
    struct v8_room *room = v8_room(which);
    if (!room)
        return V8_DONE;
    struct v8_walk *walk = &room->walk;
    __u64 stamp =
        v8_stamp(walk, v8_member(walk, room->words[V8_AT_FUNCTION], walk->layout.function_shared));
    room->frames.frames[room->count++ % V8_FRAMES_PER_PACKET] =
        (struct v8_frame){room->searched - 16, walk->shared, stamp};
    if (room->only_hashes) {
        /* Compiled code keeps other things in the place of the interpreter's position. */
        __u64 position = room->words[V8_AT_POSITION];
        room->hash = walk_mix(walk_mix(room->hash, stamp), room->frame_pc);
        room->hash += (__u32)position ? 0 : position;
        return room->count < V8_SITE_FRAMES ? V8_FOLLOW : V8_DONE;
    }
    __u64 code = walk_mix(stamp, room->frame_pc >> V8_CODE_STRETCH_BITS);
    __u16 *known = &v8_known_code[code >> (62 - V8_KNOWN_BITS)];
    room->has_news |= *known ^ (__u16)code;
    *known = (__u16)code;
    room->names.description.stamp = stamp;
    if (room->count % V8_FRAMES_PER_PACKET == 0)
        v8_send_frames(room);
    stamp = room->names.description.stamp;
    return v8_known_functions[stamp >> (64 - V8_KNOWN_BITS)] == v8_dated(room, stamp) ? V8_FOLLOW
                                                                                      : V8_DESCRIBE;
}

__noinline int v8_describe(__u32 which)
{
    struct v8_room *room = v8_room(which);
    return room && v8_begin_description(&room->walk, &room->names.description);
}

__noinline int v8_describe_scope(__u32 which)
{
    struct v8_room *room = v8_room(which);
    if (room)
        v8_open_scope(&room->walk);
    return V8_TAKE;
}

__noinline int v8_take_text(__u32 which)
{
    struct v8_room *room = v8_room(which);
    if (!room)
        return V8_DONE;
    if (v8_has_more_text(&room->walk))
        return v8_take_string(&room->walk) ? V8_COPY : V8_FOLLOW;
    room->names.head = room->frames.head;
    room->names.head.form = PACKET_RUNTIME;
    if (!send_ahead(&room->names.head,
                    __builtin_offsetof(struct v8_names_packet, description.pieces) +
                        room->names.description.size % V8_PIECES_SIZE)) {
        __u64 stamp = room->names.description.stamp;
        v8_known_functions[stamp >> (64 - V8_KNOWN_BITS)] = v8_dated(room, stamp);
    }
    return V8_FOLLOW;
}

__noinline int v8_copy_text(__u32 which)
{
    struct v8_room *room = v8_room(which);
    return room && v8_copy_run(&room->walk, &room->names.description) ? V8_TAKE : V8_FOLLOW;
}

static long v8_take_step(__u32 index, struct v8_room **context)
{
    (void)index;
    struct v8_room *room = *context;
    __u32 which = (__u32)room->busy - 1;
    __u64 step = room->step;
    if (step == V8_SEARCH)
        step = v8_search(which);
    else if (step == V8_DESCRIBE)
        step = v8_describe(which) ? v8_describe_scope(which) : V8_FOLLOW;
    else if (step == V8_TAKE)
        step = v8_take_text(which);
    else if (step == V8_COPY)
        step = v8_copy_text(which);
    else if ((step = v8_follow(which)) == V8_STAMP)
        step = v8_stamp_frame(which);
    room->step = step;
    return step == V8_DONE;
}

__noinline int enter_javascript(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = pid_of(task), which = 0;
    struct v8_layout *layout = bpf_map_lookup_elem(&v8_targets, &pid);
    struct v8_room *room = layout ? v8_room(which) : NULL;
    if (room && room->busy)
        room = v8_room(which = 1);
    if (!room || __sync_val_compare_and_swap(&room->busy, 0, which + 1))
        return 0;
    room->walk.layout = *layout;
    room->walk.tid = tid_of(task);
    room->frames.head = (struct packet){.time = bpf_ktime_get_ns(),
                                        .pid = pid,
                                        .tid = (__u32)room->walk.tid,
                                        .cpu = bpf_get_smp_processor_id(),
                                        .form = PACKET_SNAPSHOT};
    room->walk.script = room->walk.script_id = 0;
    room->hash = room->lost = room->has_news = room->searches = room->count = 0;
    room->pc = saved_register(task, SAVED_PC);
    room->fp = saved_register(task, SAVED_FP);
    room->searched = saved_register(task, SAVED_SP);
    room->root = task->mm->start_stack - V8_MAIN_ROOT;
    if (room->root - room->searched >= MAIN_STACK_GAP)
        room->root = task->THREAD_POINTER - V8_THREAD_ROOT;
    room->step = room->fp - room->searched < V8_LARGEST_FRAME ? V8_FOLLOW : V8_SEARCH;
    return (int)which + 1;
}

__noinline __u64 walk_javascript(__u32 entered, bool only_hashes)
{
    struct v8_room *room = v8_room(entered - 1), *context = room;
    if (!room)
        return 0;
    room->only_hashes = only_hashes;
    bpf_loop(V8_MOST_STEPS, v8_take_step, &context, 0);
    __u64 result = room->hash;
    if (!room->only_hashes && room->count) {
        if (room->count % V8_FRAMES_PER_PACKET)
            v8_send_frames(room);
        result = room->lost ? 0 : SAMPLE_SNAPSHOT;
        /* Lines and inlined calls are read by wick, which must do so before the process ends. */
        if (room->has_news && room->frames.head.time - v8_last_wakeup >= V8_WAKEUP_PAUSE) {
            v8_last_wakeup = room->frames.head.time;
            result |= SAMPLE_URGENT;
        }
    }
    room->busy = 0;
    return result;
}

/* PID is a new process's, and may have been another's. */
static __always_inline void forget_javascript(__u32 pid)
{
    bpf_map_delete_elem(&v8_targets, &pid);
}
