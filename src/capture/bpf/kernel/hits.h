/* Timers, counters and probes: each hit is a sample. The attachment's COOKIE says whose it is. */
#pragma once

#include "capture/bpf/kernel/storm.h"

static __always_inline bool records_hit(struct task_struct *task, __u32 collector)
{
    return in_scope(task) && on_chosen_cpu() &&
           (task->pid || settings.collectors[collector].counts_idle);
}

static __always_inline void sample_hit(void *context, __u64 period, bool in_kernel)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 collector = bpf_get_attach_cookie(context) % MOST_COLLECTORS;
    if (!records_hit(task, collector))
        return;
    const volatile struct collector_settings *chosen = &settings.collectors[collector];
    struct request request = {.packet.message = {MESSAGE_HIT, collector},
                              .weight = chosen->weight ?: period,
                              .kernel_frames = in_kernel};
    if (!settings.thins_hits || chosen->paced) {
        request.packet.message.hit.weight = request.weight;
        request.packet.time = bpf_ktime_get_ns();
        request.flags = SAMPLE_TIMED;
        send_sample(context, task, &request);
        return;
    }
    if (is_wick(task) || count_trap(collector) % chosen->every)
        return;
    request.packet.message.hit.weight = request.weight = thin(collector, 0, request.weight, 0);
    if (request.weight)
        send_event(context, task, &request, 0, bpf_ktime_get_ns());
}

/* Tells after_timer which hrtimer is wick's, and that this tick of it needs nothing more. */
__noinline int mark_tick(__u64 cookie, __u64 context, __u64 period)
{
    struct cpu_state *cpu = cookie >> 8 ? this_cpu() : NULL;
    if (!cpu)
        return 0;
    struct timer_state *timer = &cpu->timers[((cookie >> 8) - 1) % MOST_TIMERS];
    struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
    timer->hrtimer = (__u64)&event->hw.hrtimer;
    timer->period = period;
    timer->collector = cookie % MOST_COLLECTORS;
    timer->handled = true;
    return 0;
}

SEC("perf_event")
int on_counter(struct counter_context *context)
{
    mark_tick(bpf_get_attach_cookie(context), as_number(context), context->period);
    sample_hit(context, context->period, (__s64)context->registers[SAVED_PC] < 0);
    return 0;
}

/* 1 + the index of wick's timer at HRTIMER, if its program has not run for this tick; else 0. */
__noinline int find_missed_tick(__u64 hrtimer)
{
    struct cpu_state *cpu = this_cpu();
    for (int i = 0; cpu && i < MOST_TIMERS; i++) {
        if (cpu->timers[i].hrtimer != hrtimer)
            continue;
        bool handled = cpu->timers[i].handled;
        cpu->timers[i].handled = false;
        return handled ? 0 : i + 1;
    }
    return 0;
}

/*
 * The kernel runs no perf_event program for a tick that interrupts a bpf(2) map call, or another
 * probe's program. It does run this one, a moment later in the same interrupt.
 */
SEC("raw_tp/hrtimer_expire_exit")
int after_timer(__u64 *arguments)
{
    __u32 missed = find_missed_tick(arguments[0]);
    struct cpu_state *cpu = missed ? this_cpu() : NULL;
    if (!cpu)
        return 0;
    const struct timer_state *timer = &cpu->timers[(missed - 1) % MOST_TIMERS];
    struct task_struct *task = bpf_get_current_task_btf();
    struct request request = {
        .packet.message = {MESSAGE_HIT, timer->collector, .hit = {timer->period}},
        .weight = timer->period,
        .flags = SAMPLE_IN_HANDLER,
        .kernel_frames = true};
    if (task->pid && in_scope(task))
        send_sample(arguments, task, &request);
    return 0;
}

/* A result of 0 would hide the hit from every other user of the tracepoint. */
SEC("tracepoint")
int on_tracepoint(void *context)
{
    sample_hit(context, 1, true);
    return 1;
}

/* Kernel and user probes. */
SEC("kprobe")
int on_probe(__u64 *registers)
{
    sample_hit(registers, 1, (__s64)registers[SAVED_PC] < 0);
    return 0;
}
