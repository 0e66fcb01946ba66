#include "query/diff/pairing.h"

#include "base/cause.h"

enum likeness { UNLIKE, OTHER_MEANING, SAME_UNIT, SAME_MEANING, SAME_NAME };

/* The length of an event's name without perf's modifiers, as in cycles:uP. */
static size_t without_modifiers(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon && !colon[1 + strspn(colon + 1, "ukhpPIGHSDW")] ? (size_t)(colon - name)
                                                                 : strlen(name);
}

static bool same_event(const char *a, const char *b)
{
    size_t length = without_modifiers(a);
    return length == without_modifiers(b) && memcmp(a, b, length) == 0;
}

/* A bare count has its event for a unit: page faults are not cycles. */
static bool is_bare_count(const char *unit)
{
    return string_equal(unit, UNIT_EVENTS) || string_equal(unit, "count");
}

/* wick's name for what the event measures, or NULL if that is not known. */
static const char *meaning_of(const struct event *event)
{
    static const char *const names[][2] = {
        {"off-cpu", "off-cpu"},
        {"wall", "wall"},
        {"io-time", "io-time"},
        {"io", "io"},
        {"alloc", "alloc"},
        {"alloc_space", "alloc"},
        {"heap", "heap"},
        {"alloc-count", "alloc-count"},
        {"leaks-count", "leaks-count"},
        {"heap-count", "heap-count"},
        {"leaks", "leaks"},
        {"inuse_space", "leaks"},
        {"lock", "lock"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (string_equal(event->name, names[i][0]))
            return names[i][1];
    return event_is_cpu_time(event) ? "cpu" : NULL;
}

/* Of two events that are both weighed in UNIT. */
static enum likeness likeness(const struct event *old, const struct event *new, const char *unit)
{
    if (same_event(old->name, new->name))
        return SAME_NAME;
    const char *before = meaning_of(old), *after = meaning_of(new);
    if (before && after && string_equal(before, after))
        return SAME_MEANING;
    return is_bare_count(unit) ? UNLIKE : before && after ? OTHER_MEANING : SAME_UNIT;
}

void pair_events(const struct profile *old, const struct profile *new, const char **old_name,
                 const char **new_name)
{
    enum likeness best = UNLIKE;
    for (size_t i = 0, first = view_default_event(new); i < new->events.count; i++) {
        const struct event *after = &new->events.items[(first + i) % new->events.count];
        vector_for_each (before, &old->events) {
            if (!string_equal(before->unit, after->unit) ||
                likeness(before, after, after->unit) <= best)
                continue;
            best = likeness(before, after, after->unit);
            *old_name = before->name;
            *new_name = after->name;
        }
    }
}

struct error *check_pair(const struct view *old, const struct view *new)
{
    const char *old_unit = old->tree->unit, *new_unit = new->tree->unit;
    bool are_columns = old->profile == new->profile && old->event + 1 == new->event;
    if (string_equal(old_unit, new_unit) &&
        (are_columns || likeness(old->event, new->event, new_unit) != UNLIKE))
        return NULL;
    bool samples = string_equal(old_unit, UNIT_SAMPLES) || string_equal(new_unit, UNIT_SAMPLES);
    return error_because(
        samples ? CAUSE_UNLIKE_WEIGHTS : CAUSE_UNLIKE_EVENTS,
        error_create(ERROR_FAILED,
                     "cannot compare different units: the old profile has %s in %s, the new "
                     "one %s in %s",
                     old->event->name, old_unit, new->event->name, new_unit));
}
