#include "capture/event/registry.h"

#include "base/cause.h"
#include "base/text.h"
#include "capture/event/counters.h"

static const struct event_type *const event_types[] = {
    &counter_events, &wait_events,       &alloc_events,  &io_events,
    &lock_events,    &tracepoint_events, &kprobe_events, &uprobe_events,
};

static struct error *unknown_event(const char *name)
{
    static const char *const own[] = {"cpu",   "off-cpu", "wall", "lock",
                                      "alloc", "leaks",   "heap", "io"};
    const char *colon = strrchr(name, ':');
    /* What those who come from perf will type. */
    if (strchr(name, ','))
        return error_because(CAUSE_EVENT_LIST, error_create(ERROR_USAGE, "unknown event %s", name));
    if (colon && (string_equal(colon, ":u") || string_equal(colon, ":k")))
        return error_because(
            CAUSE_EVENT_MODIFIER,
            error_create(ERROR_USAGE, "unknown event %s: an event takes no modifier", name));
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

static struct error *add_collector(struct collectors *collectors, struct recording *recording,
                                   struct program_plan *plan, const char *name, bool trigger)
{
    const struct event_type *type = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(event_types) && !type; i++)
        if (event_types[i]->matches(name))
            type = event_types[i];
    if (!type)
        return unknown_event(name);
    struct collector *collector = collectors->items, *end = collector + collectors->count;
    while (collector < end &&
           !(type->shared ? collector->type == type : string_equal(collector->name, name)))
        collector++;
    if (collector == collectors->items + MOST_COLLECTORS)
        return error_create(ERROR_USAGE, "at most %d events can be recorded together",
                            MOST_COLLECTORS);
    if (collector == end)
        TRY(collector_init(collector, type, name, collectors->count++, recording, plan));
    collector->trigger |= trigger;
    if (profile_find_event(recording->profile, name) < 0)
        TRY(type->add(collector, name));
    if (trigger && (type->shared || collector->timer))
        return error_create(ERROR_USAGE,
                            "%s can't be a trigger, since it never stops firing; use a probe, such "
                            "as uprobe:BINARY:SYMBOL, or a counter, such as major-faults",
                            name);
    return NULL;
}

struct error *add_collectors(struct collectors *collectors, struct recording *recording,
                             struct program_plan *plan)
{
    const struct capture_options *options = recording->options;
    if (!options->event_count)
        TRY(add_collector(collectors, recording, plan, "cpu", false));
    for (size_t i = 0; i < options->event_count; i++)
        TRY(add_collector(collectors, recording, plan, options->events[i], false));
    return options->trigger ? add_collector(collectors, recording, plan, options->trigger, true)
                            : NULL;
}
