/* From the names after -e to their sources. */
#include "base/text.h"
#include "capture/event/counters.h"
#include "capture/recording.h"

static const struct event_type *const event_types[] = {
    &counter_events,    &wait_events,   &alloc_events,  &io_events,
    &tracepoint_events, &kprobe_events, &uprobe_events,
};

static struct error *unknown_event(const char *name)
{
    static const char *const own[] = {"cpu", "off-cpu", "wall", "alloc", "leaks", "io"};
    const char *colon = strrchr(name, ':');
    /* What those who come from perf will type. */
    if (strchr(name, ','))
        return error_create(ERROR_USAGE, "unknown event %s; give each event its own -e", name);
    if (colon && (string_equal(colon, ":u") || string_equal(colon, ":k")))
        return error_create(ERROR_USAGE,
                            "unknown event %s; an event takes no modifier, but -U keeps only user "
                            "frames, and -K only kernel frames",
                            name);
    if (colon)
        return error_create(
            ERROR_USAGE,
            "unknown event %s; a probe is tracepoint:CATEGORY:NAME, kprobe:FUNCTION "
            "or uprobe:BINARY:SYMBOL",
            name);
    const char *nearest = nearest_counter(name);
    for (size_t i = 0; i < ARRAY_SIZE(own); i++)
        if (text_distance(name, own[i]) <= text_distance(name, nearest))
            nearest = own[i];
    cleanup_buffer struct buffer text = {0};
    if (text_distance(name, nearest) <= 1 + strlen(name) / 4)
        buffer_printf(&text, " (did you mean %s?)", nearest);
    buffer_append_string(&text, "; this machine has ");
    for (size_t i = 0; i < ARRAY_SIZE(own); i++)
        buffer_printf(&text, "%s, ", own[i]);
    append_available_counters(&text);
    return error_create(ERROR_USAGE, "unknown event %s%s", name, buffer_string(&text));
}

static struct error *add_source(struct capture *capture, const char *name, bool trigger)
{
    const struct event_type *type = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(event_types) && !type; i++)
        if (event_types[i]->matches(name))
            type = event_types[i];
    if (!type)
        return unknown_event(name);
    struct source *source = capture->sources, *end = source + capture->source_count;
    while (source < end &&
           !(type->shared ? source->type == type : string_equal(source->name, name)))
        source++;
    if (source == end) {
        if (capture->source_count == MOST_SOURCES)
            return error_create(ERROR_USAGE, "at most %d events can be recorded together",
                                MOST_SOURCES);
        *source = (struct source){.type = type,
                                  .name = name,
                                  .index = capture->source_count++,
                                  .tallies = {{.event = NO_EVENT}, {.event = NO_EVENT}}};
    }
    source->trigger |= trigger;
    capture->settings.sources[source->index].urgent = source->trigger;
    if (profile_find_event(capture->profile, name) < 0)
        TRY(type->add(capture, source, name));
    if (trigger && (type->shared || source->timer))
        return error_create(ERROR_USAGE,
                            "%s can't be a trigger, since it never stops firing; use a probe, such "
                            "as uprobe:BINARY:SYMBOL, or a counter, such as major-faults",
                            name);
    return NULL;
}

struct error *add_sources(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    if (!options->event_count)
        TRY(add_source(capture, "cpu", false));
    for (size_t i = 0; i < options->event_count; i++)
        TRY(add_source(capture, options->events[i], false));
    return options->trigger ? add_source(capture, options->trigger, true) : NULL;
}
