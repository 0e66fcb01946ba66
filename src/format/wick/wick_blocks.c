#include "format/wick/wick_blocks.h"

#include "base/input_limits.h"
#include "model/eviction.h"
#include "model/labels.h"
#include "model/provisional.h"

static uint64_t take_up_to(struct wick_decoder *decoder, uint64_t highest)
{
    uint64_t value = cursor_uleb(&decoder->cursor);
    decoder->cursor.failed |= value > highest;
    return value > highest ? 0 : value;
}

static uint64_t take(struct wick_decoder *decoder)
{
    return take_up_to(decoder, UINT64_MAX);
}

static uint32_t take_u32(struct wick_decoder *decoder)
{
    return (uint32_t)take_up_to(decoder, UINT32_MAX);
}

static uint64_t take_step(struct wick_decoder *decoder, uint64_t from)
{
    uint64_t step = take(decoder);
    return from + (step >> 1 ^ -(step & 1));
}

/* The profile's id for one of the stream's, which must be defined already. */
static uint32_t translate(struct wick_decoder *decoder, enum profile_table table, uint64_t id)
{
    bool defined = id < decoder->ids[table].count;
    decoder->cursor.failed |= !defined;
    return defined ? decoder->ids[table].items[id] : 0;
}

static uint32_t take_id(struct wick_decoder *decoder, enum profile_table table)
{
    return translate(decoder, table, take(decoder));
}

static uint32_t take_text(struct wick_decoder *decoder)
{
    uint64_t length = take(decoder);
    const uint8_t *text = cursor_bytes(&decoder->cursor, length);
    return text ? profile_intern_text(decoder->profile, (const char *)text, length) : 0;
}

static const char *take_c_string(struct wick_decoder *decoder)
{
    return profile_string(decoder->profile, take_text(decoder));
}

static uint32_t take_module(struct wick_decoder *decoder)
{
    struct module module = {0};
    module.path = take_id(decoder, TABLE_STRINGS);
    module.kind = (uint8_t)take_up_to(decoder, FRAME_KIND_COUNT - 1);
    module.virtual_addresses = take_up_to(decoder, 1);
    module.identity = take(decoder);
    module.pid = take_u32(decoder);
    module.build_id_size = (uint8_t)take_up_to(decoder, BUILD_ID_MAX);
    const uint8_t *build_id = cursor_bytes(&decoder->cursor, module.build_id_size);
    if (!build_id)
        return 0;
    memcpy(module.build_id, build_id, module.build_id_size);
    return profile_intern_module(decoder->profile, &module);
}

static bool take_frames(struct wick_decoder *decoder)
{
    size_t count = take_up_to(decoder, MIN(UINT16_MAX, cursor_left(&decoder->cursor)));
    if (!vector_resize(&decoder->frames, count)) {
        decoder->profile->out_of_memory = true;
        return false;
    }
    decoder->frames_are_derived = false;
    vector_for_each (frame, &decoder->frames) {
        frame->name = take_id(decoder, TABLE_STRINGS);
        frame->file = take_id(decoder, TABLE_STRINGS);
        frame->line = take_u32(decoder);
        uint64_t both = take_up_to(decoder, (uint64_t)UINT8_MAX << 3 | 7);
        frame->kind = both & 7;
        frame->flags = (uint8_t)(both >> 3 & ~(unsigned)STORED_FRAME_DERIVED);
        decoder->frames_are_derived |= both >> 3 & STORED_FRAME_DERIVED;
        decoder->cursor.failed |= frame->kind >= FRAME_KIND_COUNT;
    }
    return !decoder->cursor.failed;
}

static void name_location(struct wick_decoder *decoder, uint32_t location)
{
    if (location && decoder->frames_are_derived)
        decoder->profile->locations.items[location].is_derived = true;
    if (decoder->frames.count)
        profile_set_frames(decoder->profile, location, decoder->frames.items, decoder->frames.count,
                           NAMING_SETTLED);
}

static uint32_t take_location(struct wick_decoder *decoder)
{
    uint32_t module = take_id(decoder, TABLE_MODULES);
    uint64_t generation = take_up_to(decoder, (uint64_t)UINT32_MAX + 1);
    uint64_t address = generation ? take(decoder) : 0;
    if (!take_frames(decoder))
        return 0;
    if (!generation) {
        decoder->cursor.failed |= !decoder->frames.count;
        return decoder->cursor.failed
                   ? 0
                   : profile_intern_named(decoder->profile, module, decoder->frames.items,
                                          decoder->frames.count);
    }
    uint32_t location =
        profile_intern_location(decoder->profile, module, address, (uint32_t)(generation - 1));
    name_location(decoder, location);
    return location;
}

static uint32_t take_stack(struct wick_decoder *decoder)
{
    size_t id = decoder->ids[TABLE_STACKS].count;
    size_t parent = id - take_up_to(decoder, id);
    uint32_t parent_stack = translate(decoder, TABLE_STACKS, parent);
    uint32_t location = take_id(decoder, TABLE_LOCATIONS);
    if (decoder->cursor.failed)
        return 0;
    /* Markers and root frames come on top of what an importer lets through. */
    uint32_t depth = decoder->depths.items[parent] + 1;
    if (depth > 2 * LIMIT_STACK_DEPTH)
        decoder->profile->failure = "a stack is deeper than the limit of 200,000 frames";
    decoder->profile->out_of_memory |= !vector_push(&decoder->depths, depth);
    return profile_intern_stack(decoder->profile, parent_stack, location);
}

static uint32_t take_label(struct wick_decoder *decoder)
{
    struct label label;
    label.parent = take_id(decoder, TABLE_LABELS);
    label.key = take_id(decoder, TABLE_STRINGS);
    label.text = take_id(decoder, TABLE_STRINGS);
    label.unit = take_id(decoder, TABLE_STRINGS);
    label.number = (int64_t)take_step(decoder, 0);
    return decoder->cursor.failed ? 0 : labels_intern_row(decoder->profile, label);
}

static struct error *read_thread_labels(struct wick_decoder *decoder)
{
    while (cursor_left(&decoder->cursor)) {
        uint64_t thread = take(decoder);
        uint64_t labels = take_up_to(decoder, decoder->ids[TABLE_LABELS].count - 1);
        TRY_ALLOC(map_set(&decoder->thread_labels, thread, labels));
    }
    return NULL;
}

static uint32_t take_thread(struct wick_decoder *decoder)
{
    size_t id = decoder->ids[TABLE_THREADS].count;
    const uint64_t *labels = map_find(&decoder->thread_labels, id);
    struct thread thread = {.labels = labels ? translate(decoder, TABLE_LABELS, *labels) : 0};
    map_remove(&decoder->thread_labels, id);
    thread.pid = take_u32(decoder);
    thread.tid = take_u32(decoder);
    thread.name = take_id(decoder, TABLE_STRINGS);
    thread.process_name = take_id(decoder, TABLE_STRINGS);
    thread.title = take_id(decoder, TABLE_STRINGS);
    thread.command_line = take_id(decoder, TABLE_STRINGS);
    thread.parent = take_id(decoder, TABLE_THREADS);
    thread.generation = take_u32(decoder);
    thread.start_time = take(decoder);
    return decoder->cursor.failed ? 0 : profile_intern_thread(decoder->profile, &thread);
}

static struct error *read_rows(struct wick_decoder *decoder, enum profile_table table,
                               uint32_t (*take_row)(struct wick_decoder *))
{
    while (cursor_left(&decoder->cursor)) {
        uint32_t id = take_row(decoder);
        TRY(profile_check(decoder->profile));
        TRY_ALLOC(vector_push(&decoder->ids[table], id));
    }
    return NULL;
}

static void read_renamings(struct wick_decoder *decoder)
{
    while (cursor_left(&decoder->cursor)) {
        uint32_t location = take_id(decoder, TABLE_LOCATIONS);
        if (take_frames(decoder))
            name_location(decoder, location);
    }
}

static struct error *read_targets(struct wick_decoder *decoder, struct function_code *code)
{
    uint64_t address = 0;
    /* No instruction has more than one target. */
    for (uint64_t count = take_up_to(decoder, code->size); count--;) {
        address += take_up_to(decoder, UINT64_MAX - address);
        uint64_t length = take(decoder);
        const uint8_t *name = cursor_bytes(&decoder->cursor, length);
        if (!name)
            break;
        TRY_ALLOC(function_code_add_target(code, address, (const char *)name, length));
    }
    return NULL;
}

static struct error *read_code(struct wick_decoder *decoder)
{
    while (cursor_left(&decoder->cursor)) {
        uint64_t build = take(decoder), machine = take_up_to(decoder, UINT16_MAX);
        uint64_t start = take(decoder), address = take_step(decoder, start);
        size_t size = take_up_to(decoder, MIN(KEPT_FUNCTION_BYTES, ~MAX(start, address)));
        const uint8_t *bytes = cursor_bytes(&decoder->cursor, size);
        if (!bytes)
            break;
        cleanup(function_code_destroy_pointer) struct function_code *code =
            function_code_create(size);
        TRY_ALLOC(code);
        code->build = build;
        code->machine = (unsigned)machine;
        code->start = start;
        code->address = address;
        memcpy(code->bytes, bytes, size);
        TRY(read_targets(decoder, code));
        TRY_ALLOC(decoder->cursor.failed || code_store_add(&decoder->profile->code, code));
    }
    return NULL;
}

static struct error *read_sources(struct wick_decoder *decoder)
{
    while (cursor_left(&decoder->cursor)) {
        struct source_hash source;
        source.build = take(decoder);
        source.path = take(decoder);
        source.contents = take(decoder);
        TRY_ALLOC(decoder->cursor.failed || code_store_add_source(&decoder->profile->code, source));
    }
    return NULL;
}

static struct error *read_event(struct wick_decoder *decoder, size_t index)
{
    struct profile *profile = decoder->profile;
    const char *name = take_c_string(decoder), *unit = take_c_string(decoder);
    unsigned flags = take_u32(decoder), scale = (unsigned)take_up_to(decoder, DECIMAL_MAX_SCALE);
    if (decoder->cursor.failed)
        return NULL;
    if (index == profile->events.count) {
        TRY(profile_add_event(profile, name, unit, &index));
        profile->events.items[index].scale = scale;
    }
    struct event *event = &profile->events.items[index];
    bool was_curve = event->flags & EVENT_CURVE, is_curve = flags & EVENT_CURVE;
    bool has_plain_times = (flags & (EVENT_TIMED | EVENT_GAUGE)) == EVENT_TIMED;
    decoder->cursor.failed |= event->scale != scale || (event->count && was_curve != is_curve) ||
                              (is_curve && (scale || !has_plain_times));
    if (decoder->cursor.failed)
        return NULL;
    event->flags = flags;
    event->period = take(decoder);
    event->frequency = take_u32(decoder);
    event->lost = take(decoder);
    event->throttled = take(decoder);
    event->cpu_time = take(decoder);
    event->sampled_time = take(decoder);
    return NULL;
}

static struct error *read_problems(struct wick_decoder *decoder)
{
    struct profile *profile = decoder->profile;
    vector_for_each (key, &decoder->problem_keys)
        profile_set_problem(profile, profile_string(profile, *key), NULL, NULL);
    decoder->problem_keys.count = 0;
    for (uint64_t count = take_up_to(decoder, LIMIT_NOTES); count--;) {
        uint32_t key = take_text(decoder);
        const char *what = take_c_string(decoder), *fix = take_c_string(decoder);
        if (decoder->cursor.failed)
            break;
        profile_set_problem(profile, profile_string(profile, key), what, fix);
        TRY_ALLOC(vector_push(&decoder->problem_keys, key));
    }
    return NULL;
}

static struct error *read_state(struct wick_decoder *decoder)
{
    struct profile *profile = decoder->profile;
    uint64_t flags = take(decoder);
    profile->start_time = take(decoder);
    profile->end_time = take(decoder);
    size_t events = take_up_to(decoder, LIMIT_EVENTS);
    for (size_t i = 0; i < events && !decoder->cursor.failed; i++)
        TRY(read_event(decoder, i));
    profile->truncated = flags & STATE_TRUNCATED;
    profile->merged = flags & STATE_MERGED;
    profile->differential = (flags & STATE_DIFFERENTIAL) && profile->events.count >= 2;
    for (uint64_t count = take_up_to(decoder, LIMIT_NOTES); count--;) {
        const char *key = take_c_string(decoder), *value = take_c_string(decoder);
        if (!decoder->cursor.failed)
            profile_set_attribute(profile, key, value);
    }
    return read_problems(decoder);
}

/* False if the stream has not defined that event. */
static bool take_event_index(struct wick_decoder *decoder, size_t *index)
{
    *index = take(decoder);
    decoder->cursor.failed |= *index >= decoder->profile->events.count;
    return !decoder->cursor.failed;
}

enum { COLUMNS = 5 };

/* Appends them to `samples`. */
static struct error *take_provisional(struct wick_decoder *decoder)
{
    struct cursor *cursor = &decoder->cursor;
    size_t count = cursor_left(cursor) ? take_up_to(decoder, cursor_left(cursor) / COLUMNS) : 0;
    for (struct sample sample = {0}; count--;) {
        sample.time = take_step(decoder, sample.time);
        sample.weight = take(decoder);
        sample.stack = take_id(decoder, TABLE_STACKS);
        sample.thread = take_id(decoder, TABLE_THREADS);
        sample.cpu = (uint16_t)(take_up_to(decoder, UINT16_MAX) - 1);
        TRY_ALLOC(vector_push(&decoder->samples, sample));
    }
    return NULL;
}

static struct error *read_samples(struct wick_decoder *decoder)
{
    size_t event;
    if (!take_event_index(decoder, &event))
        return NULL;
    size_t count = take_up_to(decoder, cursor_left(&decoder->cursor) / COLUMNS);
    TRY_ALLOC(vector_resize(&decoder->samples, count));
    uint64_t time = 0, stack = 0;
    vector_for_each (sample, &decoder->samples)
        sample->time = time = take_step(decoder, time);
    bool is_curve = decoder->profile->events.items[event].flags & EVENT_CURVE;
    vector_for_each (sample, &decoder->samples)
        sample->weight = is_curve ? take_step(decoder, 0) : take(decoder);
    vector_for_each (sample, &decoder->samples) {
        stack = take_step(decoder, stack);
        sample->stack = translate(decoder, TABLE_STACKS, stack);
    }
    vector_for_each (sample, &decoder->samples)
        sample->thread = take_id(decoder, TABLE_THREADS);
    vector_for_each (sample, &decoder->samples)
        sample->cpu = (uint16_t)(take_up_to(decoder, UINT16_MAX) - 1);
    TRY(take_provisional(decoder));
    bool labelled = cursor_left(&decoder->cursor);
    vector_for_each (sample, &decoder->samples)
        sample->labels = labelled ? take_id(decoder, TABLE_LABELS) : 0;
    bool has_wakers = cursor_left(&decoder->cursor);
    for (size_t i = 0; i < count; i++)
        decoder->samples.items[i].waker = has_wakers ? take_id(decoder, TABLE_STACKS) : 0;
    if (decoder->cursor.failed)
        return NULL;
    provisional_clear(decoder->profile, event);
    for (size_t i = 0; i < decoder->samples.count; i++)
        (i < count ? profile_add_sample : provisional_add)(decoder->profile, event,
                                                           &decoder->samples.items[i]);
    return NULL;
}

static void forget_definitions(struct wick_decoder *decoder)
{
    for (size_t table = 0; table < TABLE_COUNT; table++)
        decoder->ids[table].count = 1;
    decoder->depths.count = 1;
    map_deinit(&decoder->thread_labels);
}

struct error *wick_decoder_apply(struct wick_decoder *decoder, uint32_t type, const void *payload,
                                 size_t size)
{
    decoder->cursor = cursor_over(payload, size);
    if (decoder->clearing)
        event_clear(&decoder->profile->events.items[decoder->event_to_clear]);
    decoder->clearing = false;
    switch (type) {
    case BLOCK_STRINGS:
        return read_rows(decoder, TABLE_STRINGS, take_text);
    case BLOCK_MODULES:
        return read_rows(decoder, TABLE_MODULES, take_module);
    case BLOCK_LOCATIONS:
        return read_rows(decoder, TABLE_LOCATIONS, take_location);
    case BLOCK_STACKS:
        return read_rows(decoder, TABLE_STACKS, take_stack);
    case BLOCK_LABELS:
        return read_rows(decoder, TABLE_LABELS, take_label);
    case BLOCK_THREAD_LABELS:
        return read_thread_labels(decoder);
    case BLOCK_THREADS:
        return read_rows(decoder, TABLE_THREADS, take_thread);
    case BLOCK_CODE:
        return read_code(decoder);
    case BLOCK_SOURCES:
        return read_sources(decoder);
    case BLOCK_STATE:
        TRY(read_state(decoder));
        break;
    case BLOCK_SAMPLES:
        TRY(read_samples(decoder));
        break;
    case BLOCK_FRAMES:
        read_renamings(decoder);
        break;
    case BLOCK_CLEAR:
        decoder->clearing = take_event_index(decoder, &decoder->event_to_clear);
        break;
    case BLOCK_RESET:
        forget_definitions(decoder);
        break;
    default:
        break;
    }
    return profile_check(decoder->profile);
}

struct error *wick_decoder_init(struct wick_decoder *decoder, struct profile *profile)
{
    *decoder = (struct wick_decoder){profile};
    for (enum profile_table table = 0; table < TABLE_COUNT; table++) {
        TRY_ALLOC(vector_resize(&decoder->ids[table], 1));
        TRY(profile_hold(profile, table, &decoder->ids[table]));
    }
    TRY_ALLOC(vector_resize(&decoder->depths, 1));
    return profile_hold(profile, TABLE_STRINGS, &decoder->problem_keys);
}

void wick_decoder_deinit(struct wick_decoder *decoder)
{
    for (size_t table = 0; table < TABLE_COUNT; table++) {
        profile_release(decoder->profile, &decoder->ids[table]);
        vector_deinit(&decoder->ids[table]);
    }
    profile_release(decoder->profile, &decoder->problem_keys);
    vector_deinit(&decoder->problem_keys);
    vector_deinit(&decoder->depths);
    map_deinit(&decoder->thread_labels);
    vector_deinit(&decoder->frames);
    vector_deinit(&decoder->samples);
}
