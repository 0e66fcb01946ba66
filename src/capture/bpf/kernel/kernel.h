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

struct percpu_counter {
    __s64 count;
};

/* Before Linux 6.2. */
struct mm_struct___counted_whole {
    struct mm_rss_stat {
        struct {
            __s64 counter;
        } count[4];
    } rss_stat;
};

struct mm_struct {
    struct percpu_counter rss_stat[4];
    struct uprobes_state uprobes_state;
    unsigned long start_code, end_code, start_data, end_data, start_brk, start_stack, arg_start,
        arg_end;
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

struct rlimit {
    unsigned long rlim_cur, rlim_max;
};

struct signal_struct {
    struct rlimit rlim[16];
};

struct thread_info {
    __u32 status;
};

struct task_struct {
    struct thread_info thread_info;
    struct files_struct *files;
    struct signal_struct *signal;
    struct io_uring_task *io_uring;
    __u64 start_time, self_exec_id;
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

/* The lists of arguments hold the position of each in a byte, the first lowest. */
#ifdef __TARGET_ARCH_x86
enum { SAVED_RESULT = 10, SAVED_CALL = 15, PUSHED_BY_CALL = 8 };
#define FUNCTION_ARGUMENTS 0x090b0c0d0eULL      /* rdi, rsi, rdx, rcx, r8 */
#define CALL_ARGUMENTS 0x0809070c0d0eULL        /* rdi, rsi, rdx, r10, r8, r9 */
#define CALL_ARGUMENTS_32_BIT 0x040e0d0c0b05ULL /* ebx, ecx, edx, esi, edi, ebp */
#else
enum { SAVED_RESULT = 0, SAVED_LINK = 30, SAVED_CALL = 35, PUSHED_BY_CALL = 0 };
#define FUNCTION_ARGUMENTS 0x0403020100ULL /* x0 to x4 */
#define CALL_ARGUMENTS 0x050403020122ULL   /* the kernel's copy of x0, and x1 to x5 */
#define CALL_ARGUMENTS_32_BIT CALL_ARGUMENTS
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

/* On x86-64, 64-bit code can make one too. */
static __always_inline bool makes_32_bit_call(struct task_struct *task)
{
#ifdef __TARGET_ARCH_x86
    enum { TS_COMPAT = 2 };
    return task->thread_info.status & TS_COMPAT;
#else
    return runs_32_bit_code(task);
#endif
}
