/* The few kernel structures that are read. libbpf finds their members' offsets when it loads. */
#pragma once

#include "capture/bpf/kernel/shared.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct xol_area {
    unsigned long vaddr;
};

struct uprobes_state {
    struct xol_area *xol_area;
};

struct return_instance {
    unsigned long orig_ret_vaddr;
};

struct uprobe_task {
    unsigned long vaddr, xol_vaddr;
    struct return_instance *return_instances;
};

struct mm_struct {
    struct uprobes_state uprobes_state;
    unsigned long start_code, end_code, start_stack, arg_start, arg_end;
    struct {
        void *vdso;
    } context;
};

struct thread_struct {
#ifdef __TARGET_ARCH_x86
    unsigned long fsbase;
#else
    struct {
        unsigned long tp_value;
    } uw;
#endif
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct task_struct {
    unsigned int __state, flags;
    struct sched_entity se;
    int pid, tgid, exit_state;
    unsigned int in_iowait : 1;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    char comm[COMM_SIZE];
    unsigned long sas_ss_sp, sas_ss_size;
    struct uprobe_task *utask;
    struct thread_struct thread;
};

struct hrtimer {
    void *function;
};

struct hw_perf_event {
    struct hrtimer hrtimer;
};

struct perf_event {
    struct hw_perf_event hw;
};

/* What a perf_event program's context really points to. */
struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop

/* The start of a perf_event program's context. */
struct counter_context {
    __u64 registers[SAVED_WORDS];
    __u64 period;
};

enum { PF_KTHREAD = 0x200000, TASK_UNINTERRUPTIBLE = 2, TASK_DEAD = 0x80, TASK_NOLOAD = 0x400 };

/* Hides what the compiler knows of a value, so that the verifier sees the check that follows. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

#ifdef __TARGET_ARCH_x86
enum { SAVED_FIRST = 14, SAVED_SECOND = 13, SAVED_THIRD = 12, SAVED_RESULT = 10, SAVED_CALL = 15 };
enum { PUSHED_BY_CALL = 8 };
#else
enum { SAVED_FIRST = 0, SAVED_SECOND = 1, SAVED_THIRD = 2, SAVED_RESULT = 0, SAVED_LINK = 30 };
enum { SAVED_CALL = 35, PUSHED_BY_CALL = 0 };
#endif

/* A global function takes no kernel pointer, and only a helper makes the verifier forget one. */
static __always_inline __u64 as_number(const void *pointer)
{
    __u64 number = 0;
    bpf_probe_read_kernel(&number, sizeof(number), &pointer);
    return number;
}

static __always_inline __u64 saved_register(struct task_struct *task, int position)
{
    __u64 value = 0;
    bpf_probe_read_kernel(&value, sizeof(value), (__u64 *)bpf_task_pt_regs(task) + position);
    return value;
}

/* A member of a task; and in a signal frame, how far the saved sp lies past `uc_stack`. */
#ifdef __TARGET_ARCH_x86
#define THREAD_POINTER thread.fsbase
enum { SIGNAL_STACK_TO_SAVED_SP = 144 };
#else
#define THREAD_POINTER thread.uw.tp_value
enum { SIGNAL_STACK_TO_SAVED_SP = 416 };
#endif

static __always_inline bool runs_32_bit_code(struct task_struct *task)
{
#ifdef __TARGET_ARCH_x86
    enum { USER_32_BIT_SEGMENT = 0x23 };
    return (__u16)saved_register(task, SAVED_MODE) == USER_32_BIT_SEGMENT;
#else
    enum { MODE_32_BIT = 0x10 };
    return saved_register(task, SAVED_MODE) & MODE_32_BIT;
#endif
}
