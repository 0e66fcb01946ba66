/*
 * Reads the Firefox Profiler's processed format, which is also what samply and wick write. Each of
 * its threads has a table of samples, and may have tables of allocations.
 */
#include "base/clock.h"
#include "format/firefox/firefox_tables.h"

#include <inttypes.h>

enum { NEWEST_VERSION = 70, MILLISECOND_DIGITS = 6 };

struct reader {
    struct json_reader json;
    struct profile *profile;
    struct firefox_tables tables;
    json_fixed start;    /* in nanoseconds since 1970 */
    bool untimed;        /* its "times" are something else, such as offsets in a file */
    bool knows_cpu_time; /* "threadCPUDelta" is a time, not a count of cycles */
    int cpu_exponent;    /* of ten, from that to nanoseconds */
    uint32_t thread;
};

/* One column of weights, and the event that it adds to. */
struct measure {
    const char *column, *event, *unit;
    int exponent;       /* of ten, from the file's unit to the event's */
    bool rounds;        /* to whole units */
    bool only_positive; /* a row without a weight, or with a negative one, is no sample */
    bool untimed;
};

static void reader_deinit(struct reader *reader)
{
    json_reader_deinit(&reader->json);
    firefox_tables_deinit(&reader->tables);
}

static struct error *find_event(struct reader *reader, struct span at,
                                const struct measure *measure, size_t *index)
{
    struct profile *profile = reader->profile;
    ptrdiff_t found = profile_find_event(profile, measure->event);
    *index = (size_t)found;
    if (found < 0) {
        TRY(profile_add_event(profile, measure->event, measure->unit, index));
        profile->events.items[*index].flags = EVENT_TIMED;
    }
    struct event *event = &profile->events.items[*index];
    if (strncmp(event->unit, measure->unit, sizeof(event->unit) - 1) != 0)
        json_fail(&reader->json, at, "the event %s has two units", event->name);
    if (reader->untimed || measure->untimed)
        event->flags = EVENT_AGGREGATED;
    return NULL;
}

/* A column that is absent has no cells. */
static struct json_walk walk_column(struct json_reader *json, struct span column)
{
    return json_present(column) ? json_elements(json, column, "a column")
                                : (struct json_walk){column.start, column.start};
}

static struct error *read_samples(struct reader *reader, struct span table,
                                  const struct measure *measure)
{
    enum { STACKS, TIMES, DELTAS, WEIGHTS, KEYS };
    struct json_reader *json = &reader->json;
    struct span members[KEYS], stack, time_cell, weight_cell;
    json_members(json, table,
                 (const char *[]){"stack", "time", "timeDeltas", measure->column, NULL}, members);
    bool relative = json_present(members[DELTAS]);
    struct json_walk stacks = json_elements(json, members[STACKS], "\"stack\"");
    struct json_walk times = json_elements(json, members[relative ? DELTAS : TIMES], "\"time\"");
    struct json_walk weights = walk_column(json, members[WEIGHTS]);
    json_fixed time = 0, owed = 0;
    size_t event = SIZE_MAX;
    if (!measure->only_positive)
        TRY(find_event(reader, table, measure, &event));
    while (json_next(json, &stacks, &stack)) {
        if (!json_next(json, &times, &time_cell))
            json_fail(json, time_cell, "there are fewer times than samples");
        time = (relative ? time : 0) + json_read_fixed(json, time_cell, MILLISECOND_DIGITS);
        json_fixed weight = measure->only_positive ? 0 : JSON_FIXED_ONE;
        if (json_next(json, &weights, &weight_cell) && !span_is(weight_cell, "null"))
            weight = json_read_fixed(json, weight_cell, measure->exponent);
        else if (json_present(members[WEIGHTS]) && !measure->only_positive)
            json_fail(json, weight_cell, "a sample has no weight");
        if (measure->only_positive && weight <= 0)
            continue;
        if (event == SIZE_MAX)
            TRY(find_event(reader, table, measure, &event));
        json_fixed date = reader->start + time / JSON_FIXED_ONE;
        struct sample sample = {(uint64_t)CLAMP(date, 0, INT64_MAX), 0,
                                firefox_stack(&reader->tables, stack), reader->thread, CPU_UNKNOWN};
        struct decimal exact =
            json_weight(json, weight_cell, weight, measure->rounds ? &owed : NULL);
        sample.weight = exact.digits;
        profile_add_scaled_sample(reader->profile, event, &sample, exact.scale);
    }
    return json_reader_check(json);
}

static struct measure measure_of_type(struct span type)
{
    if (json_is_text(type, "tracing-ms"))
        return (struct measure){"weight", "time", UNIT_NANOSECONDS, MILLISECOND_DIGITS, true};
    if (json_is_text(type, "bytes"))
        return (struct measure){"weight", "bytes", UNIT_BYTES};
    return (struct measure){"weight", "samples", UNIT_SAMPLES};
}

/* An id is a number or a string; one that was used twice has a suffix, as in "1234.1". */
static uint32_t read_id(struct span value)
{
    uint64_t id;
    value = json_unquoted(value);
    const char *dot = span_find(value, '.');
    value.end = dot ? dot : value.end;
    return span_decimal(value, &id) && id <= UINT32_MAX ? (uint32_t)id : 0;
}

/* wick's own files say what the format has no room for. */
static void read_origin(struct reader *reader, struct span origin, struct thread *thread,
                        struct measure *measure)
{
    enum { EVENT, UNIT, THREAD, TIMED, KEYS };
    struct json_reader *json = &reader->json;
    struct profile *profile = reader->profile;
    struct span members[KEYS];
    json_members(json, origin, (const char *[]){"event", "unit", "thread", "timed", NULL}, members);
    thread->name = json_read_string(json, profile, members[THREAD]);
    *measure = (struct measure){
        .column = "weight",
        .event = profile_string(profile, json_read_string(json, profile, members[EVENT])),
        .unit = profile_string(profile, json_read_string(json, profile, members[UNIT])),
        .untimed = span_is(members[TIMED], "false"),
    };
    if (!*measure->event || !*measure->unit)
        json_fail(json, origin, "a thread's event has no name or no unit");
    uint64_t unit = nanoseconds_in(measure->unit);
    for (measure->exponent = unit ? MILLISECOND_DIGITS : 0; unit > 1; unit /= 10)
        measure->exponent--;
}

/* Those of its first release have only a title: "EVENT: NAME TID", or a part of that. */
static void read_title(struct reader *reader, struct thread *thread, struct measure *measure)
{
    struct profile *profile = reader->profile;
    struct span title = span_of(profile_string(profile, thread->name));
    const char *colon = span_search(title, ": ");
    if (colon || !thread->tid) {
        size_t length = (size_t)((colon ? colon : title.end) - title.start);
        if (length)
            measure->event =
                profile_string(profile, profile_intern_text(profile, title.start, length));
        title.start = colon ? colon + 2 : title.end;
    }
    if (thread->tid)
        span_take_last_word(&title);
    thread->name = profile_intern_text(profile, title.start, span_length(title));
    measure->rounds = false;
}

static struct error *read_thread(struct reader *reader, struct span object)
{
    enum { SAMPLES, NATIVE, SCRIPT, NAME, PROCESS, PID, TID, ORIGIN, KEYS };
    static const char *const keys[] = {"samples",
                                       "nativeAllocations",
                                       "jsAllocations",
                                       "name",
                                       "processName",
                                       "pid",
                                       "tid",
                                       "wick",
                                       NULL};
    static const struct measure native = {"weight", "alloc", UNIT_BYTES, .only_positive = true};
    static const struct measure script = {"weight", "js-alloc", UNIT_BYTES, .only_positive = true};
    struct json_reader *json = &reader->json;
    struct profile *profile = reader->profile;
    struct span members[KEYS];
    json_members(json, object, keys, members);
    TRY(firefox_read_tables(&reader->tables, object));
    struct thread thread = {
        .pid = read_id(members[PID]),
        .tid = read_id(members[TID]),
        .name = json_read_string(json, profile, members[NAME]),
        .process_name = json_read_string(json, profile, members[PROCESS]),
    };
    struct measure measure = measure_of_type(json_member(json, members[SAMPLES], "weightType"));
    if (json_present(members[ORIGIN]))
        read_origin(reader, members[ORIGIN], &thread, &measure);
    else if (reader->tables.from_wick)
        read_title(reader, &thread, &measure);
    else if (thread.process_name && json_is_text(members[NAME], "GeckoMain"))
        thread.name = thread.process_name; /* the app's mark of any main thread */
    reader->thread = thread.tid || thread.name ? profile_intern_thread(profile, &thread) : 0;
    TRY(read_samples(reader, members[SAMPLES], &measure));
    measure = (struct measure){"threadCPUDelta",     "cpu-time",     UNIT_NANOSECONDS,
                               reader->cpu_exponent, .rounds = true, .only_positive = true};
    if (reader->knows_cpu_time)
        TRY(read_samples(reader, members[SAMPLES], &measure));
    if (json_present(members[NATIVE]))
        TRY(read_samples(reader, members[NATIVE], &native));
    return json_present(members[SCRIPT]) ? read_samples(reader, members[SCRIPT], &script) : NULL;
}

static void read_meta(struct reader *reader, struct span meta)
{
    enum { VERSION, START, UNITS, IMPORTER, KEYS };
    static const char *const keys[] = {"preprocessedProfileVersion", "startTime", "sampleUnits",
                                       "importedFrom", NULL};
    struct json_reader *json = &reader->json;
    struct profile *profile = reader->profile;
    struct span members[KEYS];
    json_members(json, meta, keys, members);
    reader->tables.from_wick = json_is_text(members[IMPORTER], "wick");
    if (json_present(members[START]))
        reader->start = json_read_fixed(json, members[START], MILLISECOND_DIGITS) / JSON_FIXED_ONE;
    reader->untimed = json_is_text(json_member(json, members[UNITS], "time"), "bytes");
    const char *cpu_unit = profile_string(
        profile,
        json_read_string(json, profile, json_member(json, members[UNITS], "threadCPUDelta")));
    reader->cpu_exponent = string_equal(cpu_unit, "µs") ? 3 : 0;
    reader->knows_cpu_time = reader->cpu_exponent || string_equal(cpu_unit, "ns");
    if (json_present(members[VERSION]) && json_read_index(json, members[VERSION]) > NEWEST_VERSION)
        profile_set_problem(profile, "firefox-version",
                            "it is of a newer version of the Firefox Profiler's format than wick "
                            "knows, so parts of it may be missed",
                            "update wick");
}

static void describe_recording(struct reader *reader)
{
    struct profile *profile = reader->profile;
    vector_for_each (event, &profile->events) {
        if (!(event->flags & EVENT_TIMED))
            event_forget_times(event);
        /* A row may stand for many samples, as for a thread that sleeps. */
        if (string_equal(event->unit, UNIT_SAMPLES) && event->total != event->count)
            event->flags |= EVENT_AGGREGATED;
    }
    /* Some writers give the time since boot, or 0. */
    const uint64_t year_2000 = 946684800 * SECOND;
    if (reader->start > year_2000) {
        char date[32];
        snprintf(date, sizeof(date), "%" PRIu64, (uint64_t)reader->start);
        profile_set_attribute(profile, ATTRIBUTE_STARTED, date);
    }
}

/*
 * What Firefox itself writes has rows with a "schema", and addresses that only the app can name.
 * Its old developer tools saved the same as a member called "profile".
 */
static struct error *check_processed(struct json_reader *json, struct span threads,
                                     struct span wrapped)
{
    if (json_present(threads) || !json_present(wrapped)) {
        struct json_walk walk = json_elements(json, threads, "\"threads\"");
        struct span thread;
        json_next(json, &walk, &thread);
        if (!json_present(json_member(json, json_member(json, thread, "samples"), "schema")))
            return NULL;
    }
    return error_create(ERROR_INPUT, "it is a raw Gecko profile, not a processed one; load it at "
                                     "profiler.firefox.com, and download it from there");
}

static struct error *read_firefox(struct import *import)
{
    enum { META, SHARED, THREADS, WRAPPED, KEYS };
    cleanup(reader_deinit) struct reader reader = {
        .profile = import->profile,
        .tables = {import, &reader.json},
    };
    struct json_reader *json = &reader.json;
    struct span members[KEYS];
    TRY(json_reader_init(import->input, "Firefox Profiler file", json));
    json_members(json, json->root, (const char *[]){"meta", "shared", "threads", "profile", NULL},
                 members);
    TRY(check_processed(json, members[THREADS], members[WRAPPED]));
    read_meta(&reader, members[META]);
    TRY(firefox_read_tables(&reader.tables, json->root));
    if (json_present(members[SHARED]))
        TRY(firefox_read_tables(&reader.tables, members[SHARED]));
    struct json_walk walk = json_elements(json, members[THREADS], "\"threads\"");
    for (struct span thread; json_next(json, &walk, &thread);)
        TRY(read_thread(&reader, thread));
    TRY(json_reader_check(json));
    TRY(profile_check(import->profile));
    describe_recording(&reader);
    return firefox_name_addresses(&reader.tables);
}

static enum confidence detect_firefox(const struct input_head *head)
{
    return json_head_is_object(head) &&
                   (json_head_has_key(head, "preprocessedProfileVersion") ||
                    json_head_has_key(head, "stackTable") || json_head_has_key(head, "stackwalk"))
               ? CONFIDENCE_CERTAIN
               : CONFIDENCE_NONE;
}

const struct importer firefox_importer = {
    .name = "firefox",
    .title = "Firefox Profiler JSON",
    .detect = detect_firefox,
    .read = read_firefox,
    .names_addresses = true,
};
