/*
 * Reads the Trace Event format of Chrome, node, clang and many others: an array of events, bare or
 * as "traceEvents" in an object. Traces are large and most of their text says nothing of stacks, so
 * the events are read one at a time.
 */
#include "format/json/json_stream.h"
#include "format/trace/trace_durations.h"
#include "format/trace/trace_samples.h"

enum { PHASE, NAME, PID, TID, TIME, DURATION, CPU_DURATION, ARGUMENTS, ID, FRAME, WEIGHT, KEYS };
static const char *const keys[] = {"ph",   "name", "pid", "tid", "ts",     "dur",
                                   "tdur", "args", "id",  "sf",  "weight", NULL};

struct reader {
    struct json_stream stream;
    struct profile *profile;
    struct trace_tasks tasks;
    struct trace_durations durations;
    struct trace_samples samples;
    int64_t origin; /* the earliest time, if that is negative */
    uint64_t other_events;
    struct trace_duration source; /* a header of clang's, whose end comes next */
    bool in_source;

    /* The event that is being read. */
    struct span members[KEYS];
    uint32_t track;
};

static void reader_deinit(struct reader *reader)
{
    json_reader_deinit(&reader->stream.json);
    trace_tasks_deinit(&reader->tasks);
    trace_durations_deinit(&reader->durations);
    trace_samples_deinit(&reader->samples);
}

static struct error *find_track(struct reader *reader)
{
    return trace_find_track(&reader->tasks, reader->members[PID], reader->members[TID],
                            &reader->track);
}

/* Some writers put numbers in quotes. */
static int64_t event_time(struct reader *reader)
{
    struct json_reader *json = &reader->stream.json;
    if (!json_present(reader->members[TIME]))
        json_fail(json, reader->members[TIME], "an event has no \"ts\"");
    int64_t time = json_read_microseconds(json, json_unquoted(reader->members[TIME]), 0);
    reader->origin = MIN(reader->origin, time);
    return time;
}

static struct span argument(struct reader *reader, const char *name)
{
    return json_member(&reader->stream.json, reader->members[ARGUMENTS], name);
}

static struct error *read_title(struct reader *reader, bool detailed, uint32_t *title)
{
    struct json_reader *json = &reader->stream.json;
    const struct span *members = reader->members;
    uint32_t detail = 0;
    if (detailed && span_search(members[ARGUMENTS], "\"detail\""))
        detail = json_read_string(json, reader->profile, argument(reader, "detail"));
    return trace_title(&reader->durations, json_read_string(json, reader->profile, members[NAME]),
                       detail, title);
}

static struct error *read_duration(struct reader *reader, enum trace_phase phase)
{
    struct json_reader *json = &reader->stream.json;
    const struct span *members = reader->members;
    /* clang ends with each name's sum, as a duration on a thread that never was. */
    if (span_starts(members[NAME], "\"Total ") && json_present(argument(reader, "avg ms")))
        return NULL;
    struct trace_duration duration = {.start = event_time(reader)};
    struct span length = members[json_present(members[DURATION]) ? DURATION : CPU_DURATION];
    duration.end = duration.start;
    if (phase == TRACE_WHOLE && json_present(length))
        duration.end = json_read_microseconds(json, json_unquoted(length), duration.start);
    if (phase == TRACE_WHOLE && duration.end <= duration.start)
        return NULL;
    TRY(read_title(reader, phase != TRACE_END, &duration.title));
    TRY(find_track(reader));
    return trace_add_duration(&reader->durations, reader->track, phase, duration);
}

/* From version 19, clang writes each header as an asynchronous begin with its end right after. */
static struct error *read_source(struct reader *reader, bool begins)
{
    struct trace_duration *source = &reader->source;
    bool began = reader->in_source;
    reader->in_source = begins;
    reader->durations.has_headers = true;
    if (begins) {
        source->start = event_time(reader);
        return read_title(reader, true, &source->title);
    }
    source->end = event_time(reader);
    if (!began || source->end <= source->start)
        return NULL;
    TRY(find_track(reader));
    return trace_add_duration(&reader->durations, reader->track, TRACE_WHOLE, *source);
}

static struct error *read_metadata(struct reader *reader)
{
    bool of_thread = json_is_text(reader->members[NAME], "thread_name");
    if (!of_thread && !json_is_text(reader->members[NAME], "process_name"))
        return NULL;
    TRY(find_track(reader));
    struct trace_track *track = &reader->tasks.tracks.items[reader->track];
    uint32_t name =
        json_read_string(&reader->stream.json, reader->profile, argument(reader, "name"));
    if (of_thread)
        track->name = name;
    else
        TRY_ALLOC(map_set(&reader->tasks.process_names, track->pid, name));
    return NULL;
}

static struct error *read_framed_sample(struct reader *reader)
{
    const struct span *members = reader->members;
    TRY(find_track(reader));
    struct framed_sample sample = {event_time(reader), 1,
                                   trace_intern_id(&reader->tasks, members[FRAME]), reader->track};
    if (json_present(members[WEIGHT]))
        sample.weight = json_read_index(&reader->stream.json, json_unquoted(members[WEIGHT]));
    TRY_ALLOC(vector_push(&reader->samples.framed, sample));
    return NULL;
}

static struct error *read_other_event(struct reader *reader, int phase)
{
    const struct span *members = reader->members;
    struct v8_event event = {.id = members[ID]};
    if ((phase == 'b' || phase == 'e') && json_is_text(members[NAME], "Source") &&
        span_is(members[ID], "0"))
        return read_source(reader, phase == 'b');
    if (phase == 'P' && json_present(members[FRAME]))
        return read_framed_sample(reader);
    if (phase == 'P' && json_is_text(members[NAME], "Profile")) {
        event.kind = V8_PROFILE;
    } else if (phase == 'P' && json_is_text(members[NAME], "ProfileChunk")) {
        event.kind = V8_CHUNK;
    } else if (json_is_text(members[NAME], "CpuProfile")) {
        event.kind = V8_WHOLE_PROFILE;
    } else {
        reader->other_events++;
        return NULL;
    }
    TRY(find_track(reader));
    event.track = reader->track;
    event.time = event_time(reader);
    event.data = argument(reader, "data");
    return trace_read_v8_event(&reader->samples, &event);
}

static struct error *read_event(struct reader *reader)
{
    struct span text = json_unquoted(reader->members[PHASE]);
    int phase = span_length(text) == 1 ? *text.start : 0;
    switch (phase) {
    case 'X':
        return read_duration(reader, TRACE_WHOLE);
    case 'B':
        return read_duration(reader, TRACE_BEGIN);
    case 'E':
        return read_duration(reader, TRACE_END);
    case 'M':
        return read_metadata(reader);
    default:
        return read_other_event(reader, phase);
    }
}

/* Steps over BYTE, which must come next unless the input ends, or turns to NULs as after a crash.
 */
static bool expect(struct json_stream *stream, char byte)
{
    if (json_stream_take(stream, byte))
        return true;
    if (!json_stream_peek(stream))
        stream->cut = true;
    else
        json_fail(&stream->json, stream->rest, "'%c' is missing", byte);
    return false;
}

/*
 * Whether another value comes before the bracket CLOSING; else steps over that. A comma may follow
 * the last value, since programs that write as they run can't know which one it is.
 */
static bool has_more(struct json_stream *stream, char closing, bool first)
{
    if (stream->cut || json_stream_take(stream, closing) || (!first && !expect(stream, ',')))
        return false;
    stream->cut = !json_stream_peek(stream);
    return !stream->cut && !json_stream_take(stream, closing);
}

/* An array of objects, each of which goes to READ as `members`. */
static struct error *read_array(struct reader *reader, struct error *(*read)(struct reader *))
{
    struct json_stream *stream = &reader->stream;
    struct span event;
    if (!expect(stream, '['))
        return NULL;
    for (bool first = true; has_more(stream, ']', first) && json_stream_value(stream, &event);
         first = false) {
        json_members(&stream->json, event, keys, reader->members);
        TRY(read(reader));
    }
    return NULL;
}

static struct error *read_stack_frames(struct reader *reader)
{
    struct json_stream *stream = &reader->stream;
    struct span key, frame;
    if (!expect(stream, '{'))
        return NULL;
    for (bool first = true; has_more(stream, '}', first) && json_stream_value(stream, &key);
         first = false) {
        uint32_t id = trace_intern_id(&reader->tasks, key);
        if (expect(stream, ':') && json_stream_value(stream, &frame))
            TRY(trace_read_stack_frame(&reader->samples, id, frame));
    }
    return NULL;
}

static struct error *read_object(struct reader *reader)
{
    struct json_stream *stream = &reader->stream;
    struct span key, unused;
    if (!expect(stream, '{'))
        return NULL;
    for (bool first = true; has_more(stream, '}', first) && json_stream_value(stream, &key);
         first = false) {
        bool is_events = json_is_text(key, "traceEvents"),
             is_samples = json_is_text(key, "samples");
        bool is_frames = json_is_text(key, "stackFrames");
        if (!expect(stream, ':'))
            break;
        if (is_events || (is_samples && json_stream_peek(stream) == '['))
            TRY(read_array(reader, is_events ? read_event : read_framed_sample));
        else if (is_frames && json_stream_peek(stream) == '{')
            TRY(read_stack_frames(reader));
        else
            json_stream_value(stream, &unused);
    }
    return NULL;
}

static struct error *read_document(struct reader *reader)
{
    struct json_stream *stream = &reader->stream;
    bool is_bare = json_stream_peek(stream) == '[';
    TRY(is_bare ? read_array(reader, read_event) : read_object(reader));
    if (stream->cut && is_bare && span_empty(stream->rest))
        profile_set_problem(reader->profile, "trace-unclosed",
                            "the array of events has no closing bracket, which the format allows; "
                            "but if the file was cut, its last events are missing",
                            "let the traced program end before the file is read");
    else
        reader->profile->truncated = stream->cut;
    /* Some editors and copies pad a file with NULs, or end it with a Ctrl-Z. */
    while (!stream->cut && !stream->json.error) {
        char next = json_stream_peek(stream);
        if (span_empty(stream->rest))
            break;
        if (next && next != '\x1a')
            json_fail(&stream->json, stream->rest, "more text follows the end of the JSON");
        stream->rest.start++;
    }
    return json_reader_check(&stream->json);
}

/* A sample of time has the time of its end. A start of 0 would mean that it is unknown. */
static void set_duration(struct profile *profile)
{
    uint64_t start = UINT64_MAX;
    vector_for_each (event, &profile->events) {
        bool is_time = string_equal(event->unit, UNIT_NANOSECONDS);
        for (size_t i = 0; i < event->count; i++) {
            start = MIN(start, event->times[i] - (is_time ? event->weights[i] : 0));
            profile->end_time = MAX(profile->end_time, event->times[i]);
        }
    }
    profile->start_time = profile->end_time ? MAX(start, 1) : 0;
}

static struct error *read_trace(struct import *import)
{
    struct profile *profile = import->profile;
    cleanup(reader_deinit) struct reader reader = {
        .stream = {.json.title = "trace", .input = import->input},
        .profile = profile,
        .tasks.profile = profile,
        .durations.profile = profile,
    };
    trace_samples_init(&reader.samples, &reader.tasks, &reader.stream.json);
    TRY(read_document(&reader));
    TRY(trace_time_samples(&reader.samples, &reader.origin));
    TRY(trace_finish_samples(&reader.samples, reader.origin));
    TRY(trace_finish_durations(&reader.durations, &reader.tasks, reader.origin));
    TRY_ALLOC(!reader.tasks.ids.failed);
    set_duration(profile);
    if (!profile->events.count && !profile->truncated && reader.other_events)
        return error_create(ERROR_INPUT,
                            "it is a trace, but its events are neither samples nor durations on a "
                            "thread; for JavaScript, trace the category "
                            "disabled-by-default-v8.cpu_profiler");
    return NULL;
}

static enum confidence detect_trace(const struct input_head *head)
{
    const char *end = head->bytes + head->size, *start = json_skip_space(head->bytes, end);
    if (start < end && *start == '[') {
        start = json_skip_space(start + 1, end);
        return start < end && *start == '{' && json_head_holds(head, "\"ph\"") ? CONFIDENCE_CERTAIN
                                                                               : CONFIDENCE_NONE;
    }
    if (!json_head_is_object(head))
        return CONFIDENCE_NONE;
    if (json_head_has_key(head, "traceEvents"))
        return CONFIDENCE_CERTAIN;
    /* DevTools puts first what it knows of the page, with its source maps. */
    return span_starts((struct span){json_skip_space(start + 1, end), end}, "\"metadata\"") &&
                   json_head_holds(head, "\"DevTools\"")
               ? CONFIDENCE_CERTAIN
               : CONFIDENCE_NONE;
}

const struct importer trace_importer = {
    .name = "trace",
    .title = "Trace Event JSON",
    .detect = detect_trace,
    .read = read_trace,
};
