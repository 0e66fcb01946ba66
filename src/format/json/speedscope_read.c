/* Reads speedscope's JSON. Its profiles become threads, and those that share a unit one event. */
#include "base/input_limits.h"
#include "format/code_names.h"
#include "format/json/json_reader.h"

#include <inttypes.h>

struct unit {
    const char *name;
    const char *event, *model_unit;
    int exponent; /* of ten, from this unit to the model's */
};

struct open_frame {
    uint64_t frame;
    uint32_t stack;
};

struct reader {
    struct json_reader json;
    struct profile *profile;
    const struct reporter *reporter;
    u32_vector locations; /* by the file's index of a frame */
    VECTOR(struct open_frame) open;

    /* The profile being read. */
    struct unit unit;
    size_t event;
    uint32_t thread;
    bool rounds;     /* weights are rounded to whole nanoseconds */
    json_fixed owed; /* what rounding has left out so far */
};

static void reader_deinit(struct reader *reader)
{
    json_reader_deinit(&reader->json);
    vector_deinit(&reader->locations);
    vector_deinit(&reader->open);
}

static struct error *read_frames(struct reader *reader, struct span shared)
{
    struct profile *profile = reader->profile;
    struct span frames, element;
    json_members(&reader->json, shared, (const char *[]){"frames", NULL}, &frames);
    struct json_walk walk = json_elements(&reader->json, frames, "\"frames\"");
    while (json_next(&reader->json, &walk, &element)) {
        cleanup_json json_t *object = json_read_tree(&reader->json, element);
        const json_t *name = json_object_get(object, "name");
        if (!json_is_string(name))
            json_fail(&reader->json, element, "a frame has no name");
        uint32_t id = json_intern(profile, name);
        struct frame frame =
            frame_from_name(profile, id ? id : profile_intern_string(profile, "[unknown]"),
                            json_intern(profile, json_object_get(object, "file")), FRAME_USER);
        frame.line = json_small_number(json_object_get(object, "line"));
        TRY_ALLOC(vector_push(&reader->locations, profile_intern_named(profile, 0, &frame, 1)));
    }
    return json_reader_check(&reader->json);
}

static uint32_t push_frame(struct reader *reader, uint32_t stack, size_t depth, struct span index)
{
    uint64_t frame = json_read_index(&reader->json, index);
    if (frame >= reader->locations.count)
        json_fail(&reader->json, index, "frame %" PRIu64 " is not among the %zu shared frames",
                  frame, reader->locations.count);
    if (depth >= LIMIT_STACK_DEPTH)
        json_fail(&reader->json, index, "a stack is deeper than the limit of %u",
                  LIMIT_STACK_DEPTH);
    if (reader->json.error)
        return 0;
    return profile_intern_stack(reader->profile, stack, reader->locations.items[frame]);
}

static void add_sample(struct reader *reader, struct span at, uint32_t stack, json_fixed weight,
                       uint64_t time)
{
    struct decimal exact =
        json_weight(&reader->json, at, weight, reader->rounds ? &reader->owed : NULL);
    if (reader->json.error)
        return;
    struct sample sample = {time, exact.digits, stack, reader->thread, CPU_UNKNOWN};
    profile_add_scaled_sample(reader->profile, reader->event, &sample, exact.scale);
    const struct span *document = &reader->json.document;
    reporter_progress(reader->reporter, "reading samples", (uint64_t)(at.start - document->start),
                      (uint64_t)(document->end - document->start));
}

static void read_sampled(struct reader *reader, struct span samples, struct span weights)
{
    struct json_reader *json = &reader->json;
    struct json_walk sample_walk = json_elements(json, samples, "\"samples\"");
    struct json_walk weight_walk = json_elements(json, weights, "\"weights\"");
    struct span sample, weight, index;
    while (json_next(json, &sample_walk, &sample)) {
        if (!json_next(json, &weight_walk, &weight))
            json_fail(json, weight, "there are fewer weights than samples");
        struct json_walk frames = json_elements(json, sample, "a sample");
        uint32_t stack = 0;
        for (size_t depth = 0; json_next(json, &frames, &index); depth++)
            stack = push_frame(reader, stack, depth, index);
        add_sample(reader, sample, stack, json_read_fixed(json, weight, reader->unit.exponent), 0);
    }
    if (json_next(json, &weight_walk, &weight))
        json_fail(json, weight, "there are more weights than samples");
}

/* Each stretch between two events is a sample of the frames that are open, if any are. */
static struct error *read_evented(struct reader *reader, struct span events)
{
    enum { TYPE, AT, FRAME, KEYS };
    struct json_reader *json = &reader->json;
    struct json_walk walk = json_elements(json, events, "\"events\"");
    struct span event, members[KEYS];
    json_fixed last = 0;
    for (bool first = true; json_next(json, &walk, &event); first = false) {
        json_members(json, event, (const char *[]){"type", "at", "frame", NULL}, members);
        json_fixed at = json_read_fixed(json, members[AT], reader->unit.exponent);
        size_t depth = reader->open.count;
        struct open_frame top = depth ? *vector_last(&reader->open) : (struct open_frame){0};
        if (!first && at < last)
            json_fail(json, event, "an event is earlier than the one before it");
        if (depth && at > last)
            add_sample(reader, event, top.stack, at - last,
                       (uint64_t)(MAX(at, 0) / JSON_FIXED_ONE));
        last = at;
        uint64_t frame = json_read_index(json, members[FRAME]);
        if (json_is_text(members[TYPE], "O")) {
            uint32_t stack = push_frame(reader, top.stack, depth, members[FRAME]);
            TRY_ALLOC(vector_push(&reader->open, (struct open_frame){frame, stack}));
        } else if (!json_is_text(members[TYPE], "C")) {
            json_fail(json, event, "an event's type is neither \"O\" nor \"C\"");
        } else if (!depth || top.frame != frame) {
            json_fail(json, event, "frame %" PRIu64 " is closed, but is not the innermost open one",
                      frame);
        } else {
            reader->open.count--;
        }
    }
    if (reader->open.count)
        json_fail(json, event, "the events end while frame %" PRIu64 " is still open",
                  vector_last(&reader->open)->frame);
    return NULL;
}

/* The format has these units. Some tools write others, and speedscope shows those as counts. */
static struct unit find_unit(struct profile *profile, const char *name, const json_t *origin)
{
    static const struct unit units[] = {
        {"none", "samples", UNIT_SAMPLES, 0},
        {"bytes", "bytes", UNIT_BYTES, 0},
        {"nanoseconds", "time", UNIT_NANOSECONDS, 0},
        {"microseconds", "time", UNIT_NANOSECONDS, 3},
        {"milliseconds", "time", UNIT_NANOSECONDS, 6},
        {"seconds", "time", UNIT_NANOSECONDS, 9},
    };
    const char *own_event = json_string_value(json_object_get(origin, "event"));
    const char *own_unit = json_string_value(json_object_get(origin, "unit"));
    if (own_event && own_unit)
        return (struct unit){name, own_event, own_unit, 0};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (string_equal(name, units[i].name))
            return units[i];
    char what[128];
    snprintf(what, sizeof(what), "the unit \"%.40s\" is not known, so its weights are plain counts",
             name);
    profile_set_problem(profile, "unit", what,
                        "if they are bytes or a time, set \"unit\" to bytes, nanoseconds, "
                        "microseconds, milliseconds or seconds");
    return (struct unit){name, *name ? name : "count", "count", 0};
}

/* ORIGIN is what wick's own files say of a profile, or NULL. NAME is NULL for a lone profile. */
static struct error *choose_event_and_thread(struct reader *reader, const json_t *origin,
                                             const json_t *name, bool evented)
{
    struct profile *profile = reader->profile;
    struct thread thread = {
        .pid = json_small_number(json_object_get(origin, "pid")),
        .tid = json_small_number(json_object_get(origin, "tid")),
        .name = json_intern(profile, origin ? json_object_get(origin, "thread") : name),
        .process_name = json_intern(profile, json_object_get(origin, "process")),
    };
    reader->thread = thread.tid || thread.name ? profile_intern_thread(profile, &thread) : 0;

    const char *event = reader->unit.event;
    bool is_time = string_equal(reader->unit.model_unit, UNIT_NANOSECONDS);
    reader->rounds = is_time && !origin;
    ptrdiff_t found = profile_find_event(profile, event);
    reader->event = (size_t)found;
    if (found < 0) {
        TRY(profile_add_event(profile, event, reader->unit.model_unit, &reader->event));
        profile->events.items[reader->event].flags = EVENT_TIMED;
    }
    if (!string_equal(profile->events.items[reader->event].unit, reader->unit.model_unit))
        return error_create(ERROR_INPUT,
                            "two of its profiles count %s in different units; give them one unit",
                            event);
    /* A sampled profile leaves idle time out, so the sum of its weights is no clock. */
    if (!evented || !is_time)
        profile->events.items[reader->event].flags = 0;
    return NULL;
}

static struct error *read_profile(struct reader *reader, struct span object, bool alone)
{
    enum { TYPE, NAME, UNIT, SAMPLES, WEIGHTS, EVENTS, ORIGIN, KEYS };
    static const char *const keys[] = {"type",    "name",   "unit", "samples",
                                       "weights", "events", "wick", NULL};
    struct json_reader *json = &reader->json;
    struct span members[KEYS];
    json_members(json, object, keys, members);
    bool evented = json_is_text(members[TYPE], "evented");
    if (!evented && !json_is_text(members[TYPE], "sampled"))
        json_fail(json, members[TYPE], "a profile's type is neither \"sampled\" nor \"evented\"");
    cleanup_json json_t *unit = json_read_tree(json, members[UNIT]);
    if (!json_is_string(unit)) {
        json_fail(json, members[UNIT], "a profile has no unit");
        return json_reader_check(json);
    }
    cleanup_json json_t *name = json_read_tree(json, members[NAME]);
    cleanup_json json_t *origin = json_read_tree(json, members[ORIGIN]);
    reader->unit = find_unit(reader->profile, json_string_value(unit), origin);
    TRY(choose_event_and_thread(reader, origin, alone ? NULL : name, evented));
    if (evented)
        TRY(read_evented(reader, members[EVENTS]));
    else
        read_sampled(reader, members[SAMPLES], members[WEIGHTS]);
    return json_reader_check(json);
}

static struct error *read_profiles(struct reader *reader, struct span profiles)
{
    struct json_walk walk = json_elements(&reader->json, profiles, "\"profiles\"");
    struct span object, next;
    bool more = json_next(&reader->json, &walk, &next);
    if (!more)
        json_fail(&reader->json, profiles, "there is no profile");
    for (bool first = true; more; first = false) {
        object = next;
        more = json_next(&reader->json, &walk, &next);
        TRY(read_profile(reader, object, first && !more));
    }
    vector_for_each (event, &reader->profile->events)
        if (!(event->flags & EVENT_TIMED))
            event_forget_times(event);
    return json_reader_check(&reader->json);
}

static struct error *read_speedscope(struct import *import)
{
    enum { SHARED, PROFILES, KEYS };
    cleanup(reader_deinit) struct reader reader = {
        .profile = import->profile,
        .reporter = import->reporter,
    };
    struct span members[KEYS];
    TRY(json_reader_init(import->input, "speedscope file", &reader.json));
    json_members(&reader.json, reader.json.root, (const char *[]){"shared", "profiles", NULL},
                 members);
    TRY(read_frames(&reader, members[SHARED]));
    return read_profiles(&reader, members[PROFILES]);
}

static enum confidence detect_speedscope(const struct input_head *head)
{
    if (!json_head_is_object(head))
        return CONFIDENCE_NONE;
    if (json_head_holds(head, "/file-format-schema.json\""))
        return CONFIDENCE_CERTAIN;
    bool has_frames = json_head_holds(head, "\"shared\"") && json_head_holds(head, "\"frames\"");
    return has_frames || json_head_holds(head, "\"profiles\"") ? CONFIDENCE_LIKELY
                                                               : CONFIDENCE_NONE;
}

const struct importer speedscope_importer = {
    .name = "speedscope",
    .title = "speedscope JSON",
    .detect = detect_speedscope,
    .read = read_speedscope,
};
