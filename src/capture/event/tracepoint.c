/* tracepoint:CATEGORY:NAME counts the hits of one of the kernel's fixed tracing events. */
#include "capture/backend.h"
#include "capture/event/registry.h"
#include "capture/kernel_frames.h"
#include "capture/probe/nearest.h"
#include "capture/probe/tracefs.h"

#define PREFIX "tracepoint:"

static bool matches(const char *name)
{
    return starts_with(name, PREFIX);
}

static struct error *add(struct collector *collector, const char *name)
{
    (void)name;
    collector->cost = COST_OF_A_KERNEL_PROBE;
    collector_settings(collector)->counts_idle = true;
    return collector_use_hits(collector, "on_tracepoint");
}

static struct error *no_such_tracepoint(const struct tracefs *tracefs, const char *name)
{
    cleanup_buffer struct buffer list = {0};
    struct error *error = tracefs_read(tracefs, "available_events", &list);
    if (error)
        return error;
    cleanup(nearest_deinit) struct nearest nearest = {.wanted = name};
    for (char *rest = (char *)buffer_string(&list), *line;
         list.length && (line = strsep(&rest, "\n"));)
        if (*line)
            nearest_offer(&nearest, line);
    return nearest_suggest(&nearest,
                           error_create(ERROR_USAGE, "this kernel has no tracepoint %s", name));
}

static struct error *open_tracepoint(struct collector *collector)
{
    const char *name = collector->name + strlen(PREFIX), *colon = strchr(name, ':');
    TRY(tracefs_open(collector->name, &collector->recording->tracefs));
    uint32_t id = 0;
    if (colon && !strpbrk(name, "/.")) {
        cleanup_free char *event = string_printf("%.*s/%s", (int)(colon - name), name, colon + 1);
        TRY_ALLOC(event);
        id = tracefs_event_id(collector->recording->tracefs, event);
    }
    if (!id)
        return no_such_tracepoint(collector->recording->tracefs, name);
    return collector->backend->type->open_probe(collector->backend, collector, id, -1,
                                                "on_tracepoint");
}

static struct error *adjust(struct collector *collector, const struct message *message,
                            struct sample_record *sample)
{
    (void)message;
    return drop_tracing_frames(collector->recording, sample);
}

const struct event_type tracepoint_events = {
    .matches = matches, .add = add, .open = open_tracepoint, .adjust = adjust};
