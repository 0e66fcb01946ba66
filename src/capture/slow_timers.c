/*
 * A command inherits wick's CPUs, and seldom leaves them. Fast timers on the others would only
 * disturb their neighbours, so they run slowly until the target is seen there. Until then each of
 * their samples is counted as many times as it took periods, and no time is lost.
 */
#include "base/clock.h"
#include "capture/recording.h"

#include <sched.h>
#include <sys/ioctl.h>

#define SLOW_PERIOD MILLISECOND
#define STILL_SLOW UINT64_MAX

static uint64_t slowness_of(const struct source *source)
{
    bool plain_timer = source && source->timer && !source->type->handle;
    return plain_timer ? MAX(SLOW_PERIOD / source->attr.sample_period, 1) : 1;
}

struct error *slow_timer_if_unused(struct capture *capture, struct cpu_event *event)
{
    cpu_set_t usable;
    uint64_t slowness = slowness_of(event->source);
    if (slowness == 1 || capture->target.kind != TARGET_COMMAND ||
        sched_getaffinity(0, sizeof(usable), &usable) != 0 || CPU_ISSET(event->cpu, &usable))
        return NULL;
    TRY_ALLOC(map_set(&capture->slow_until, event->cpu, STILL_SLOW));
    programs_controls(capture->programs)->slow_cpus[event->cpu % MOST_CPUS] = true;
    event->request.attr.sample_period *= slowness;
    return NULL;
}

void hasten_timers(struct capture *capture, uint32_t cpu)
{
    uint64_t *until = map_find(&capture->slow_until, cpu);
    if (!until || *until != STILL_SLOW)
        return;
    /* First, or a delay in between would multiply samples that were taken at the full rate. */
    *until = capture_now(capture);
    programs_controls(capture->programs)->slow_cpus[cpu % MOST_CPUS] = false;
    vector_for_each (event, &capture->cpu_events) {
        if (event->cpu != cpu || slowness_of(event->source) == 1)
            continue;
        event->request.attr.sample_period = event->source->attr.sample_period;
        ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &event->request.attr.sample_period);
    }
}

uint64_t periods_of_sample(struct capture *capture, const struct source *source,
                           const struct record *sample)
{
    const uint64_t *until = map_find(&capture->slow_until, sample->cpu);
    if (likely(!until || sample->time > *until))
        return 1;
    hasten_timers(capture, sample->cpu);
    return slowness_of(source);
}
