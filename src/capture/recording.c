#include "capture/recording.h"

#include "base/clock.h"

uint64_t recording_now(const struct recording *recording)
{
    return clock_now() - recording->clock_offset;
}

void set_problem(struct recording *recording, const char *key, const char *subject, const char *fix,
                 const char *format, ...)
{
    cleanup_buffer struct buffer what = {0}, full_key = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&what, format, arguments);
    va_end(arguments);
    buffer_printf(&full_key, "%s %s", key, subject ?: "capture");
    profile_set_problem(recording->profile, buffer_string(&full_key),
                        fix ? buffer_string(&what) : NULL, fix);
}

static void incident_deinit(struct incident *incident)
{
    free(incident->key);
    free(incident->what);
    free(incident->fix);
}

struct error *add_incident(struct recording *recording, const char *key, const char *fix,
                           const char *format, ...)
{
    cleanup_buffer struct buffer what = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&what, format, arguments);
    va_end(arguments);
    struct incident added = {strdup(key), buffer_take_string(&what), strdup(fix),
                             recording_now(recording)};
    size_t index = 0, count = recording->incidents.count;
    while (index < count && !string_equal(recording->incidents.items[index].key, key))
        index++;
    if (!added.key || !added.what || !added.fix ||
        !vector_resize(&recording->incidents, MAX(count, index + 1))) {
        incident_deinit(&added);
        return error_no_memory();
    }
    incident_deinit(&recording->incidents.items[index]);
    recording->incidents.items[index] = added;
    return NULL;
}

bool has_incident(const struct recording *recording, const char *prefix, uint64_t time)
{
    vector_for_each (incident, &recording->incidents)
        if (incident->time >= time && starts_with(incident->key, prefix))
            return true;
    return false;
}

void report_incidents(struct recording *recording, uint64_t time)
{
    vector_for_each (incident, &recording->incidents)
        set_problem(recording, incident->key, NULL, incident->time >= time ? incident->fix : NULL,
                    "%s", incident->what);
}

void forget_incidents(struct recording *recording)
{
    vector_for_each (incident, &recording->incidents)
        incident_deinit(incident);
    vector_deinit(&recording->incidents);
}

uint32_t marker_stack(struct profile *profile, uint32_t parent, const char *name,
                      enum frame_kind kind)
{
    return profile_intern_stack(profile, parent, profile_intern_marker(profile, name, kind));
}

uint32_t unknown_stack(struct profile *profile)
{
    return marker_stack(profile, 0, TRUNCATED_NAME, FRAME_MARKER);
}

uint32_t lost_stack(struct profile *profile)
{
    return marker_stack(profile, 0, LOST_NAME, FRAME_MARKER);
}
