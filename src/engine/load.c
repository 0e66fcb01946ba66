#include "engine/load.h"

#include "format/import.h"
#include "model/copy.h"
#include "model/curve.h"
#include "model/wakers.h"

static struct error *load_one(const char *path, const struct load_options *options,
                              struct profile **result)
{
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    cleanup(input_destroy_pointer) struct input *input = NULL;
    TRY(profile_create(&profile));
    TRY(input_open(path, &(struct input_options){.reporter = options->reporter}, &input));
    TRY(import_run(&(struct import){input, profile, &options->symbols, options->reporter},
                   options->importer));
    TRY(profile_spread_wakers(profile));
    *result = TAKE(profile);
    return NULL;
}

/* Among several inputs, a problem must say which one it is about. */
static void name_problems(struct profile *profile, const char *path)
{
    cleanup_buffer struct buffer text = {0};
    vector_for_each (problem, &profile->problems) {
        buffer_clear(&text);
        buffer_printf(&text, "%s: %s", path, profile_string(profile, problem->what));
        problem->key = problem->what = profile_intern_string(profile, buffer_string(&text));
    }
}

static bool has_state(const struct profile *profile)
{
    vector_for_each (event, &profile->events)
        if (event->flags & (EVENT_GAUGE | EVENT_CURVE))
            return true;
    return false;
}

/* An excerpt states no end. */
static uint64_t end_of(const struct profile *profile)
{
    uint64_t first, last;
    profile_time_span(profile, &first, &last);
    return profile->end_time ?: last;
}

/*
 * Each part of one recording has a gauge's whole state, and starts a curve with all that is held.
 * To add them would count that again.
 */
static void keep_later_state(struct profile *one, struct profile *other)
{
    if (!profile_recording_date(one) ||
        profile_recording_date(one) != profile_recording_date(other))
        return;
    struct profile *earlier = end_of(one) <= end_of(other) ? one : other;
    const struct profile *later = earlier == one ? other : one;
    uint64_t first_time, last_time;
    profile_time_span(earlier, &first_time, &last_time);
    vector_for_each (event, &earlier->events) {
        ptrdiff_t index = profile_find_event(later, event->name);
        const struct event *sequel = index < 0 ? NULL : &later->events.items[index];
        if (sequel && event->flags & EVENT_GAUGE)
            event_clear(event);
        else if (sequel && event->flags & EVENT_CURVE && sequel->count &&
                 sequel->times[0] <= last_time + 1)
            earlier->out_of_memory |= !curve_end_at(event, sequel->times[0]);
    }
}

/* The inputs that are loaded but not yet merged. */
struct waiting {
    VECTOR(struct profile *) profiles;
    size_t merged;
};

static void waiting_deinit(struct waiting *waiting)
{
    vector_for_each (profile, &waiting->profiles)
        profile_destroy(*profile);
    vector_deinit(&waiting->profiles);
}

static struct error *merge_waiting(struct waiting *waiting, const char *const *paths,
                                   struct profile *merged)
{
    for (; waiting->merged < waiting->profiles.count; waiting->merged++) {
        struct profile **profile = &waiting->profiles.items[waiting->merged];
        struct error *error = profile_check(*profile) ?: profile_merge(merged, *profile);
        if (error)
            return error_wrap(error, "%s", paths[waiting->merged]);
        profile_destroy(TAKE(*profile));
    }
    return NULL;
}

struct error *load_profiles(const char *const *paths, size_t count,
                            const struct load_options *options, struct profile **result)
{
    if (count == 1)
        return load_one(paths[0], options, result);
    cleanup(profile_destroy_pointer) struct profile *merged = NULL;
    cleanup(waiting_deinit) struct waiting waiting = {0};
    TRY(profile_create(&merged));
    for (size_t i = 0; i < count; i++) {
        TRY_ALLOC(vector_resize(&waiting.profiles, i + 1));
        struct profile **profiles = waiting.profiles.items;
        TRY(load_one(paths[i], options, &profiles[i]));
        name_problems(profiles[i], paths[i]);
        for (size_t other = waiting.merged; other < i; other++)
            keep_later_state(profiles[other], profiles[i]);
        /* Such state waits, since any later input may replace it. */
        if (!has_state(profiles[waiting.merged]))
            TRY(merge_waiting(&waiting, paths, merged));
    }
    TRY(merge_waiting(&waiting, paths, merged));
    TRY(profile_spread_wakers(merged));
    *result = TAKE(merged);
    return NULL;
}
