/* Timers, counters and probes: each hit is a sample. The attachment's cookie is its source. */
#pragma once

#include "capture/bpf/kernel/storm.h"

static __always_inline void sample_hit(void *context, __u64 period, bool in_kernel)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (!in_scope(task) || !on_chosen_cpu())
        return;
    __u32 source = bpf_get_attach_cookie(context) % MOST_SOURCES;
    const volatile struct source_settings *chosen = &settings.sources[source];
    struct request request = {
        .source = source, .weight = chosen->weight ?: period, .kernel_frames = in_kernel};
    if (chosen->timer) {
        send_sample(context, task, &request);
        return;
    }
    if (is_wick(task) || count_trap(source) % chosen->every)
        return;
    request.weight = thin(source, 0, request.weight, 0);
    if (request.weight)
        send_event(context, task, &request, 0, bpf_ktime_get_ns());
}

SEC("perf_event")
int on_counter(struct counter_context *context)
{
    sample_hit(context, context->period, (__s64)context->registers[SAVED_PC] < 0);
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
