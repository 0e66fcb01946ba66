/* The malloc family. A probe's cookie is the shape of its functions, or SHAPE_COUNT for many. */
#pragma once

#include "capture/bpf/kernel/storm.h"

/* The sampled blocks that have not been freed. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __type(key, struct block_key);
    __type(value, __u8);
} blocks SEC(".maps");

/* A call that is known to be running may go deep, as when it throws and catches within itself. */
enum { NEARBY = 4096, DEEPEST_INNER_CALL = 64 << 10 };

static __always_inline void note_block(struct task_struct *task, enum message_type type,
                                       __u64 address)
{
    struct packet note = {.message = {type, settings.alloc_collector - 1, .block = {address}}};
    send_note(&note, task, 0);
}

static __always_inline __u64 return_address(const __u64 *registers)
{
#ifdef __TARGET_ARCH_x86
    __u64 address = 0;
    bpf_probe_read_user(&address, sizeof(address), (void *)registers[SAVED_SP]);
    return address;
#else
    return registers[SAVED_LINK];
#endif
}

/* Whether the allocator made this call itself, as realloc(NULL, n) may call or jump to malloc. */
static __always_inline bool is_inner_call(const struct task_state *state, __u64 pc, __u64 sp,
                                          __u64 caller, __u64 size)
{
    if (state->alloc_sp - sp > (settings.leaks ? DEEPEST_INNER_CALL : NEARBY) ||
        pc == state->alloc_pc)
        return false;
    /* Returns are probed for leaks, and that hides the caller, except in a call that may throw. */
    if (settings.leaks && state->alloc_throws)
        return state->alloc_running && sp == state->alloc_sp && caller == state->alloc_caller &&
               size == state->alloc_size;
    if (settings.leaks)
        return state->alloc_running;
    if (size < state->alloc_size)
        return false;
    if (sp == state->alloc_sp)
        return caller == state->alloc_caller && size == state->alloc_size;
    return caller - state->alloc_reached < NEARBY;
}

/* Whether it was a sampled one. This must come first, since the address may be given out again. */
static __always_inline bool forget_block(struct task_struct *task, __u64 address)
{
    struct block_key key = {pid_of(task), address};
    return settings.leaks && address && controls.recording && bpf_map_lookup_elem(&blocks, &key) &&
           !bpf_map_delete_elem(&blocks, &key);
}

static __always_inline bool remember_block(struct task_state *state, __u64 address)
{
    struct block_key key = {state->pid, address};
    __u8 present = 1;
    if (!bpf_map_update_elem(&blocks, &key, &present, BPF_ANY))
        return true;
    count_loss(settings.alloc_collector - 1, 0, 0);
    return false;
}

/* The block that realloc was given is gone, or else it SURVIVES. */
static __always_inline void end_move(struct task_struct *task, struct task_state *state,
                                     bool survives)
{
    struct block_key key = {state->pid, state->alloc_moved};
    state->alloc_moved = 0;
    if (!key.address || (survives && remember_block(state, key.address)))
        return;
    /* Another thread may have the address by now, or get it just after this time. */
    struct packet note = {
        .time = bpf_ktime_get_ns(),
        .message = {MESSAGE_FREED, settings.alloc_collector - 1, .block = {key.address}}};
    if (!bpf_map_lookup_elem(&blocks, &key))
        send_note(&note, task, 0);
}

/*
 * A `new` that allocates is about to throw, or passes its request on to a call that is counted. It
 * is still running at SP if its return address is still in place.
 */
static __always_inline void abandon_new(struct task_struct *task, struct task_state *state,
                                        __u64 sp)
{
    if (!state->alloc_throws || !state->alloc_running || !state->alloc_sampled ||
        sp >= state->alloc_sp)
        return;
#ifdef __TARGET_ARCH_x86
    __u64 caller = 0;
    bpf_probe_read_user(&caller, sizeof(caller), (void *)state->alloc_sp);
    if (caller != state->alloc_caller)
        return;
#endif
    note_block(task, MESSAGE_REFUSED, 0);
}

static __always_inline __u64 size_asked_for(__u64 shape, __u64 first, __u64 second, __u64 third)
{
    if (shape == SHAPE_COUNT_SIZE)
        return first >> 32 && second >> 32 ? 0 : first * second;
    return shape == SHAPE_SIZE || shape == SHAPE_NEW ? first
           : shape == SHAPE_RESULT_SIZE              ? third
                                                     : second;
}

static __always_inline void sample_call(__u64 *registers, struct task_struct *task,
                                        struct task_state *state)
{
    __u32 collector = settings.alloc_collector - 1;
    __u64 size = state->alloc_size;
    struct event_counts *counts = counts_of(collector, 0);
    state->alloc_sampled = 0;
    if (!counts || !size || size >> ALLOC_SIZE_BITS || !on_chosen_cpu())
        return;
    __u64 interval = counts->hits < settings.unthinned_allocations ? 0 : controls.alloc_interval;
    __u64 weight = thin(collector, 0, size, interval);
    if (!weight)
        return;
    struct request request = {
        .packet.message = {MESSAGE_ALLOCATION, collector, .allocation = {weight, settings.leaks}},
        .weight = weight};
    state->alloc_sampled = send_event(registers, task, &request, 0, bpf_ktime_get_ns());
}

SEC("kprobe")
int on_allocate(__u64 *registers)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 first = registers[SAVED_FIRST], second = registers[SAVED_SECOND];
    __u64 third = registers[SAVED_THIRD], pc = registers[SAVED_PC], sp = registers[SAVED_SP];
    OPAQUE(first);
    OPAQUE(second);
    OPAQUE(third);
    __u64 shape = bpf_get_attach_cookie(registers);
    if (shape == SHAPE_COUNT)
        shape = controls.shapes[pc % SMALLEST_PAGE] - 1;
    __u64 old =
        (shape == SHAPE_OLD || shape == SHAPE_OLD_SIZE) && forget_block(task, first) ? first : 0;
    struct task_state *state = recorded_state(task);
    if (state)
        count_trap(settings.alloc_collector - 1);
    __u64 size = size_asked_for(shape, first, second, third), caller = return_address(registers);
    if (!state || shape == SHAPE_OLD || is_inner_call(state, pc, sp, caller, size)) {
        if (state && shape != SHAPE_OLD && sp == state->alloc_sp) {
            state->alloc_reached = pc;
            state->alloc_throws = shape == SHAPE_NEW;
        }
        /* A recorded thread's block may be freed by one that is not. */
        if (old)
            note_block(task, MESSAGE_FREED, old);
        return 0;
    }
    abandon_new(task, state, sp);
    end_move(task, state, false);
    state->alloc_reached = state->alloc_pc = pc;
    state->alloc_sp = sp;
    state->alloc_caller = caller;
    state->alloc_size = size;
    state->alloc_result_at = shape == SHAPE_RESULT_SIZE ? first : 0;
    state->alloc_moved = old;
    state->alloc_running = settings.leaks;
    state->alloc_throws = shape == SHAPE_NEW;
    sample_call(registers, task, state);
    return 0;
}

/* At the instruction that returns, or just after it. */
SEC("kprobe")
int on_allocated(__u64 *registers)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = find_state(task);
    if (state)
        count_trap(settings.alloc_collector - 1);
    if (!state || !state->alloc_running || registers[SAVED_SP] - state->alloc_sp > PUSHED_BY_CALL)
        return 0;
    state->alloc_running = 0;
    if (!controls.recording)
        return 0;
    __u64 address = registers[SAVED_RESULT];
    if (state->alloc_result_at) {
        bool failed = (__u32)address != 0;
        address = 0;
        if (!failed)
            bpf_probe_read_user(&address, sizeof(address), (void *)state->alloc_result_at);
    }
    /* With a size of 0, realloc frees. */
    end_move(task, state, !address && state->alloc_size);
    if (state->alloc_sampled)
        note_block(task, address ? MESSAGE_GRANTED : MESSAGE_REFUSED,
                   address && remember_block(state, address) ? address : 0);
    return 0;
}
