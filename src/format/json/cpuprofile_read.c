/* Reads V8's .cpuprofile: a flat list of "nodes", or in old files a tree under "head". */
#include "format/json/v8_profile.h"

enum { NODES, HEAD, SAMPLES, DELTAS, TIMESTAMPS, START, WRAPPED, KEYS };
static const char *const keys[] = {"nodes",      "head",      "samples", "timeDeltas",
                                   "timestamps", "startTime", "profile", NULL};

struct reader {
    struct json_reader json;
    struct span members[KEYS];
    struct profile *profile;
    struct v8_tree tree;
    v8_tick_vector ticks;
    int64_t start;
    bool has_start;
};

static void reader_deinit(struct reader *reader)
{
    json_reader_deinit(&reader->json);
    v8_tree_deinit(&reader->tree);
    vector_deinit(&reader->ticks);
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
        TRY(v8_read_node(&reader->tree, reader->members[HEAD], pending.object, id));
        if (next)
            TRY_ALLOC(map_set(&reader->tree.parents, id, pending.parent));
        const json_t *children = json_object_get(pending.object, "children");
        for (size_t i = 0; i < json_array_size(children); i++)
            TRY_ALLOC(vector_push(&queue, (struct pending){json_array_get(children, i), id}));
    }
    return NULL;
}

/* Some writers of the old layout put the start before the samples' own times. */
static void shift_times(struct reader *reader, int64_t last)
{
    struct v8_tick *ticks = reader->ticks.items;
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
            time = json_read_microseconds(json, number, relative ? time : 0);
        else if (json_present(times))
            json_fail(json, number, "there are fewer times than samples");
        struct v8_tick tick = {time, 0, (uint32_t)reader->ticks.count};
        TRY(v8_find_stack(&reader->tree, sample, json_read_index(json, sample), &tick.stack));
        TRY_ALLOC(vector_push(&reader->ticks, tick));
    }
    if (!relative && reader->ticks.count && json_next(json, &time_walk, &number))
        shift_times(reader, json_read_microseconds(json, number, 0));
    if (json_next(json, &time_walk, &number))
        json_fail(json, number, "there are more times than samples");
    return json_reader_check(json);
}

/* A sample weighs the time since the one before it. */
static struct error *add_timed_samples(struct reader *reader)
{
    size_t event, count = reader->ticks.count;
    TRY(profile_add_event(reader->profile, "cpu", UNIT_NANOSECONDS, &event));
    reader->profile->events.items[event].flags = EVENT_TIMED;
    v8_sort_ticks(&reader->ticks);
    const struct v8_tick *ticks = reader->ticks.items;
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
    vector_for_each (node, &reader->tree.nodes) {
        if (!node->hits)
            continue;
        TRY(v8_find_stack(&reader->tree, reader->json.root, node->id, &sample.stack));
        sample.weight = node->hits;
        profile_add_sample(reader->profile, event, &sample);
    }
    return NULL;
}

static struct error *read_cpuprofile(struct import *import)
{
    cleanup(reader_deinit) struct reader reader = {.profile = import->profile};
    reader.tree = (struct v8_tree){import->profile, &reader.json};
    struct span *members = reader.members;
    TRY(json_reader_init(import->input, "V8 .cpuprofile", &reader.json));
    json_members(&reader.json, reader.json.root, keys, members);
    /* The inspector's answer to Profiler.stop, saved as it came. */
    if (json_present(members[WRAPPED]))
        json_members(&reader.json, members[WRAPPED], keys, members);
    TRY(json_present(members[HEAD]) ? read_nested_nodes(&reader)
                                    : v8_read_nodes(&reader.tree, members[NODES]));

    struct span times = members[json_present(members[DELTAS]) ? DELTAS : TIMESTAMPS];
    reader.has_start = json_present(members[DELTAS]);
    if (reader.has_start && json_present(members[START]))
        reader.start = json_read_microseconds(&reader.json, members[START], 0);
    if (json_present(members[SAMPLES]))
        TRY(read_ticks(&reader, times));
    TRY(json_reader_check(&reader.json));
    TRY(json_present(times) && reader.ticks.count ? add_timed_samples(&reader)
                                                  : add_counted_samples(&reader));
    return profile_check(import->profile);
}

static enum confidence detect_cpuprofile(const struct input_head *head)
{
    /* V8's heap profiles have such nodes too, with a size. */
    if (!json_head_is_object(head) || json_head_holds(head, "\"selfSize\""))
        return CONFIDENCE_NONE;
    if (json_head_holds(head, "\"functionName\"") &&
        (json_head_holds(head, "\"nodes\"") || json_head_holds(head, "\"head\"")))
        return CONFIDENCE_LIKELY;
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
