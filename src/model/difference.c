#include "model/difference.h"

static bool is_named(const struct event *event, const char *name, size_t length, const char *suffix)
{
    return !strncmp(event->name, name, length) && string_equal(event->name + length, suffix);
}

const struct event *profile_find_difference(const struct profile *profile, const char *name)
{
    const struct event *events = profile->events.items;
    if (!name && profile->differential)
        return profile->events.count >= 2 ? events : NULL;
    if (name && profile_find_event(profile, name) >= 0)
        return NULL;
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *after = &events[i];
        bool is_pair = i && ends_with(after->name, EVENT_AFTER_SUFFIX);
        size_t length = is_pair ? strlen(after->name) - strlen(EVENT_AFTER_SUFFIX) : 0;
        is_pair = is_pair && is_named(after - 1, after->name, length, EVENT_BEFORE_SUFFIX);
        if (!name && after->flags & EVENT_PREFERRED)
            return is_pair ? after - 1 : NULL;
        if (name && is_pair && is_named(after, name, strlen(name), EVENT_AFTER_SUFFIX))
            return after - 1;
    }
    return NULL;
}
