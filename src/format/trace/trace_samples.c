#include "format/trace/trace_samples.h"

/* The ticks of one event. */
struct chunk {
    int64_t time;
    size_t first, count;
};

struct streamed_profile {
    struct v8_tree tree;
    uint32_t track;
    bool has_start;
    int64_t start;
    /*
     * Until the file is read, a tick's time counts from the one before, its `stack` is a node's id
     * and its `order` a line.
     */
    v8_tick_vector ticks;
    VECTOR(struct chunk) chunks;
};

void trace_samples_init(struct trace_samples *samples, struct trace_tasks *tasks,
                        struct json_reader *json)
{
    *samples = (struct trace_samples){tasks, json, .frames = {tasks->profile, json, true}};
}

static void streamed_deinit(struct streamed_profile *streamed)
{
    v8_tree_deinit(&streamed->tree);
    vector_deinit(&streamed->ticks);
    vector_deinit(&streamed->chunks);
}

void trace_samples_deinit(struct trace_samples *samples)
{
    vector_for_each (streamed, &samples->profiles)
        streamed_deinit(streamed);
    vector_deinit(&samples->profiles);
    map_deinit(&samples->indexes);
    v8_tree_deinit(&samples->frames);
    vector_deinit(&samples->framed);
}

/* A second start with one id begins another profile. */
static struct error *find_profile(struct trace_samples *samples, const struct v8_event *event,
                                  struct streamed_profile **result)
{
    struct trace_tasks *tasks = samples->tasks;
    uint64_t *index = map_insert(&samples->indexes, pack_pair(tasks->tracks.items[event->track].pid,
                                                              trace_intern_id(tasks, event->id)));
    TRY_ALLOC(index);
    if (!*index || event->kind == V8_WHOLE_PROFILE ||
        (event->kind == V8_PROFILE && samples->profiles.items[*index - 1].has_start)) {
        struct streamed_profile fresh = {{tasks->profile, samples->json, true}, event->track};
        TRY_ALLOC(vector_push(&samples->profiles, fresh));
        *index = samples->profiles.count;
    }
    *result = &samples->profiles.items[*index - 1];
    return NULL;
}

static struct error *read_ticks(struct json_reader *json, struct streamed_profile *streamed,
                                struct span nodes, struct span deltas, struct span lines)
{
    struct json_walk node_walk = json_elements(json, nodes, "\"samples\"");
    struct json_walk delta_walk = json_elements(json, deltas, "\"timeDeltas\"");
    struct json_walk line_walk = {lines.start, lines.start};
    if (json_present(lines))
        line_walk = json_elements(json, lines, "\"lines\"");
    struct span node, delta, line;
    while (json_next(json, &node_walk, &node)) {
        if (!json_next(json, &delta_walk, &delta))
            json_fail(json, delta, "there are fewer times than samples");
        uint64_t id = json_read_index(json, node), number = 0;
        if (json_next(json, &line_walk, &line))
            span_decimal(line, &number);
        struct v8_tick tick = {json_read_microseconds(json, delta, 0),
                               (uint32_t)MIN(id, UINT32_MAX), (uint32_t)number};
        TRY_ALLOC(vector_push(&streamed->ticks, tick));
    }
    if (json_next(json, &delta_walk, &delta))
        json_fail(json, delta, "there are more times than samples");
    return NULL;
}

struct error *trace_read_v8_event(struct trace_samples *samples, const struct v8_event *event)
{
    struct json_reader *json = samples->json;
    struct streamed_profile *streamed;
    TRY(find_profile(samples, event, &streamed));
    struct span body = json_member(json, event->data, "cpuProfile");
    struct span timing = event->kind == V8_WHOLE_PROFILE ? body : event->data;
    if (event->kind != V8_CHUNK) {
        struct span start = json_member(json, timing, "startTime");
        streamed->track = event->track;
        streamed->has_start = true;
        streamed->start =
            json_present(start) ? json_read_microseconds(json, start, 0) : event->time;
    }
    struct span nodes = json_member(json, body, "nodes"),
                ticks = json_member(json, body, "samples");
    if (json_present(nodes))
        TRY(v8_read_nodes(&streamed->tree, nodes));
    struct chunk chunk = {event->time, streamed->ticks.count};
    if (json_present(ticks))
        TRY(read_ticks(json, streamed, ticks, json_member(json, timing, "timeDeltas"),
                       json_member(json, timing, "lines")));
    chunk.count = streamed->ticks.count - chunk.first;
    if (chunk.count)
        TRY_ALLOC(vector_push(&streamed->chunks, chunk));
    return json_reader_check(json);
}

struct error *trace_read_stack_frame(struct trace_samples *samples, uint32_t id, struct span frame)
{
    enum { NAME, PARENT, KEYS };
    struct profile *profile = samples->tasks->profile;
    struct span members[KEYS];
    json_members(samples->json, frame, (const char *[]){"name", "parent", NULL}, members);
    struct frame named = {.name = json_read_string(samples->json, profile, members[NAME])};
    if (!named.name)
        named.name = profile_intern_string(profile, "[unknown]");
    if (json_present(members[PARENT]))
        TRY_ALLOC(map_set(&samples->frames.parents, id,
                          trace_intern_id(samples->tasks, members[PARENT])));
    return v8_add_node(&samples->frames, frame,
                       (struct v8_node){id, profile_intern_named(profile, 0, &named, 1)});
}

/* A node has the line where its function starts. A sample may know the line that was running. */
static uint32_t stack_at_line(struct profile *profile, uint32_t id, uint32_t line)
{
    struct stack stack = profile->stacks.items[id];
    const struct location *location = &profile->locations.items[stack.location];
    if (!line || !location->frame_count || !profile->frames.items[location->first_frame].file)
        return id;
    struct frame frame = profile->frames.items[location->first_frame];
    frame.line = line;
    return profile_intern_stack(profile, stack.parent, profile_intern_named(profile, 0, &frame, 1));
}

static int compare_chunks(const void *first, const void *second)
{
    const struct chunk *a = first, *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->first, b->first);
}

/* Gives each tick its time and its stack, and sorts them. */
static struct error *resolve_ticks(struct streamed_profile *streamed)
{
    struct v8_tree *tree = &streamed->tree;
    struct span end = {tree->json->document.end, tree->json->document.end};
    vector_sort(&streamed->chunks, compare_chunks);
    /* A trace that was kept in a ring has lost the start. A chunk follows its last sample. */
    const struct chunk *first = streamed->chunks.items;
    json_fixed time = streamed->has_start ? streamed->start : first->time;
    for (size_t i = 0; !streamed->has_start && i < first->count; i++)
        time -= streamed->ticks.items[first->first + i].time;
    streamed->start = (int64_t)CLAMP(time, -JSON_LATEST_TIME, JSON_LATEST_TIME);
    uint32_t order = 0;
    vector_for_each (chunk, &streamed->chunks) {
        for (size_t i = chunk->first; i < chunk->first + chunk->count; i++) {
            struct v8_tick *tick = &streamed->ticks.items[i];
            uint32_t stack;
            time += tick->time;
            if (time < -JSON_LATEST_TIME || time > JSON_LATEST_TIME)
                json_fail(tree->json, end, "the time of a sample is out of range");
            TRY(v8_find_stack(tree, end, tick->stack, &stack));
            *tick = (struct v8_tick){(int64_t)time,
                                     stack_at_line(tree->profile, stack, tick->order), order++};
        }
    }
    v8_sort_ticks(&streamed->ticks);
    streamed->start = MIN(streamed->start, streamed->ticks.items[0].time);
    return NULL;
}

static void report_missing_nodes(const struct v8_tree *tree)
{
    if (tree->lacked_nodes)
        profile_set_problem(
            tree->profile, "trace-nodes",
            "the trace lacks functions that its samples refer to, so some stacks stand "
            "on " TRUNCATED_NAME,
            "trace for a shorter time or with a larger buffer, and keep all of the file");
}

struct error *trace_time_samples(struct trace_samples *samples, int64_t *origin)
{
    vector_for_each (streamed, &samples->profiles) {
        if (!streamed->ticks.count)
            continue;
        TRY(resolve_ticks(streamed));
        report_missing_nodes(&streamed->tree);
        *origin = MIN(*origin, streamed->start);
    }
    return NULL;
}

static int compare_profiles(const void *first, const void *second)
{
    const struct streamed_profile *a = first, *b = second;
    return a->track != b->track   ? COMPARE(a->track, b->track)
           : a->start != b->start ? COMPARE(a->start, b->start)
                                  : COMPARE(b->ticks.count, a->ticks.count);
}

/*
 * A sample weighs the time since the one before it. Where two profilers watched one thread at
 * once, the one that started first counts.
 */
static struct error *add_v8_samples(struct trace_samples *samples, int64_t origin)
{
    struct profile *profile = samples->tasks->profile;
    size_t event = SIZE_MAX;
    uint32_t track = UINT32_MAX;
    int64_t counted = 0; /* until when the track's time is */
    vector_sort(&samples->profiles, compare_profiles);
    vector_for_each (streamed, &samples->profiles) {
        if (!streamed->ticks.count)
            continue;
        if (event == SIZE_MAX) {
            TRY(profile_add_event(profile, "cpu", UNIT_NANOSECONDS, &event));
            profile->events.items[event].flags = EVENT_TIMED;
        }
        int64_t taken = streamed->track == track ? counted : INT64_MIN;
        counted = MAX(taken, streamed->start);
        track = streamed->track;
        struct sample sample = {.thread = trace_thread(samples->tasks, track), .cpu = CPU_UNKNOWN};
        vector_for_each (tick, &streamed->ticks) {
            if (tick->time <= taken)
                continue;
            sample.time = (uint64_t)(tick->time - origin);
            sample.weight = (uint64_t)(tick->time - counted);
            sample.stack = tick->stack;
            profile_add_sample(profile, event, &sample);
            counted = tick->time;
        }
        streamed_deinit(streamed);
    }
    return NULL;
}

static struct error *add_framed_samples(struct trace_samples *samples, int64_t origin)
{
    struct profile *profile = samples->tasks->profile;
    struct span end = {samples->json->document.end, samples->json->document.end};
    cleanup_vector u32_vector threads = {0}; /* by track: one more than the id, or 0 */
    size_t event;
    TRY_ALLOC(vector_resize(&threads, samples->tasks->tracks.count));
    TRY(profile_add_event(profile, "samples", UNIT_SAMPLES, &event));
    profile->events.items[event].flags = EVENT_TIMED;
    vector_for_each (framed, &samples->framed) {
        uint32_t *thread = &threads.items[framed->track];
        if (!*thread)
            *thread = trace_thread(samples->tasks, framed->track) + 1;
        struct sample sample = {(uint64_t)(framed->time - origin), framed->weight, 0, *thread - 1,
                                CPU_UNKNOWN};
        TRY(v8_find_stack(&samples->frames, end, framed->frame, &sample.stack));
        profile_add_sample(profile, event, &sample);
    }
    report_missing_nodes(&samples->frames);
    return NULL;
}

struct error *trace_finish_samples(struct trace_samples *samples, int64_t origin)
{
    TRY(add_v8_samples(samples, origin));
    return samples->framed.count ? add_framed_samples(samples, origin) : NULL;
}
