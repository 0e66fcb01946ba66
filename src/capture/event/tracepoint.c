/* tracepoint:CATEGORY:NAME */
#include "capture/probe/nearest.h"
#include "capture/recording.h"

#define PREFIX "tracepoint:"

static bool matches(const char *name)
{
    return starts_with(name, PREFIX);
}

static struct error *add(struct capture *capture, struct source *source, const char *name)
{
    (void)name;
    source->cost = COST_OF_A_KERNEL_PROBE;
    return source_use_hits(capture, source, "on_tracepoint");
}

static struct error *no_such_tracepoint(struct capture *capture, const char *name)
{
    cleanup_buffer struct buffer list = {0};
    struct error *error = tracefs_read(capture->tracefs, "available_events", &list);
    if (error)
        return error_add_remedy(error, "tracepoints need root: use sudo");
    cleanup(nearest_deinit) struct nearest nearest = {.wanted = name};
    for (char *rest = (char *)buffer_string(&list), *line;
         list.length && (line = strsep(&rest, "\n"));)
        if (*line)
            nearest_offer(&nearest, line);
    return nearest_suggest(&nearest,
                           error_create(ERROR_USAGE, "this kernel has no tracepoint %s", name));
}

static struct error *open_tracepoint(struct capture *capture, struct source *source)
{
    const char *name = source->name + strlen(PREFIX), *colon = strchr(name, ':');
    TRY(source_use_tracefs(capture, source));
    uint32_t id = 0;
    if (colon && !strpbrk(name, "/.")) {
        cleanup_free char *event = string_printf("%.*s/%s", (int)(colon - name), name, colon + 1);
        TRY_ALLOC(event);
        id = tracefs_event_id(capture->tracefs, event);
    }
    if (!id)
        return no_such_tracepoint(capture, name);
    return source_open_kernel_probe(capture, source, id, "on_tracepoint");
}

static struct error *adjust(struct capture *capture, struct source *source,
                            struct sample_record *sample)
{
    (void)source;
    return drop_tracing_frames(capture, sample);
}

const struct event_type tracepoint_events = {
    .matches = matches, .add = add, .open = open_tracepoint, .adjust = adjust};
