/* The malloc family. A probe's cookie is the shape of its functions, or SHAPE_COUNT for many. */
#pragma once

#include "capture/bpf/storm.h"

/* The sampled blocks that have not been freed. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 1);
    __type(key, struct block_key);
    __type(value, __u8);
} blocks SEC(".maps");

enum { NEARBY = 4096 };

static __always_inline void note_block(struct task_struct *task, enum alloc_step step,
                                       __u64 address)
{
    struct message note = {.source = settings.alloc_source - 1, .detail = {step, address}};
    send_note(&note, task);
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
    if (state->alloc_sp - sp > NEARBY || pc == state->alloc_pc)
        return false;
    /* Returns are probed for leaks, and that hides the caller. */
    if (settings.leaks)
        return state->alloc_running;
    if (size < state->alloc_size)
        return false;
    if (sp == state->alloc_sp)
        return caller == state->alloc_caller && size == state->alloc_size;
    return caller - state->alloc_pc < NEARBY;
}

static __always_inline void release_block(struct task_struct *task, __u64 address)
{
    struct block_key key = {pid_of(task), address};
    if (controls.recording && bpf_map_lookup_elem(&blocks, &key) &&
        !bpf_map_delete_elem(&blocks, &key))
        note_block(task, ALLOC_FREED, address);
}

static __always_inline __u64 size_asked_for(__u64 shape, __u64 first, __u64 second, __u64 third)
{
    if (shape == SHAPE_COUNT_SIZE)
        return first >> 32 && second >> 32 ? 0 : first * second;
    return shape == SHAPE_SIZE ? first : shape == SHAPE_RESULT_SIZE ? third : second;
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
    /* A recorded thread's block may be freed by one that is not. */
    if (settings.leaks && first && (shape == SHAPE_OLD || shape == SHAPE_OLD_SIZE))
        release_block(task, first);
    struct task_state *state = recorded_state(task);
    if (!state)
        return 0;
    count_trap(settings.alloc_source - 1);
    if (shape == SHAPE_OLD)
        return 0;
    __u64 size = size_asked_for(shape, first, second, third), caller = return_address(registers);
    if (is_inner_call(state, pc, sp, caller, size))
        return 0;
    state->alloc_pc = pc;
    state->alloc_sp = sp;
    state->alloc_caller = caller;
    state->alloc_size = size;
    state->alloc_result_at = shape == SHAPE_RESULT_SIZE ? first : 0;
    state->alloc_running = 1;
    state->alloc_sampled = 0;
    __u32 source = settings.alloc_source - 1;
    struct meter *meter = meter_of(source, 0);
    if (!meter || !size || size >> ALLOC_SIZE_BITS || !on_chosen_cpu())
        return 0;
    __u64 interval = meter->hits < settings.unthinned_allocations ? 0 : controls.alloc_interval;
    struct request request = {
        .source = source, .weight = thin(source, 0, size, interval), .detail = {ALLOC_CALLED}};
    if (request.weight)
        state->alloc_sampled = send_event(registers, task, &request, 0, bpf_ktime_get_ns());
    return 0;
}

SEC("kprobe")
int on_allocated(__u64 *registers)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = find_state(task);
    if (state)
        count_trap(settings.alloc_source - 1);
    if (!state || !state->alloc_running || registers[SAVED_SP] < state->alloc_sp)
        return 0;
    state->alloc_running = 0;
    if (!state->alloc_sampled || !controls.recording)
        return 0;
    struct block_key key = {state->pid, registers[SAVED_RESULT]};
    if (state->alloc_result_at) {
        bool failed = (__u32)key.address != 0;
        key.address = 0;
        if (!failed)
            bpf_probe_read_user(&key.address, sizeof(key.address), (void *)state->alloc_result_at);
    }
    __u8 present = 1;
    if (key.address && bpf_map_update_elem(&blocks, &key, &present, BPF_ANY)) {
        count_loss(settings.alloc_source - 1, 0, 0);
        key.address = 0;
    }
    note_block(task, ALLOC_RETURNED, key.address);
    return 0;
}
