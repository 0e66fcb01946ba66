/*
 * Probes on the malloc family, and on the growth of resident memory. An allocator's functions call
 * each other, so each thread remembers its last outer call, and the inner ones are not counted.
 */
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

/* At a function's first instruction. */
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

/* POSITION counts from 1, and 0 gives 0. Global, to be verified once. */
__noinline __u64 function_argument(__u64 position)
{
    return position ? saved_register(bpf_get_current_task_btf(),
                                     FUNCTION_ARGUMENTS >> 8 * (position - 1) & 0xff)
                    : 0;
}

/* False if CALL has surely ended. For one whose return address the kernel has not replaced. */
static __always_inline bool may_be_on_stack(const struct allocator_call *call)
{
    __u64 caller = call->caller;
#ifdef __TARGET_ARCH_x86
    bpf_probe_read_user(&caller, sizeof(caller), (void *)call->sp);
#endif
    return caller == call->caller;
}

/* Whether OUTER made this call, as realloc(NULL, n) may call or jump to malloc. */
static __always_inline bool is_inner_call(const struct allocator_call *outer, __u64 pc, __u64 sp,
                                          __u64 caller, __u64 size)
{
    bool awaited = outer->flags & ALLOC_AWAITED;
    if (outer->sp - sp > (awaited ? DEEPEST_INNER_CALL : NEARBY) || pc == outer->pc)
        return false;
    bool jumped = sp == outer->sp && caller == outer->caller && size == outer->size;
    if (awaited && outer->flags & ALLOC_THROWS)
        return outer->running && jumped;
    if (awaited)
        return outer->running && (!(outer->flags & ALLOC_BY_EXITS) || may_be_on_stack(outer));
    if (size < outer->size)
        return false;
    return sp == outer->sp ? jumped : caller - outer->reached < NEARBY;
}

enum { PF_FORKNOEXEC = 0x40 };

/* The blocks that a process got by fork are known only to wick, which is told of all its frees. */
static __always_inline bool has_inherited_blocks(struct task_struct *task)
{
    struct task_struct *leader = task->group_leader;
    return leader->flags & PF_FORKNOEXEC && leader->start_time > controls.recording;
}

/* Whether it may be a sampled one. This comes first, since the address may be given out again. */
static __always_inline bool forget_block(struct task_struct *task, __u64 address, bool recorded)
{
    struct block_key key = {pid_of(task), address};
    if (!settings.leaks || !address || !controls.recording)
        return false;
    return (bpf_map_lookup_elem(&blocks, &key) && !bpf_map_delete_elem(&blocks, &key)) ||
           (settings.heap && recorded && has_inherited_blocks(task));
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
    struct block_key key = {state->pid, state->alloc.moved};
    state->alloc.moved = 0;
    if (!key.address || (survives && remember_block(state, key.address)))
        return;
    /* Another thread may have the address by now, or get it just after this time. */
    struct packet note = {
        .time = bpf_ktime_get_ns(),
        .message = {MESSAGE_FREED, settings.alloc_collector - 1, .block = {key.address}}};
    if (!bpf_map_lookup_elem(&blocks, &key))
        send_note(&note, task, 0);
}

/* A `new` that allocates is about to throw, or passes its request on to a call that is counted. */
static __always_inline void abandon_new(struct task_struct *task, const struct allocator_call *call,
                                        __u64 sp)
{
    if (call->flags & ALLOC_THROWS && call->running && call->sampled && sp < call->sp &&
        may_be_on_stack(call))
        note_block(task, MESSAGE_REFUSED, 0);
}

/* The bytes that the current call asks for, or some impossible number if it is that large. */
__noinline __u64 size_asked_for(__u64 size_position, __u64 count_position)
{
    __u64 size = function_argument(size_position);
    __u64 count = count_position ? function_argument(count_position) : 1;
    bool too_many = (size | count) >> ALLOC_SIZE_BITS || (size >> 25 && count >> 25);
    return too_many ? 1ULL << ALLOC_SIZE_BITS : size * count;
}

/*
 * For a call whose result will not be seen: whether the kernel would back so large a block. One
 * that is over the process's own limits is sure to fail. Of the others, wick is told.
 */
__noinline int can_be_granted(__u64 size)
{
    enum { LIMIT_OF_DATA = 2, LIMIT_OF_ADDRESS_SPACE = 9 };
    struct signal_struct *process = bpf_get_current_task_btf()->signal;
    __u64 data = process->rlim[LIMIT_OF_DATA].rlim_cur;
    if (size > process->rlim[LIMIT_OF_ADDRESS_SPACE].rlim_cur || (data && size > data))
        return false;
    if (size <= settings.largest_block)
        return true;
    __sync_fetch_and_add(&losses.oversized_requests, 1);
    return false;
}

static __always_inline void sample_call(__u64 *registers, struct task_struct *task,
                                        struct allocator_call *call)
{
    __u32 collector = settings.alloc_collector - 1;
    struct event_counts *counts = counts_of(collector, 0);
    call->sampled = 0;
    if (!counts || !call->size || call->size >> ALLOC_SIZE_BITS || !on_chosen_cpu() ||
        (!call->running && !can_be_granted(call->size)))
        return;
    __u64 interval = counts->hits < settings.unthinned_allocations ? 0 : controls.alloc_interval;
    __u64 weight = thin(collector, 0, call->size, interval);
    if (!weight)
        return;
    struct request request = {
        .packet.message = {MESSAGE_ALLOCATION, collector,
                           .allocation = {weight, call->size, call->alignment, call->running}},
        .weight = weight};
    call->sampled = send_event(registers, task, &request, 0, bpf_ktime_get_ns());
}

/* Whether this hit is no call: the function has jumped back to its start, or is done with that. */
static __always_inline bool is_loop(struct task_state *state, __u8 flags, __u64 sp)
{
    bool again = flags & ALLOC_LOOPS && state->alloc.loop_sp == sp;
    if (flags & (ALLOC_LOOPS | ALLOC_LOOP_ENDS))
        state->alloc.loop_sp = flags & ALLOC_LOOPS ? sp : 0;
    return again || flags & ALLOC_LOOP_ENDS;
}

/* The cookie says which of the probe events this is. */
SEC("kprobe")
int on_allocate(__u64 *registers)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 pc = registers[SAVED_PC], sp = registers[SAVED_SP];
    __u64 probe = bpf_get_attach_cookie(registers) % MOST_ENTRY_PROBES;
    const volatile struct alloc_signature *signature =
        &controls.signatures[controls.signature_at[probe][pc % SMALLEST_PAGE]];
    struct task_state *state = recorded_state(task);
    if (state)
        count_trap(settings.alloc_collector - 1);
    if (state && is_loop(state, signature->flags, sp))
        return 0;
    __u64 old = settings.leaks ? function_argument(signature->old) : 0;
    if (!forget_block(task, old, state))
        old = 0;
    __u64 size = size_asked_for(signature->size, signature->count);
    __u64 caller = return_address(registers);
    if (!state || !signature->size || is_inner_call(&state->alloc, pc, sp, caller, size)) {
        if (state && signature->size && sp == state->alloc.sp) {
            state->alloc.reached = pc;
            state->alloc.flags =
                (state->alloc.flags & ~ALLOC_THROWS) | (signature->flags & ALLOC_THROWS);
        }
        /* A recorded thread's block may be freed by one that is not. */
        if (old)
            note_block(task, MESSAGE_FREED, old);
        return 0;
    }
    struct allocator_call *call = &state->alloc;
    abandon_new(task, call, sp);
    end_move(task, state, false);
    call->reached = call->pc = pc;
    call->sp = sp;
    call->caller = caller;
    call->size = size;
    call->alignment = function_argument(signature->alignment);
    call->result_at = function_argument(signature->result);
    call->moved = old;
    call->flags = signature->flags;
    call->running = call->flags & ALLOC_AWAITED;
    sample_call(registers, task, call);
    return 0;
}

/* At the instruction that returns, or just after it; with a cookie, at a last jump to memset. */
SEC("kprobe")
int on_allocated(__u64 *registers)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = find_state(task);
    if (!state)
        return 0;
    struct allocator_call *call = &state->alloc;
    count_trap(settings.alloc_collector - 1);
    if (!call->running || registers[SAVED_SP] - call->sp > PUSHED_BY_CALL)
        return 0;
    call->running = 0;
    if (!controls.recording)
        return 0;
    __u64 address = registers[SAVED_RESULT];
    if (bpf_get_attach_cookie(registers))
        address = function_argument(1);
    if (call->result_at) {
        bool failed = (__u32)address != 0;
        address = 0;
        if (!failed)
            bpf_probe_read_user(&address, sizeof(address), (void *)call->result_at);
    }
    /* With a size of 0, realloc frees. */
    end_move(task, state, !address && call->size);
    if (call->sampled)
        note_block(task, address ? MESSAGE_GRANTED : MESSAGE_REFUSED,
                   address && settings.leaks && remember_block(state, address) ? address : 0);
    return 0;
}

enum { ANONYMOUS_PAGES = 1, RESIDENT_STEP = 2 << 20 };

static __always_inline __s64 anonymous_pages(struct mm_struct *mm)
{
    struct mm_struct___counted_whole *old = (void *)mm;
    if (bpf_core_field_exists(old->rss_stat.count))
        return BPF_CORE_READ(old, rss_stat.count[ANONYMOUS_PAGES].counter);
    return BPF_CORE_READ(mm, rss_stat[ANONYMOUS_PAGES].count);
}

/* Tells wick how much anonymous memory a process has when it first changes, and as it grows. */
SEC("raw_tp/rss_stat")
int on_resident_memory(__u64 *arguments)
{
    if (arguments[1] != ANONYMOUS_PAGES)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = recorded_state(task);
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    if (!state || arguments[0] != (__u64)mm)
        return 0;
    __s64 pages = anonymous_pages(mm);
    __u64 bytes = pages > 0 ? pages * settings.page_size : 0;
    __u64 program = task->group_leader->start_time + task->self_exec_id;
    if (program == state->resident_program && bytes < state->resident_bytes + RESIDENT_STEP)
        return 0;
    state->resident_program = program;
    state->resident_bytes = bytes;
    struct packet note = {
        .message = {MESSAGE_RESIDENT, settings.alloc_collector - 1,
                    .resident = {bytes, program, task->group_leader->flags & PF_FORKNOEXEC}}};
    bpf_probe_read_kernel(note.message.resident.name, COMM_SIZE, task->group_leader->comm);
    send_note(&note, task, 0);
    return 0;
}
