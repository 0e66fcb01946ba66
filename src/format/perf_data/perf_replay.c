#include "format/perf_data/perf_replay.h"

#include "base/clock.h"
#include "format/perf_data/perf_recording.h"

#include <elf.h>

/* `perf record --off-cpu` stamps its sums from here up, so that they sort last. */
#define MADE_UP_TIMES (UINT64_MAX << 32)

enum { NO_EVENT = -1, WAITING_BYTES_LIMIT = 64 << 20 };

/* For each of the header's attributes. */
struct counts {
    ptrdiff_t event; /* in the profile, or NO_EVENT */
    uint64_t lost_records, lost_samples, throttled;
};

/* A sample taken in the kernel, whose user chain comes when its task returns to user space. */
struct waiting_sample {
    struct waiting_sample *next;
    uint64_t cookie;
    struct record record;
    uint64_t kernel_chain[];
};

struct perf_replay {
    struct import *import;
    const struct perf_header *header;
    struct perf_recording recording;
    unsigned machine;
    VECTOR(struct counts) counts;
    size_t declared;     /* attributes whose events are in the profile */
    struct map readings; /* the last total of each counter of a group */
    struct map waiting;  /* by tid: a list of waiting samples, the newest first */
    size_t waiting_bytes;
    uint64_t last_time, unreadable, without_user_chain;
    struct perf_record decoded;
};

struct error *perf_replay_create(struct import *import, const struct perf_header *header,
                                 struct perf_replay **result)
{
    TRY_ALLOC(*result = calloc(1, sizeof(**result)));
    (*result)->import = import;
    (*result)->header = header;
    return NULL;
}

static void free_waiting(struct waiting_sample *sample)
{
    while (sample) {
        struct waiting_sample *next = sample->next;
        free(sample);
        sample = next;
    }
}

void perf_replay_destroy(struct perf_replay *replay)
{
    if (!replay)
        return;
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&replay->waiting, &position));)
        free_waiting(map_value_pointer(slot->value));
    map_deinit(&replay->waiting);
    map_deinit(&replay->readings);
    vector_deinit(&replay->counts);
    perf_recording_deinit(&replay->recording);
    free(replay);
}

/* A file that was cut names no architecture, but each has its own set of registers. */
static unsigned machine_of(const struct perf_header *header)
{
    const uint64_t x86_64_registers = 0xff0fff;
    if (*header->architecture || header->big_endian)
        return perf_machine_named(header->architecture);
    for (size_t i = 0; i < header->attributes.count; i++) {
        uint64_t mask = header->attributes.items[i].layout.user_register_mask;
        if ((mask & UINT32_MAX) == x86_64_registers)
            return EM_X86_64;
        if ((mask & ((UINT64_C(1) << 34) - 1)) == perf_register_mask(EM_AARCH64))
            return EM_AARCH64;
    }
    return EM_NONE;
}

/* A stream describes itself before its first record from the kernel. */
static struct error *catch_up_with_header(struct perf_replay *replay)
{
    const struct perf_header *header = replay->header;
    if (!replay->recording.ingest) {
        struct perf_origin origin = {header->host, header->release, header->architecture};
        replay->machine = machine_of(header);
        TRY(perf_recording_init(replay->import, origin, replay->machine, &replay->recording));
    }
    while (replay->counts.count < header->attributes.count)
        TRY_ALLOC(vector_push(&replay->counts, (struct counts){.event = NO_EVENT}));
    return NULL;
}

static struct error *declare_event(struct perf_replay *replay, size_t position)
{
    const struct perf_attribute *attribute = &replay->header->attributes.items[position];
    uint64_t fields = attribute->layout.sample_type;
    bool is_clock =
        attribute->type == PERF_TYPE_SOFTWARE && attribute->config <= PERF_COUNT_SW_TASK_CLOCK;
    const char *unit = is_clock ? UNIT_NANOSECONDS : perf_unit_of(attribute->name);
    if (attribute->frequency && !(fields & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ)))
        unit = UNIT_SAMPLES;
    size_t index;
    TRY(perf_recording_add_event(&replay->recording, attribute->name, unit, &index));
    replay->counts.items[position].event = (ptrdiff_t)index;

    struct event *event = &replay->import->profile->events.items[index];
    event->flags = (fields & PERF_SAMPLE_TIME ? EVENT_TIMED : 0) |
                   (fields & PERF_SAMPLE_CPU ? EVENT_HAS_CPU : 0);
    event->frequency = (uint32_t)MIN(attribute->frequency, UINT32_MAX);
    if (!attribute->frequency)
        event->period = attribute->layout.period;
    else if (string_equal(unit, UNIT_NANOSECONDS))
        event->period = SECOND / attribute->frequency;
    if (event->period == 1 && !is_clock)
        event->flags |= EVENT_EXACT;
    return NULL;
}

/* As late as can be, since a stream may rename its events until their first sample. */
static struct error *declare_events(struct perf_replay *replay)
{
    for (; replay->declared < replay->counts.count; replay->declared++)
        if (!perf_event_is_dummy(replay->header->attributes.items[replay->declared].name))
            TRY(declare_event(replay, replay->declared));
    return NULL;
}

static size_t position_of(const struct perf_replay *replay, const struct perf_attribute *attribute)
{
    return (size_t)(attribute - replay->header->attributes.items);
}

static const struct perf_attribute *attribute_of(const struct perf_replay *replay,
                                                 const uint8_t *record, size_t size)
{
    const struct perf_header *header = replay->header;
    if (header->attributes.count <= 1)
        return header->attributes.items;
    return perf_header_find_attribute(
        header, perf_record_id(&header->attributes.items[0].layout, record, size));
}

uint64_t perf_replay_time(const struct perf_replay *replay, const uint8_t *record, size_t size)
{
    const struct perf_attribute *attribute = attribute_of(replay, record, size);
    /* Samples can't be moved past mappings that have no times. */
    if (!attribute || !attribute->layout.sample_id_all)
        return 0;
    uint64_t time = perf_record_time(&attribute->layout, record, size);
    return time == UINT64_MAX ? 0 : time;
}

static size_t waiting_size(const struct record *record)
{
    return sizeof(struct waiting_sample) + record->sample.kernel_depth * sizeof(uint64_t);
}

/* Ends the wait of a task's samples. CHAIN is their user chain's record, or NULL if none came. */
static struct error *release_waiting(struct perf_replay *replay, uint32_t tid,
                                     const struct perf_record *chain)
{
    struct waiting_sample *newest = map_get_pointer(&replay->waiting, tid), *oldest = NULL;
    map_remove(&replay->waiting, tid);
    while (newest) {
        struct waiting_sample *sample = newest;
        newest = sample->next;
        sample->next = oldest;
        oldest = sample;
    }
    struct error *error = NULL;
    for (struct waiting_sample *sample = oldest; sample && !error; sample = sample->next) {
        if (chain && chain->details.cookie == sample->cookie) {
            sample->record.sample.user_chain = chain->record.sample.user_chain;
            sample->record.sample.user_depth = chain->record.sample.user_depth;
        } else {
            replay->without_user_chain++;
        }
        replay->waiting_bytes -= waiting_size(&sample->record);
        error = perf_recording_handle(&replay->recording, sample->record, false);
    }
    free_waiting(oldest);
    return error;
}

static struct error *release_all_waiting(struct perf_replay *replay)
{
    cleanup_vector u32_vector tids = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&replay->waiting, &position));)
        TRY_ALLOC(vector_push(&tids, (uint32_t)slot->key));
    vector_for_each (tid, &tids)
        TRY(release_waiting(replay, *tid, NULL));
    return NULL;
}

static struct error *hold_sample(struct perf_replay *replay, const struct record *record,
                                 uint64_t cookie)
{
    if (replay->waiting_bytes > WAITING_BYTES_LIMIT)
        TRY(release_all_waiting(replay));
    struct waiting_sample *sample = malloc(waiting_size(record));
    TRY_ALLOC(sample);
    sample->next = map_get_pointer(&replay->waiting, record->tid);
    sample->cookie = cookie;
    sample->record = *record;
    sample->record.sample = (struct sample_record){
        .event = record->sample.event,
        .weight = record->sample.weight,
        .kernel_chain = sample->kernel_chain,
        .kernel_depth = record->sample.kernel_depth,
    };
    memcpy(sample->kernel_chain, record->sample.kernel_chain,
           record->sample.kernel_depth * sizeof(uint64_t));
    if (!map_set_pointer(&replay->waiting, record->tid, sample)) {
        free(sample);
        return error_no_memory();
    }
    replay->waiting_bytes += waiting_size(record);
    return NULL;
}

static struct error *add_sample(struct perf_replay *replay, const struct perf_attribute *attribute,
                                uint64_t weight)
{
    const struct perf_details *details = &replay->decoded.details;
    size_t position = position_of(replay, attribute);
    if (replay->counts.items[position].event == NO_EVENT)
        TRY(declare_event(replay, position));
    struct record record = replay->decoded.record;
    record.sample.event = (uint32_t)replay->counts.items[position].event;
    record.sample.weight = weight;
    if (record.time >= MADE_UP_TIMES)
        record.time = replay->last_time;
    replay->last_time = record.time;
    if (details->deferred && !record.sample.registers)
        return hold_sample(replay, &record, details->cookie);
    return perf_recording_handle(&replay->recording, record, details->guest);
}

/* With `:S`, one sample reads every counter of its group; each weighs what it has gained. */
static struct error *add_group_samples(struct perf_replay *replay,
                                       const struct perf_attribute *leader)
{
    struct cursor counters = replay->decoded.details.counters;
    for (uint64_t id, total; perf_record_next_counter(&leader->layout, &counters, &id, &total);) {
        const struct perf_attribute *member = perf_header_find_attribute(replay->header, id);
        if (!member) {
            replay->unreadable++;
            continue;
        }
        /* An inherited counter has one id, but a total in each task. */
        uint64_t task = leader->inherit ? replay->decoded.record.tid : 0;
        uint64_t *last = map_insert(&replay->readings, id ^ task << 32);
        TRY_ALLOC(last);
        uint64_t gain = total >= *last ? total - *last : total;
        *last = total;
        if (gain)
            TRY(add_sample(replay, member, gain));
    }
    return NULL;
}

static void add_build_id(const struct perf_replay *replay, struct record *record)
{
    struct map_record *map = &record->map;
    /* The image's mapping is named for a symbol too: "[kernel.kallsyms]_text". */
    const char *path =
        starts_with(map->path, "[kernel.kallsyms]") ? "[kernel.kallsyms]" : map->path;
    const struct perf_build_id *id = perf_header_find_build_id(replay->header, path);
    if (id && !map->build_id_size) {
        map->build_id = id->bytes;
        map->build_id_size = id->size;
    }
}

static struct error *replay_for_ingest(struct perf_replay *replay,
                                       const struct perf_attribute *attribute)
{
    struct record *record = &replay->decoded.record;
    const struct perf_layout *layout = &attribute->layout;
    if (record->type == RECORD_SAMPLE) {
        TRY(declare_events(replay));
        if (layout->sample_type & PERF_SAMPLE_READ && layout->read_format & PERF_FORMAT_ID)
            return add_group_samples(replay, attribute);
        return add_sample(replay, attribute, record->sample.weight);
    }
    if (record->type == RECORD_MAP)
        add_build_id(replay, record);
    /* Neither an exit nor an exec returns to the code that called it. */
    if (record->type == RECORD_EXIT || (record->type == RECORD_NAME && record->name.exec))
        TRY(release_waiting(replay, record->tid, NULL));
    return perf_recording_handle(&replay->recording, *record, false);
}

struct error *perf_replay_record(struct perf_replay *replay, const uint8_t *record, size_t size)
{
    struct perf_record *decoded = &replay->decoded;
    const struct perf_attribute *attribute = attribute_of(replay, record, size);
    if (!attribute) {
        replay->unreadable++;
        return NULL;
    }
    TRY(catch_up_with_header(replay));
    struct perf_layout layout = attribute->layout;
    layout.machine = replay->machine;
    if (!perf_record_decode(&layout, record, size, decoded)) {
        replay->unreadable++;
        return NULL;
    }
    struct counts *counts = &replay->counts.items[position_of(replay, attribute)];
    switch (decoded->kind) {
    case PERF_KIND_RECORD:
        return replay_for_ingest(replay, attribute);
    case PERF_KIND_DEFERRED_CHAIN:
        return release_waiting(replay, decoded->record.tid, decoded);
    case PERF_KIND_LOST:
        *(decoded->details.lost_in_ring ? &counts->lost_records : &counts->lost_samples) +=
            decoded->details.lost;
        return NULL;
    case PERF_KIND_THROTTLE:
        counts->throttled++;
        return NULL;
    default:
        return NULL;
    }
}

/*
 * A ring tells of its losses through whichever event writes next. Since Linux 6.0 perf also reads
 * each event's own losses as it ends: the same ones again, but under the right event.
 */
static void count_losses(struct perf_replay *replay)
{
    struct profile *profile = replay->import->profile;
    bool read_at_end = false;
    for (size_t i = 0; i < replay->counts.count; i++)
        read_at_end |= replay->counts.items[i].lost_samples &&
                       replay->header->attributes.items[i].layout.read_format & PERF_READ_LOST;
    vector_for_each (event, &profile->events)
        event->lost = event->throttled = 0;
    for (size_t i = 0; profile->events.count && i < replay->counts.count; i++) {
        const struct counts *counts = &replay->counts.items[i];
        struct event *event = &profile->events.items[MAX(counts->event, 0)];
        event->lost += counts->lost_samples + (read_at_end ? 0 : counts->lost_records);
        event->throttled += counts->throttled;
    }
}

struct error *perf_replay_update(struct perf_replay *replay)
{
    count_losses(replay);
    return replay->recording.ingest ? ingest_update(replay->recording.ingest) : NULL;
}

static void report_count(struct profile *profile, const char *key, uint64_t count, const char *what,
                         const char *fix)
{
    char text[256];
    snprintf(text, sizeof(text), "%s: %s", what, format_count(count).text);
    if (count)
        profile_set_problem(profile, key, text, fix);
}

struct error *perf_replay_finish(struct perf_replay *replay)
{
    struct profile *profile = replay->import->profile;
    TRY(catch_up_with_header(replay));
    TRY(declare_events(replay));
    TRY(release_all_waiting(replay));
    count_losses(replay);
    TRY(perf_recording_finish(&replay->recording));
    report_count(profile, "unreadable", replay->unreadable,
                 "records that are damaged or of no declared event were skipped",
                 "copy the file again, or record again");
    report_count(profile, "deferred", replay->without_user_chain,
                 "samples whose deferred user call chain never came have kernel frames only",
                 "if there are many, record with `--call-graph fp`, without `defer`");
    return NULL;
}
