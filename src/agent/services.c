#include "agent/services.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/labels.h"

/* A service that has had no sample for this long gives up its room. */
#define EXPIRY (SECOND * 30 * 60)

struct candidate {
    uint32_t name;
    size_t rows;
};

/* systemd numbers logins, one-off commands and a socket's connections; each kind is one service. */
static void append_unit(struct buffer *name, const char *unit)
{
    const char *type = strrchr(unit, '.') ?: "", *instance = strchr(unit, '@');
    bool scope = string_equal(type, ".scope");
    if (scope && starts_with(unit, "session-"))
        buffer_append_string(name, "session.scope");
    else if (starts_with(unit, "run-") && strchr("uprP", unit[4]) && strpbrk(unit, "0123456789"))
        buffer_printf(name, "run%s", type);
    else if (instance && strchr(instance, ':'))
        buffer_printf(name, "%.*s%s", (int)(instance + 1 - unit), unit, type);
    else
        buffer_append_string(name, unit);
}

static void append_service(struct buffer *name, const struct profile *profile,
                           const struct thread *thread)
{
    const struct label *owner = &profile->labels.items[labels_find_owner(profile, thread->labels)];
    enum belonging belonging = labels_belonging(profile, thread->labels);
    const char *program = profile_string(profile, thread->process_name ?: thread->name);
    if (belonging == IN_CONTAINER)
        buffer_append_string(name, profile_string(profile, owner->text));
    else if (belonging == IN_UNIT)
        append_unit(name, profile_string(profile, owner->text));
    else /* The kernel's threads are numbered after a slash, as in kworker/3:1. */
        buffer_append(name, program, strcspn(program, "/") ?: strlen(program));
    if (!name->length)
        buffer_append_string(name, "unknown");
}

static struct error *name_threads(const struct profile *profile, struct service_names *result)
{
    cleanup_buffer struct buffer name = {0}, printable = {0};
    vector_for_each (thread, &profile->threads) {
        buffer_clear(&name);
        buffer_clear(&printable);
        append_service(&name, profile, thread);
        text_append_printable(&printable, buffer_string(&name));
        uint32_t id = string_table_intern(&result->names, printable.data, printable.length);
        TRY_ALLOC(id && !name.failed && !printable.failed && vector_push(&result->by_thread, id));
    }
    return NULL;
}

static void expire(struct services *services, uint64_t now)
{
    uint64_t expired[MOST_SERVICES];
    size_t count = 0, position = 0;
    for (const struct map_slot *slot; (slot = map_next(&services->admitted, &position));)
        if (now - slot->value > EXPIRY)
            expired[count++] = slot->key;
    while (count)
        map_remove(&services->admitted, expired[--count]);
}

static int compare_busiest_first(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    return COMPARE(b->rows, a->rows) ?: COMPARE(a->name, b->name);
}

struct error *services_assign(struct services *services, const struct profile *profile,
                              uint64_t now, struct service_names *result)
{
    TRY(name_threads(profile, result));
    uint32_t other = string_table_intern(&result->names, OTHER_SERVICE, strlen(OTHER_SERVICE));
    size_t count = string_table_count(&result->names);
    cleanup_free struct candidate *candidates = calloc(count, sizeof(*candidates));
    cleanup_free bool *has_room = calloc(count, sizeof(*has_room));
    TRY_ALLOC(other && candidates && has_room);
    for (uint32_t id = 0; id < count; id++)
        candidates[id].name = id;
    vector_for_each (event, &profile->events)
        for (size_t i = 0; i < event->count; i++)
            candidates[result->by_thread.items[event->threads[i]]].rows++;
    sort_array(candidates, count, sizeof(*candidates), compare_busiest_first);

    expire(services, now);
    cleanup(map_deinit) struct map seen_before = services->turned_away;
    services->turned_away = (struct map){0};
    for (size_t i = 0; i < count && candidates[i].rows; i++) {
        uint32_t name = candidates[i].name;
        uint64_t key = hash_bytes(string_table_text(&result->names, name),
                                  string_table_length(&result->names, name));
        size_t room = map_find(&seen_before, key) ? MOST_SERVICES : MOST_SERVICES / 2;
        has_room[name] = map_find(&services->admitted, key) || services->admitted.count < room;
        TRY_ALLOC(map_set(has_room[name] ? &services->admitted : &services->turned_away, key, now));
    }
    result->turned_away = services->turned_away.count;
    vector_for_each (name, &result->by_thread)
        *name = has_room[*name] ? *name : other;
    return NULL;
}

void services_deinit(struct services *services)
{
    map_deinit(&services->admitted);
    map_deinit(&services->turned_away);
}

void service_names_deinit(struct service_names *names)
{
    string_table_deinit(&names->names);
    vector_deinit(&names->by_thread);
}
