/* Opening a recording's perf events, and keeping track of whose they are. */
#include "capture/recording.h"

#include <sys/ioctl.h>

static struct error *claim(struct capture *capture, struct source *source, int fd)
{
    uint64_t id = 0;
    if (source && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0)
        TRY_ALLOC(map_set_pointer(&capture->source_by_id, id, source));
    return NULL;
}

struct error *open_cpu_event(struct capture *capture, struct cpu_event *event)
{
    TRY(perf_open_on_cpu(&capture->target, &event->request, event->cpu));
    event->fd = *vector_last(event->request.fds);
    if (event->request.scope == ON_CPUS)
        TRY(programs_attach(capture->programs, "on_counter", event->fd, event->source->index));
    return claim(capture, event->source, event->fd);
}

struct error *open_events(struct capture *capture, struct perf_request request,
                          struct source *source)
{
    const struct target *target = &capture->target;
    bool on_tasks = perf_is_on_tasks(target, request.scope);
    if (!request.fds)
        request.fds =
            on_tasks && target->kind == TARGET_COMMAND ? &capture->exec_events : &capture->events;
    if (on_tasks) {
        size_t first = request.fds->count;
        TRY(perf_open_on_tasks(target, &request));
        for (size_t i = first; i < request.fds->count; i++)
            TRY(claim(capture, source, request.fds->items[i]));
        return NULL;
    }
    vector_for_each (cpu, perf_cpus_of(target, request.scope)) {
        struct cpu_event event = {request, source, *cpu};
        TRY(slow_timer_if_unused(capture, &event));
        TRY(open_cpu_event(capture, &event));
        TRY_ALLOC(vector_push(&capture->cpu_events, event));
    }
    return NULL;
}
