/* Which tasks are recorded. Every program asks this first. */
#pragma once

#include "capture/bpf/kernel/kernel.h"

const volatile struct settings settings;
volatile struct controls controls;
struct losses losses;
/* With `marks_pids`, a bit for each process that holds a followed task. wick reads it. */
__u64 followed_pids[MOST_PIDS / 64];

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct task_state);
} tasks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} cgroup SEC(".maps");

/* Running processes and threads that `adopt_task` is to follow. wick sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u64);
    __type(value, __u8);
} wanted SEC(".maps");

enum { MOST_NAMESPACE_LEVELS = 33 };

/* The number that wick knows the struct pid at ADDRESS by, or 0. Global, to be verified once. */
__noinline __u32 number_in_namespace(__u64 address)
{
    struct pid *pid = (struct pid *)address;
    __u32 level = BPF_CORE_READ(pid, level);
    __u64 numbers = address + bpf_core_field_offset(pid->numbers);
    for (__u32 i = 0; i < MOST_NAMESPACE_LEVELS && i <= level; i++) {
        struct upid *number = (struct upid *)(numbers + i * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline __u32 tid_of(struct task_struct *task)
{
    if (!settings.pid_namespace)
        return task->pid;
    return number_in_namespace((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
    if (!settings.pid_namespace)
        return task->tgid;
    return number_in_namespace((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

static __always_inline struct task_state *find_state(struct task_struct *task)
{
    return bpf_task_storage_get(&tasks, task, NULL, 0);
}

static __always_inline struct cpu_state *this_cpu(void)
{
    __u32 first = 0;
    return bpf_map_lookup_elem(&cpu_states, &first);
}

static __always_inline void mark_pid(__u32 pid, bool followed)
{
    __u64 *word = &followed_pids[pid % MOST_PIDS / 64], bit = 1ULL << pid % 64;
    if (followed)
        __sync_fetch_and_or(word, bit);
    else
        __sync_fetch_and_and(word, ~bit);
}

static __always_inline struct task_state *follow(struct task_struct *task)
{
    struct task_state *state =
        bpf_task_storage_get(&tasks, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!state) {
        __sync_fetch_and_add(&losses.tasks, 1);
        return NULL;
    }
    state->pid = pid_of(task);
    state->tid = tid_of(task);
    if (state->following != FOLLOW_NOW)
        state->charged = task->se.sum_exec_runtime;
    state->following = FOLLOW_NOW;
    if (settings.marks_pids)
        mark_pid(state->pid, true);
    return state;
}

static __always_inline bool on_chosen_cpu(void)
{
    __u32 cpu = bpf_get_smp_processor_id() % MOST_CPUS;
    return !settings.some_cpus || settings.cpus[cpu / 8] >> cpu % 8 & 1;
}

/* TASK is the current one. */
static __always_inline bool in_scope(struct task_struct *task)
{
    if (!controls.recording)
        return false;
    if (settings.scope == SCOPE_CGROUP)
        return bpf_current_task_under_cgroup(&cgroup, 0) == 1;
    if (settings.scope == SCOPE_SYSTEM)
        return true;
    struct task_state *state = find_state(task);
    return state && state->following == FOLLOW_NOW;
}

/* Recording an event makes wick cause more of them, so only timers record wick itself. */
static __always_inline bool is_wick(struct task_struct *task)
{
    return settings.scope != SCOPE_TASKS && pid_of(task) == settings.own_pid;
}

/* NULL unless TASK has been met, and is being recorded. */
static __always_inline struct task_state *followed_state(struct task_struct *task)
{
    struct task_state *state = find_state(task);
    return state && state->following == FOLLOW_NOW && controls.recording ? state : NULL;
}

/* The state of the current task, or NULL if it is not recorded. */
static __always_inline struct task_state *recorded_state(struct task_struct *task)
{
    if (settings.scope == SCOPE_TASKS)
        return followed_state(task);
    if (!in_scope(task) || !task->pid || is_wick(task))
        return NULL;
    return find_state(task) ?: follow(task);
}

/*
 * Adds what the current task has run since the last time to the target's CPU time. Unlike a perf
 * event, the scheduler's account goes on while a process is torn down. Global, to be verified once.
 */
__noinline int charge_cpu_time(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct task_state *state = settings.scope == SCOPE_TASKS ? followed_state(task) : NULL;
    struct cpu_state *cpu = state ? this_cpu() : NULL;
    if (!cpu)
        return 0;
    __u64 total = task->se.sum_exec_runtime;
    /* A timer may interrupt this, and charge too. */
    __u64 used = total - __sync_lock_test_and_set(&state->charged, total);
    if (on_chosen_cpu())
        __sync_fetch_and_add(&cpu->cpu_time, used);
    return 0;
}

/* The task that leaves is still the current one. One that never leaves is charged at its samples.
 */
SEC("raw_tp/sched_switch")
int charge_at_switch(void)
{
    charge_cpu_time();
    return 0;
}

SEC("iter/task")
int adopt_task(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    __u64 process = pid_of(task), thread = WANTED_THREAD | tid_of(task);
    if (bpf_map_lookup_elem(&wanted, &process) || bpf_map_lookup_elem(&wanted, &thread))
        follow(task);
    return 0;
}
