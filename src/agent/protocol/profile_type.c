#include "agent/protocol/profile_type.h"

#include <ctype.h>

/* Of the events that have the same sample type here, the first that was recorded gets it. */
static const struct known_type {
    const char *event, *name, *sample_type, *period_type, *period_unit;
} known_types[] = {
    {"cpu", "process_cpu", "cpu", "cpu", "nanoseconds"},
    {"cpu-clock", "process_cpu", "cpu", "cpu", "nanoseconds"},
    {"task-clock", "process_cpu", "cpu", "cpu", "nanoseconds"},
    {"off-cpu", "off_cpu", "off_cpu", "", ""},
    {"alloc", "memory", "alloc_space", "space", "bytes"},
    {"alloc-count", "memory", "alloc_objects", "space", "bytes"},
    {"heap", "memory", "inuse_space", "space", "bytes"},
    {"leaks", "memory", "inuse_space", "space", "bytes"},
    {"heap-count", "memory", "inuse_objects", "space", "bytes"},
    {"leaks-count", "memory", "inuse_objects", "space", "bytes"},
    {"lock", "mutex", "delay", "contentions", "count"},
};

static const struct known_type *find_known(const struct profile *profile, const char *event)
{
    const struct known_type *known = known_types, *end = known + ARRAY_SIZE(known_types);
    while (known < end && !string_equal(known->event, event))
        known++;
    for (const struct known_type *rival = known_types; known < end && rival < known; rival++)
        if (string_equal(rival->sample_type, known->sample_type) &&
            profile_find_event(profile, rival->event) >= 0)
            return NULL;
    return known < end ? known : NULL;
}

/* Pyroscope refuses a dash, and a colon would part the type in the wrong place. */
static void make_plain(const char *event, char name[EVENT_TEXT_SIZE])
{
    snprintf(name, EVENT_TEXT_SIZE, "%s", event);
    for (; *name; name++)
        *name = isalnum((unsigned char)*name) ? *name : '_';
}

/* Two probes may differ only in characters that a type can't have. */
static void name_after_event(const struct profile *profile, size_t index,
                             char name[EVENT_TEXT_SIZE])
{
    char other[EVENT_TEXT_SIZE];
    make_plain(profile->events.items[index].name, name);
    for (size_t i = 0; i < index; i++) {
        make_plain(profile->events.items[i].name, other);
        if (string_equal(name, other))
            snprintf(name, EVENT_TEXT_SIZE, "%.200s_%zu", other, index + 1);
    }
}

struct profile_type profile_type_of(const struct profile *profile, size_t index)
{
    const struct event *event = &profile->events.items[index];
    const struct known_type *known = find_known(profile, event->name);
    const char *unit = string_equal(event->unit, UNIT_NANOSECONDS) ? UNIT_NANOSECONDS
                       : string_equal(event->unit, UNIT_BYTES)     ? UNIT_BYTES
                                                                   : "count";
    struct profile_type type = {.sample_unit = unit,
                                .period_unit = known ? known->period_unit : unit};
    char own[EVENT_TEXT_SIZE];
    name_after_event(profile, index, own);
    snprintf(type.name, EVENT_TEXT_SIZE, "%s", known ? known->name : own);
    snprintf(type.sample_type, EVENT_TEXT_SIZE, "%s", known ? known->sample_type : own);
    snprintf(type.period_type, EVENT_TEXT_SIZE, "%s", known ? known->period_type : own);
    return type;
}
