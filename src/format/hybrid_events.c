#include "format/hybrid_events.h"

#include "format/stream/span.h"

/* Makes "cycles:Pu" of "cpu_core/cycles:Pu/" or "cpu_core/cycles/Pu". False for any other event. */
static bool name_without_core(const struct event *event, char name[EVENT_TEXT_SIZE])
{
    static const char *const core_pmus[] = {"cpu_", "armv7_", "armv8_", "armv9_", "apple_"};
    const char *open = strchr(event->name, '/'), *close = strrchr(event->name, '/');
    bool of_core = false;
    for (size_t i = 0; i < ARRAY_SIZE(core_pmus); i++)
        of_core |= starts_with(event->name, core_pmus[i]);
    if (!of_core || open == close || !event->count)
        return false;
    /* A raw event's number means another thing on each kind of core. */
    struct span terms = {open + 1, close};
    if (span_search(terms, "event=") || span_search(terms, "config="))
        return false;
    snprintf(name, EVENT_TEXT_SIZE, "%.*s%s%s", (int)span_length(terms), terms.start,
             close[1] && close[1] != ':' ? ":" : "", close + 1);
    return true;
}

static struct error *add_sum(struct profile *profile, const char *name, const u32_vector *parts)
{
    const struct event first = profile->events.items[parts->items[0]];
    size_t index;
    TRY(profile_add_event(profile, name, first.unit, &index));
    struct event *sum = &profile->events.items[index];
    sum->flags = first.flags;
    sum->period = first.period;
    sum->frequency = first.frequency;
    vector_for_each (id, parts) {
        const struct event *part = &profile->events.items[*id];
        sum->flags &= part->flags;
        sum->period = sum->period == part->period ? sum->period : 0;
        sum->lost += part->lost;
        sum->throttled += part->throttled;
        for (size_t i = 0; i < part->count; i++) {
            struct sample sample = event_sample(part, i);
            profile_add_sample(profile, index, &sample);
        }
    }
    size_t shown = 0;
    while (!profile->events.items[shown].count)
        shown++;
    if (shown == parts->items[0])
        sum->flags |= EVENT_PREFERRED;
    return profile_check(profile);
}

struct error *add_hybrid_sums(struct profile *profile)
{
    cleanup_vector u32_vector parts = {0};
    for (uint32_t i = 0, count = (uint32_t)profile->events.count; i < count; i++) {
        char name[EVENT_TEXT_SIZE], other[EVENT_TEXT_SIZE];
        if (!name_without_core(&profile->events.items[i], name) ||
            profile_find_event(profile, name) >= 0)
            continue;
        parts.count = 0;
        for (uint32_t j = i; j < count; j++)
            if (name_without_core(&profile->events.items[j], other) && string_equal(name, other))
                TRY_ALLOC(vector_push(&parts, j));
        if (parts.count > 1)
            TRY(add_sum(profile, name, &parts));
    }
    return NULL;
}
