/*
 * Reads a Java flight recording, from the JDK or from async-profiler, one chunk at a time. Each
 * kind of event that has a stack and a weight adds to one of the profile's events.
 */
#include "base/clock.h"
#include "base/input_limits.h"
#include "format/import.h"
#include "format/jfr/jfr_constants.h"

#include <inttypes.h>

/* The profile's events, in the order in which they are offered. */
enum measure {
    CPU,
    CPU_TIME,
    COUNTER,
    WALL,
    ALLOC,
    ALLOC_TLAB,
    LOCK,
    LIVE,
    MALLOC,
    NATIVE_LOCK,
    NATIVE,
    PARK,
    MEASURES,
    /* Events that only tell about the others. */
    SETTING = MEASURES,
    JVM_INFORMATION,
    SAMPLES_LOST,
    DATA_LOSS,
};

static const struct {
    const char *name, *unit;
} measures[MEASURES] = {
    [CPU] = {"cpu", UNIT_SAMPLES},       [CPU_TIME] = {"cpu-time", UNIT_NANOSECONDS},
    [COUNTER] = {NULL, UNIT_SAMPLES},    [WALL] = {"wall", UNIT_SAMPLES},
    [ALLOC] = {"alloc", UNIT_BYTES},     [ALLOC_TLAB] = {"alloc-tlab", UNIT_BYTES},
    [LOCK] = {"lock", UNIT_NANOSECONDS}, [LIVE] = {"live", UNIT_BYTES},
    [MALLOC] = {"malloc", UNIT_BYTES},   [NATIVE_LOCK] = {"native-lock", UNIT_NANOSECONDS},
    [NATIVE] = {"native", UNIT_SAMPLES}, [PARK] = {"park", UNIT_NANOSECONDS},
};

static const struct event_kind {
    const char *name;
    enum measure measure;
    enum jfr_name weight; /* JFR_UNUSED: each weighs 1 */
} event_kinds[] = {
    {"jdk.ExecutionSample", CPU},
    {"jdk.CPUTimeSample", CPU_TIME, JFR_SAMPLING_PERIOD},
    {"jdk.NativeMethodSample", NATIVE},
    {"jdk.ObjectAllocationSample", ALLOC, JFR_WEIGHT},
    {"jdk.ObjectAllocationInNewTLAB", ALLOC_TLAB, JFR_TLAB_SIZE},
    {"jdk.ObjectAllocationOutsideTLAB", ALLOC_TLAB, JFR_ALLOCATION_SIZE},
    {"jdk.JavaMonitorEnter", LOCK, JFR_DURATION},
    {"jdk.ThreadPark", PARK, JFR_DURATION},
    {"profiler.WallClockSample", WALL, JFR_SAMPLES},
    {"profiler.LiveObject", LIVE, JFR_ALLOCATION_SIZE},
    {"profiler.Malloc", MALLOC, JFR_SIZE},
    {"profiler.NativeLock", NATIVE_LOCK, JFR_DURATION},
    {"jdk.ActiveSetting", SETTING},
    {"jdk.JVMInformation", JVM_INFORMATION},
    {"jdk.CPUTimeSamplesLost", SAMPLES_LOST},
    {"jdk.DataLoss", DATA_LOSS},
};

struct reader {
    struct profile *profile;
    struct jfr_constants constants;
    VECTOR(const struct event_kind *) kinds; /* by the index of a type in this chunk */
    size_t events[MEASURES];                 /* one more than the index in the profile, or 0 */
    u32_vector ranks;                        /* each event's measure */
    /* async-profiler's settings: what its execution samples count, and if wall time is among them.
     */
    const char *sampled_event;
    bool samples_wall_time;
    uint64_t stacks, truncated_stacks, lost_samples, lost_bytes;
    uint64_t start_time, end_time;
};

static void reader_deinit(struct reader *reader)
{
    jfr_constants_deinit(&reader->constants);
    vector_deinit(&reader->kinds);
    vector_deinit(&reader->ranks);
}

static const struct event_kind *kind_of_type(const char *name)
{
    /* JDK 9 and 10. */
    name += starts_with(name, "com.oracle.") ? strlen("com.oracle.") : 0;
    for (size_t i = 0; i < ARRAY_SIZE(event_kinds); i++)
        if (string_equal(name, event_kinds[i].name))
            return &event_kinds[i];
    return NULL;
}

static const char *text_of(struct reader *reader, const struct jfr_record *record,
                           enum jfr_name name)
{
    return profile_string(reader->profile, jfr_text(&reader->constants, record, name));
}

static void read_fact(struct reader *reader, enum measure fact, const struct jfr_record *record)
{
    if (fact == JVM_INFORMATION) {
        reader->constants.pid = (uint32_t)jfr_value(record, JFR_PID);
    } else if (fact == SAMPLES_LOST) {
        reader->lost_samples += (uint32_t)jfr_value(record, JFR_LOST_SAMPLES);
    } else if (fact == DATA_LOSS) {
        reader->lost_bytes += jfr_value(record, JFR_AMOUNT);
    } else if (reader->constants.from_async_profiler) {
        const char *setting = text_of(reader, record, JFR_NAME);
        if (string_equal(setting, "event")) {
            reader->sampled_event = text_of(reader, record, JFR_VALUE);
            reader->samples_wall_time = false;
        }
        reader->samples_wall_time |= string_equal(setting, "wall");
    }
}

/* async-profiler uses the JDK's types for more than the JDK does. */
static enum measure async_profiler_measure(struct reader *reader, enum measure measure,
                                           const struct jfr_record *record)
{
    const char *event = reader->sampled_event;
    /* It records only the parking that waits for a lock. */
    if (measure != CPU)
        return measure == PARK ? LOCK : measure;
    if (string_equal(event, "wall") ||
        (reader->samples_wall_time &&
         !string_equal(text_of(reader, record, JFR_STATE), "STATE_DEFAULT")))
        return WALL;
    bool is_cpu = !*event || string_equal(event, "cpu") || string_equal(event, "cpu-clock") ||
                  string_equal(event, "itimer") || string_equal(event, "ctimer");
    return is_cpu ? CPU : COUNTER;
}

static struct error *find_event(struct reader *reader, enum measure measure, size_t *index)
{
    struct profile *profile = reader->profile;
    *index = reader->events[measure] - 1;
    if (reader->events[measure])
        return NULL;
    const char *name = measure == COUNTER ? reader->sampled_event : measures[measure].name;
    ptrdiff_t found = measure == COUNTER ? profile_find_event(profile, name) : -1;
    *index = (size_t)found;
    if (found < 0) {
        TRY(profile_add_event(profile, name, measures[measure].unit, index));
        TRY_ALLOC(vector_push(&reader->ranks, measure));
        profile->events.items[*index].flags =
            EVENT_TIMED | (measure == WALL ? EVENT_AGGREGATED : 0);
    }
    reader->events[measure] = *index + 1;
    return NULL;
}

/* A number that is negative, such as the mark of an unknown duration, counts as 0. */
static uint64_t amount_of(const struct jfr_chunk *chunk, const struct jfr_record *record,
                          enum jfr_name name)
{
    const struct jfr_field *field = jfr_field(&chunk->types, record->type, name);
    uint64_t value = jfr_value(record, name);
    int64_t amount = field && field->is_in_ticks ? jfr_nanoseconds(chunk, value) : (int64_t)value;
    return (uint64_t)MAX(amount, 0);
}

/* async-profiler writes the samples of a sleeping thread as one, which may span many seconds. */
static void add_spread_sample(struct reader *reader, size_t event, struct sample sample,
                              uint64_t span)
{
    enum { MOST_PARTS = 50 };
    uint64_t parts = MIN(span / (200 * MILLISECOND) + 1, MOST_PARTS), weight = sample.weight;
    parts = CLAMP(weight, 1, parts);
    for (uint64_t i = 0; i < parts; i++) {
        sample.weight = weight / parts + (i < weight % parts);
        profile_add_sample(reader->profile, event, &sample);
        sample.time += span / MAX(parts - 1, 1);
    }
}

static struct error *read_sample(struct reader *reader, const struct event_kind *kind,
                                 const struct jfr_record *record)
{
    struct jfr_constants *constants = &reader->constants;
    const struct jfr_chunk *chunk = constants->chunk;
    enum measure measure = constants->from_async_profiler
                               ? async_profiler_measure(reader, kind->measure, record)
                               : kind->measure;
    size_t event;
    TRY(find_event(reader, measure, &event));
    uint64_t ticks = jfr_value(record, JFR_START_TIME) - chunk->header.start_ticks;
    bool truncated;
    struct sample sample = {
        .time = chunk->header.start_time + (uint64_t)jfr_nanoseconds(chunk, ticks) +
                amount_of(chunk, record, JFR_DURATION),
        .weight = kind->weight ? amount_of(chunk, record, kind->weight) : 1,
        .stack = jfr_stack(constants, record, &truncated),
        .thread = jfr_thread(constants, record),
        .cpu = CPU_UNKNOWN,
    };
    reader->stacks++;
    reader->truncated_stacks += truncated;
    if (measure == WALL && string_equal(text_of(reader, record, JFR_STATE), "STATE_SLEEPING"))
        sample.stack =
            profile_intern_stack(reader->profile, sample.stack,
                                 profile_intern_marker(reader->profile, "[sleeping]", FRAME_WAIT));
    if (kind->weight == JFR_SAMPLES)
        add_spread_sample(reader, event, sample, amount_of(chunk, record, JFR_TIME_SPAN));
    else
        profile_add_sample(reader->profile, event, &sample);
    return jfr_constants_check(constants);
}

/* Goes over a chunk's events for either its FACTS or its samples. */
static struct error *read_events(struct reader *reader, const struct jfr_chunk *chunk, bool facts)
{
    struct cursor events = jfr_cursor_at(chunk, JFR_HEADER_BYTES), body;
    const struct jfr_type *type = NULL;
    for (uint64_t id, last_id = 0; jfr_next_event(&events, &id, &body); last_id = id) {
        if (id != last_id)
            type = jfr_find_type(&chunk->types, id);
        const struct event_kind *kind =
            type ? reader->kinds.items[type - chunk->types.types.items] : NULL;
        if (!kind || facts != (kind->measure >= MEASURES))
            continue;
        struct jfr_record record;
        jfr_read_record(&chunk->types, type, &body, &record);
        if (body.failed)
            return error_add_remedy(jfr_check(&body, "an event"), "copy it again");
        if (facts)
            read_fact(reader, kind->measure, &record);
        else
            TRY(read_sample(reader, kind, &record));
    }
    return NULL;
}

static struct error *read_chunk(struct reader *reader, struct jfr_chunk *chunk)
{
    if (chunk->bytes.size == JFR_HEADER_BYTES)
        return NULL;
    reader->kinds.count = 0;
    vector_for_each (type, &chunk->types.types)
        TRY_ALLOC(vector_push(&reader->kinds, kind_of_type(type->name)));
    TRY(jfr_constants_begin(&reader->constants, chunk));
    reader->events[COUNTER] = 0;
    reader->start_time = MIN(reader->start_time, chunk->header.start_time);
    reader->end_time = MAX(reader->end_time, chunk->header.start_time + chunk->header.duration);
    TRY(read_events(reader, chunk, true));
    TRY(read_events(reader, chunk, false));
    return error_first(jfr_constants_check(&reader->constants), profile_check(reader->profile));
}

static struct error *check_header(const struct jfr_header *header)
{
    if (header->major == 0)
        return error_create(
            ERROR_INPUT,
            "it is a flight recording in the closed format 0.%u of Oracle's JDK 7 "
            "and 8, which only JDK Mission Control reads; record with OpenJDK 8u262 "
            "or later, or with async-profiler 2 or later",
            header->minor);
    if (header->major > 2)
        return error_create(ERROR_INPUT,
                            "it is a flight recording of version %u.%u, and wick reads versions 1 "
                            "and 2; update wick",
                            header->major, header->minor);
    if (header->size > LIMIT_DOCUMENT_BYTES)
        return error_create(ERROR_INPUT,
                            "a chunk is larger than the limit of %s; record with a lower "
                            "maxchunksize",
                            format_bytes((double)LIMIT_DOCUMENT_BYTES).text);
    return NULL;
}

/* The chunks before a damaged one are kept. */
static struct error *stop_at_damage(struct reader *reader, struct error *damage)
{
    if (damage->code != ERROR_INPUT)
        return damage;
    if (!reader->stacks)
        return error_add_remedy(damage, "copy it again");
    cleanup_free char *what =
        string_printf("%s; only the chunks before are shown", damage->message);
    error_destroy(damage);
    TRY_ALLOC(what);
    profile_set_problem(reader->profile, PROBLEM_CUT, what, "copy it again");
    reader->profile->truncated = true;
    return NULL;
}

static bool has_magic(const char *bytes, size_t size)
{
    return size >= sizeof(JFR_MAGIC) && !memcmp(bytes, JFR_MAGIC, sizeof(JFR_MAGIC));
}

static struct error *read_chunks(struct reader *reader, struct input *input)
{
    for (;;) {
        const char *bytes;
        size_t size;
        TRY(input_peek(input, JFR_HEADER_BYTES, &bytes, &size));
        if (size < JFR_HEADER_BYTES) {
            reader->profile->truncated |= size > 0;
            return NULL;
        }
        struct cursor start = {(const uint8_t *)bytes, size, .origin = input_offset(input),
                               .failed = !has_magic(bytes, size)};
        if (start.failed)
            return stop_at_damage(reader, jfr_check(&start, "a chunk's header"));
        cleanup(jfr_chunk_deinit) struct jfr_chunk chunk = {jfr_read_header(start), start};
        TRY(check_header(&chunk.header));
        TRY(input_peek(input, chunk.header.size, &bytes, &size));
        chunk.bytes.data = (const uint8_t *)bytes;
        chunk.bytes.size = MIN(size, chunk.header.size);
        reader->profile->truncated |= size < chunk.header.size || !chunk.header.finished;
        struct error *damage = jfr_chunk_index(&chunk);
        if (damage)
            return stop_at_damage(reader, damage);
        TRY(read_chunk(reader, &chunk));
        input_consume(input, chunk.header.size);
        /* What follows a chunk that is still being written is more of it, not yet usable. */
        TRY(input_peek(input, sizeof(JFR_MAGIC), &bytes, &size));
        if (!chunk.header.finished && !has_magic(bytes, size))
            return NULL;
    }
}

static struct error *report_shortfalls(struct reader *reader)
{
    struct profile *profile = reader->profile;
    cleanup_buffer struct buffer what = {0};
    if (reader->truncated_stacks) {
        buffer_printf(&what, "the JVM cut %s of its %s stacks short; they stand on " TRUNCATED_NAME,
                      format_count(reader->truncated_stacks).text,
                      format_count(reader->stacks).text);
        profile_set_problem(profile, "jfr-depth", buffer_string(&what),
                            "start java with -XX:FlightRecorderOptions:stackdepth=2048");
    }
    if (reader->lost_samples && reader->events[CPU_TIME]) {
        profile->events.items[reader->events[CPU_TIME] - 1].lost = reader->lost_samples;
        buffer_clear(&what);
        buffer_printf(&what, "the JVM lost %s of its samples of CPU time, which are in no total",
                      format_count(reader->lost_samples).text);
        profile_set_problem(profile, "jfr-lost-samples", buffer_string(&what),
                            "record with a longer jdk.CPUTimeSample#throttle");
    }
    if (reader->lost_bytes) {
        buffer_clear(&what);
        buffer_printf(&what, "the JVM dropped %s of events, which are in no total",
                      format_bytes((double)reader->lost_bytes).text);
        profile_set_problem(profile, "jfr-lost-data", buffer_string(&what),
                            "start java with a larger -XX:FlightRecorderOptions:memorysize");
    }
    return buffer_check(&what);
}

/* Where the JVM has two ways to measure one thing, and just the second was on, it takes the name.
 */
static void name_and_order_events(struct reader *reader)
{
    static const enum measure pairs[][2] = {{CPU, CPU_TIME}, {ALLOC, ALLOC_TLAB}};
    struct event *events = reader->profile->events.items;
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        if (!reader->events[pairs[i][0]] && reader->events[pairs[i][1]])
            snprintf(events[reader->events[pairs[i][1]] - 1].name, EVENT_TEXT_SIZE, "%s",
                     measures[pairs[i][0]].name);
    uint32_t *ranks = reader->ranks.items;
    for (size_t rank = 0, placed = 0; rank < MEASURES; rank++) {
        for (size_t i = placed; i < reader->ranks.count; i++) {
            if (ranks[i] != rank)
                continue;
            struct event event = events[i];
            events[i] = events[placed];
            ranks[i] = ranks[placed];
            events[placed++] = event;
        }
    }
}

static struct error *read_jfr(struct import *import)
{
    struct profile *profile = import->profile;
    cleanup(reader_deinit) struct reader reader = {
        .profile = profile,
        .constants.profile = profile,
        .sampled_event = "",
        .start_time = UINT64_MAX,
    };
    TRY(read_chunks(&reader, import->input));
    TRY(report_shortfalls(&reader));
    name_and_order_events(&reader);
    profile_sort(profile);
    uint64_t first, last;
    if (profile_time_span(profile, &first, &last)) {
        char date[32];
        profile->start_time = MIN(reader.start_time, first);
        profile->end_time = MAX(reader.end_time, last);
        snprintf(date, sizeof(date), "%" PRIu64, profile->start_time);
        profile_set_attribute(profile, ATTRIBUTE_STARTED, date);
    }
    return NULL;
}

static enum confidence detect_jfr(const struct input_head *head)
{
    return has_magic(head->bytes, head->size) ? CONFIDENCE_CERTAIN : CONFIDENCE_NONE;
}

const struct importer jfr_importer = {
    .name = "jfr",
    .title = "a Java flight recording",
    .detect = detect_jfr,
    .read = read_jfr,
};
