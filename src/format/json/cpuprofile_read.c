/* Reads V8's .cpuprofile: a flat list of "nodes", or in old files a tree under "head". */
#include "base/input_limits.h"
#include "format/json/json_reader.h"

#include <inttypes.h>

enum { NODES, HEAD, SAMPLES, DELTAS, TIMESTAMPS, START, WRAPPED, KEYS };
static const char *const keys[] = {"nodes",      "head",      "samples", "timeDeltas",
                                   "timestamps", "startTime", "profile", NULL};

enum { MICROSECOND_DIGITS = 3 };

struct node {
    uint32_t id;
    uint32_t location; /* 0 for "(root)" */
    uint32_t hits;
    uint32_t stack, depth; /* `depth` counts from 1, and is 0 until the stack is known */
};

struct tick {
    int64_t time;
    uint32_t stack, order;
};

struct reader {
    struct json_reader json;
    struct span members[KEYS];
    struct profile *profile;
    VECTOR(struct node) nodes;
    struct map indexes, parents; /* by a node's id: its place in `nodes`; its parent's id */
    VECTOR(struct tick) ticks;
    int64_t start;
    bool has_start;
    u32_vector path;
    struct buffer name;
};

static void reader_deinit(struct reader *reader)
{
    json_reader_deinit(&reader->json);
    vector_deinit(&reader->nodes);
    map_deinit(&reader->indexes);
    map_deinit(&reader->parents);
    vector_deinit(&reader->ticks);
    vector_deinit(&reader->path);
    buffer_deinit(&reader->name);
}

/* A function without a name is told from others by where it starts. */
static uint32_t intern_call(struct reader *reader, const json_t *call, bool lines_from_zero)
{
    struct profile *profile = reader->profile;
    const json_t *line = json_object_get(call, "lineNumber");
    struct frame frame = {
        .name = json_intern(profile, json_object_get(call, "functionName")),
        .file = json_intern(profile, json_object_get(call, "url")),
    };
    if (string_equal(profile_string(profile, frame.name), "(root)"))
        return 0;
    if (frame.file && json_is_number(line) && json_number_value(line) >= 0)
        frame.line = json_small_number(line) + lines_from_zero;
    frame.kind = frame.file ? FRAME_JIT : FRAME_USER;
    if (!frame.name) {
        buffer_clear(&reader->name);
        buffer_append_string(&reader->name, "(anonymous");
        if (frame.file)
            buffer_printf(&reader->name, " %s:%u", path_base(profile_string(profile, frame.file)),
                          frame.line);
        buffer_append_byte(&reader->name, ')');
        frame.name = profile_intern_string(profile, buffer_string(&reader->name));
    }
    return profile_intern_named(profile, 0, &frame, 1);
}

static struct error *add_node(struct reader *reader, struct span at, const json_t *object,
                              uint32_t id)
{
    const json_t *call = json_object_get(object, "callFrame");
    if (!json_is_string(json_object_get(call ? call : object, "functionName")))
        json_fail(&reader->json, at, "a node has no \"functionName\"");
    if (map_find(&reader->indexes, id))
        json_fail(&reader->json, at, "two nodes have the id %u", id);
    struct node node = {
        .id = id,
        .location = intern_call(reader, call ? call : object, call != NULL),
        .hits = json_small_number(json_object_get(object, "hitCount")),
    };
    TRY_ALLOC(map_set(&reader->indexes, id, reader->nodes.count));
    TRY_ALLOC(vector_push(&reader->nodes, node));
    return json_reader_check(&reader->json);
}

static struct error *read_flat_nodes(struct reader *reader)
{
    struct json_walk walk = json_elements(&reader->json, reader->members[NODES], "\"nodes\"");
    for (struct span element; json_next(&reader->json, &walk, &element);) {
        cleanup_json json_t *object = json_read_tree(&reader->json, element);
        uint32_t id = json_small_number(json_object_get(object, "id"));
        TRY(add_node(reader, element, object, id));
        const json_t *parent = json_object_get(object, "parent");
        const json_t *children = json_object_get(object, "children");
        if (json_is_number(parent))
            TRY_ALLOC(map_set(&reader->parents, id, json_small_number(parent)));
        for (size_t i = 0; i < json_array_size(children); i++) {
            const json_t *child = json_array_get(children, i);
            if (!json_is_number(child))
                json_fail(&reader->json, element, "a node's child is not an id");
            TRY_ALLOC(map_set(&reader->parents, json_small_number(child), id));
        }
    }
    return json_reader_check(&reader->json);
}

static struct error *read_nested_nodes(struct reader *reader)
{
    struct pending {
        const json_t *object;
        uint32_t parent;
    };
    cleanup_json json_t *head = json_read_tree(&reader->json, reader->members[HEAD]);
    cleanup_vector VECTOR(struct pending) queue = {0};
    TRY_ALLOC(vector_push(&queue, (struct pending){head, 0}));
    for (size_t next = 0; next < queue.count; next++) {
        struct pending pending = queue.items[next];
        /* Files that have no samples may have no ids either. */
        uint32_t id = json_small_number(json_object_get(pending.object, "id"));
        id = id ? id : UINT32_MAX - (uint32_t)next;
        TRY(add_node(reader, reader->members[HEAD], pending.object, id));
        if (next)
            TRY_ALLOC(map_set(&reader->parents, id, pending.parent));
        const json_t *children = json_object_get(pending.object, "children");
        for (size_t i = 0; i < json_array_size(children); i++)
            TRY_ALLOC(vector_push(&queue, (struct pending){json_array_get(children, i), id}));
    }
    return NULL;
}

/* Climbs to the nearest ancestor whose stack is known, and comes down again. */
static struct error *find_stack(struct reader *reader, struct span at, uint64_t id, uint32_t *stack)
{
    const size_t most = LIMIT_STACK_DEPTH + 1; /* "(root)" is no frame */
    struct node known = {0};
    reader->path.count = 0;
    for (const uint64_t *next = &id; next; next = map_find(&reader->parents, *next)) {
        const uint64_t *index = map_find(&reader->indexes, *next);
        if (!index) {
            json_fail(&reader->json, at, "there is no node %" PRIu64, *next);
            break;
        }
        known = reader->nodes.items[*index];
        if (known.depth || reader->path.count > most)
            break;
        TRY_ALLOC(vector_push(&reader->path, (uint32_t)*index));
    }
    if (known.depth + reader->path.count > most)
        json_fail(&reader->json, at,
                  "the callers of node %" PRIu64 " form a loop or pass the limit of %u", id,
                  LIMIT_STACK_DEPTH);
    TRY(json_reader_check(&reader->json));
    for (size_t i = reader->path.count; i--;) {
        struct node *node = &reader->nodes.items[reader->path.items[i]];
        node->depth = known.depth + 1;
        node->stack = node->location
                          ? profile_intern_stack(reader->profile, known.stack, node->location)
                          : known.stack;
        known = *node;
    }
    *stack = known.stack;
    return NULL;
}

/* In nanoseconds. The bound keeps sums and differences inside 64 bits. */
static int64_t read_time(struct reader *reader, struct span number, int64_t base)
{
    json_fixed time =
        base + json_read_fixed(&reader->json, number, MICROSECOND_DIGITS) / JSON_FIXED_ONE;
    if (time >= INT64_MIN / 4 && time <= INT64_MAX / 4)
        return (int64_t)time;
    json_fail(&reader->json, number, "a time is out of range");
    return 0;
}

/* Some writers of the old layout put the start before the samples' own times. */
static void shift_times(struct reader *reader, int64_t last)
{
    struct tick *ticks = reader->ticks.items;
    reader->start = ticks[0].time;
    reader->has_start = true;
    for (size_t i = 0; i < reader->ticks.count; i++)
        ticks[i].time = i + 1 < reader->ticks.count ? ticks[i + 1].time : last;
}

static struct error *read_ticks(struct reader *reader, struct span times)
{
    int64_t time = reader->start;
    struct json_reader *json = &reader->json;
    bool relative = json_present(reader->members[DELTAS]);
    struct json_walk sample_walk = json_elements(json, reader->members[SAMPLES], "\"samples\"");
    struct json_walk time_walk = {times.start, times.start};
    if (json_present(times))
        time_walk = json_elements(json, times, "the list of times");
    struct span sample, number;
    while (json_next(json, &sample_walk, &sample)) {
        if (json_next(json, &time_walk, &number))
            time = read_time(reader, number, relative ? time : 0);
        else if (json_present(times))
            json_fail(json, number, "there are fewer times than samples");
        struct tick tick = {time, 0, (uint32_t)reader->ticks.count};
        TRY(find_stack(reader, sample, json_read_index(json, sample), &tick.stack));
        TRY_ALLOC(vector_push(&reader->ticks, tick));
    }
    if (!relative && reader->ticks.count && json_next(json, &time_walk, &number))
        shift_times(reader, read_time(reader, number, 0));
    if (json_next(json, &time_walk, &number))
        json_fail(json, number, "there are more times than samples");
    return json_reader_check(json);
}

static int compare_ticks(const void *first, const void *second)
{
    const struct tick *a = first, *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->order, b->order);
}

/* A sample weighs the time since the one before it. V8 writes some slightly out of order. */
static struct error *add_timed_samples(struct reader *reader)
{
    size_t event, count = reader->ticks.count;
    TRY(profile_add_event(reader->profile, "cpu", UNIT_NANOSECONDS, &event));
    reader->profile->events.items[event].flags = EVENT_TIMED;
    vector_sort(&reader->ticks, compare_ticks);
    const struct tick *ticks = reader->ticks.items;
    int64_t start = reader->start;
    /* The old layout's "startTime" is in seconds, often whole ones; the mean interval is finer. */
    if (!reader->has_start)
        start =
            ticks[0].time - (ticks[count - 1].time - ticks[0].time) / (int64_t)MAX(count - 1, 1);
    int64_t previous = MIN(start, ticks[0].time), origin = MIN(ticks[0].time, 0);
    vector_for_each (tick, &reader->ticks) {
        struct sample sample = {(uint64_t)(tick->time - origin),
                                (uint64_t)tick->time - (uint64_t)previous, tick->stack, 0,
                                CPU_UNKNOWN};
        profile_add_sample(reader->profile, event, &sample);
        previous = tick->time;
    }
    return NULL;
}

static struct error *add_counted_samples(struct reader *reader)
{
    size_t event;
    struct sample sample = {.weight = 1, .cpu = CPU_UNKNOWN};
    TRY(profile_add_event(reader->profile, "cpu", UNIT_SAMPLES, &event));
    vector_for_each (tick, &reader->ticks) {
        sample.stack = tick->stack;
        profile_add_sample(reader->profile, event, &sample);
    }
    if (reader->ticks.count)
        return NULL;
    reader->profile->events.items[event].flags = EVENT_AGGREGATED;
    vector_for_each (node, &reader->nodes) {
        if (!node->hits)
            continue;
        TRY(find_stack(reader, reader->json.root, node->id, &sample.stack));
        sample.weight = node->hits;
        profile_add_sample(reader->profile, event, &sample);
    }
    return NULL;
}

static struct error *read_cpuprofile(struct import *import)
{
    cleanup(reader_deinit) struct reader reader = {.profile = import->profile};
    struct span *members = reader.members;
    TRY(json_reader_init(import->input, "V8 .cpuprofile", &reader.json));
    json_members(&reader.json, reader.json.root, keys, members);
    /* The inspector's answer to Profiler.stop, saved as it came. */
    if (json_present(members[WRAPPED]))
        json_members(&reader.json, members[WRAPPED], keys, members);
    TRY(json_present(members[HEAD]) ? read_nested_nodes(&reader) : read_flat_nodes(&reader));

    struct span times = members[json_present(members[DELTAS]) ? DELTAS : TIMESTAMPS];
    reader.has_start = json_present(members[DELTAS]);
    if (reader.has_start && json_present(members[START]))
        reader.start = read_time(&reader, members[START], 0);
    if (json_present(members[SAMPLES]))
        TRY(read_ticks(&reader, times));
    TRY(json_reader_check(&reader.json));
    TRY(json_present(times) && reader.ticks.count ? add_timed_samples(&reader)
                                                  : add_counted_samples(&reader));
    return error_first(buffer_check(&reader.name), profile_check(import->profile));
}

static enum confidence detect_cpuprofile(const struct input_head *head)
{
    /* V8's heap profiles have such nodes too, with a size. */
    if (!json_head_is_object(head) || json_head_holds(head, "\"selfSize\""))
        return CONFIDENCE_NONE;
    if (json_head_holds(head, "\"functionName\"") &&
        (json_head_holds(head, "\"nodes\"") || json_head_holds(head, "\"head\"")))
        return json_head_holds(head, "\"traceEvents\"") ? CONFIDENCE_NONE : CONFIDENCE_LIKELY;
    return json_head_holds(head, "\"timeDeltas\"") && !json_head_holds(head, "\"meta\"")
               ? CONFIDENCE_WEAK
               : CONFIDENCE_NONE;
}

const struct importer cpuprofile_importer = {
    .name = "cpuprofile",
    .title = "V8 .cpuprofile",
    .detect = detect_cpuprofile,
    .read = read_cpuprofile,
};
