#include "format/export.h"
#include "format/wick/wick_file.h"
#include "model/curve.h"
#include "model/provisional.h"

#include <zstd.h>

/* A block ends at these sizes, so that a damaged one costs little. */
enum { BLOCK_BYTES = 1 << 20, BLOCK_ROWS = 1 << 16, COMPRESSION_LEVEL = 3 };

struct event_progress {
    uint64_t samples; /* counted from the first that the event ever had */
    uint64_t revision;
    bool has_provisional;
};

struct wick_writer {
    struct output *output;
    ZSTD_CCtx *compressor;
    struct buffer payload;
    uint64_t sequence, epoch;
    size_t written[TABLE_COUNT], renamed;
    VECTOR(struct event_progress) events;
    /* Code outlasts a Reset, so each function and source is written once in a stream. */
    struct map code_written;
    size_t code_bytes, functions_seen, sources_seen;
};

static void put(struct wick_writer *writer, uint64_t value)
{
    buffer_append_varint(&writer->payload, value);
}

/* Zigzag, so that a small step either way takes few bytes. */
static void put_step(struct wick_writer *writer, uint64_t from, uint64_t to)
{
    uint64_t step = to - from;
    put(writer, step << 1 ^ -(step >> 63));
}

static void put_bytes(struct wick_writer *writer, const void *bytes, size_t size)
{
    put(writer, size);
    buffer_append(&writer->payload, bytes, size);
}

static void put_text(struct wick_writer *writer, const char *text)
{
    put_bytes(writer, text, strlen(text));
}

static struct error *end_block(struct wick_writer *writer, enum wick_block_type type)
{
    struct buffer *payload = &writer->payload, *out = &writer->output->buffer;
    TRY(buffer_check(payload));
    if (payload->length > WICK_LARGEST_BLOCK)
        return error_create(ERROR_INPUT, "a name is too long for a .wick file");
    size_t room = ZSTD_compressBound(payload->length);
    TRY_ALLOC(buffer_reserve(out, WICK_BLOCK_HEADER_SIZE + room));
    char *header = out->data + out->length, *stored = header + WICK_BLOCK_HEADER_SIZE;
    size_t size = ZSTD_compressCCtx(writer->compressor, stored, room, buffer_string(payload),
                                    payload->length, COMPRESSION_LEVEL);
    TRY_ALLOC(!ZSTD_isError(size));
    buffer_append_little_endian(out, type, 4);
    buffer_append_little_endian(out, size, 4);
    buffer_append_little_endian(out, payload->length, 4);
    buffer_append_little_endian(out, wick_block_checksum(writer->sequence++, header, stored, size),
                                8);
    out->length += size;
    buffer_clear(payload);
    output_spill(writer->output);
    return NULL;
}

typedef void row_writer(struct wick_writer *writer, const struct profile *profile, size_t id);

/* Writes rows from *NEXT up to COUNT, in as many blocks as they need. */
static struct error *write_rows(struct wick_writer *writer, const struct profile *profile,
                                enum wick_block_type type, row_writer *put_row, size_t *next,
                                size_t count)
{
    for (; *next < count; ++*next) {
        put_row(writer, profile, *next);
        if (writer->payload.length >= BLOCK_BYTES)
            TRY(end_block(writer, type));
    }
    return writer->payload.length ? end_block(writer, type) : buffer_check(&writer->payload);
}

static void put_string(struct wick_writer *writer, const struct profile *profile, size_t id)
{
    put_text(writer, profile_string(profile, (uint32_t)id));
}

static void put_module(struct wick_writer *writer, const struct profile *profile, size_t id)
{
    const struct module *module = &profile->modules.items[id];
    put(writer, module->path);
    put(writer, module->kind);
    put(writer, module->virtual_addresses);
    put(writer, module->identity);
    put(writer, module->pid);
    put_bytes(writer, module->build_id, module->build_id_size);
}

static void put_frames(struct wick_writer *writer, const struct profile *profile,
                       const struct location *location)
{
    put(writer, location->frame_count);
    for (size_t i = 0; i < location->frame_count; i++) {
        const struct frame *frame = &profile->frames.items[location->first_frame + i];
        put(writer, frame->name);
        put(writer, frame->file);
        put(writer, frame->line);
        unsigned flags = frame->flags | (!i && location->is_derived ? STORED_FRAME_DERIVED : 0U);
        put(writer, (uint64_t)flags << 3 | frame->kind);
    }
}

static void put_location(struct wick_writer *writer, const struct profile *profile, size_t id)
{
    const struct location *location = &profile->locations.items[id];
    put(writer, location->module);
    put(writer, location->has_address ? (uint64_t)location->generation + 1 : 0);
    if (location->has_address)
        put(writer, location->address);
    put_frames(writer, profile, location);
}

static void put_renaming(struct wick_writer *writer, const struct profile *profile, size_t index)
{
    uint32_t id = profile->renamed.items[index];
    if (id >= writer->written[TABLE_LOCATIONS])
        return;
    put(writer, id);
    put_frames(writer, profile, &profile->locations.items[id]);
}

static void put_stack(struct wick_writer *writer, const struct profile *profile, size_t id)
{
    put(writer, id - profile->stacks.items[id].parent);
    put(writer, profile->stacks.items[id].location);
}

static void put_label(struct wick_writer *writer, const struct profile *profile, size_t id)
{
    const struct label *label = &profile->labels.items[id];
    put(writer, label->parent);
    put(writer, label->key);
    put(writer, label->text);
    put(writer, label->unit);
    put_step(writer, 0, (uint64_t)label->number);
}

static void put_thread_labels(struct wick_writer *writer, const struct profile *profile, size_t id)
{
    if (!profile->threads.items[id].labels)
        return;
    put(writer, id);
    put(writer, profile->threads.items[id].labels);
}

static void put_thread(struct wick_writer *writer, const struct profile *profile, size_t id)
{
    const struct thread *thread = &profile->threads.items[id];
    const uint64_t fields[] = {thread->pid,          thread->tid,        thread->name,
                               thread->process_name, thread->title,      thread->command_line,
                               thread->parent,       thread->generation, thread->start_time};
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        put(writer, fields[i]);
}

static bool is_first_mention(struct wick_writer *writer, uint64_t key)
{
    if (map_find(&writer->code_written, key))
        return false;
    writer->payload.failed |= !map_set(&writer->code_written, key, 1);
    return true;
}

static void put_code(struct wick_writer *writer, const struct profile *profile, size_t index)
{
    const struct function_code *code = profile->code.functions.items[index];
    if (writer->code_bytes + function_code_bytes(code) > KEPT_CODE_BYTES ||
        !is_first_mention(writer, hash_pair(code->build, code->start)))
        return;
    writer->code_bytes += function_code_bytes(code);
    put(writer, code->build);
    put(writer, code->machine);
    put(writer, code->start);
    put_step(writer, code->start, code->address);
    put_bytes(writer, code->bytes, code->size);
    put(writer, code->targets.count);
    uint64_t address = 0;
    vector_for_each (target, &code->targets) {
        put(writer, target->address - address);
        put_text(writer, target->name);
        address = target->address;
    }
}

static void put_source(struct wick_writer *writer, const struct profile *profile, size_t index)
{
    const struct source_hash *source = &profile->code.sources.items[index];
    if (!is_first_mention(writer, hash_pair(source->build, source->path)))
        return;
    put(writer, source->build);
    put(writer, source->path);
    put(writer, source->contents);
}

static struct error *write_code(struct wick_writer *writer, const struct profile *profile)
{
    const struct code_store *store = &profile->code;
    /* Functions are in order of address, so a new one may lie anywhere. */
    if (writer->functions_seen != store->functions.count)
        writer->functions_seen = 0;
    TRY(write_rows(writer, profile, BLOCK_CODE, put_code, &writer->functions_seen,
                   store->functions.count));
    return write_rows(writer, profile, BLOCK_SOURCES, put_source, &writer->sources_seen,
                      store->sources.count);
}

static void put_event(struct wick_writer *writer, const struct event *event, bool with_times)
{
    const uint64_t fields[] = {event->flags,     event->scale, event->period,
                               event->frequency, event->lost,  event->throttled};
    put_text(writer, event->name);
    put_text(writer, event->unit);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        put(writer, fields[i]);
    put(writer, with_times ? event->cpu_time : 0);
    put(writer, with_times ? event->sampled_time : 0);
}

static struct error *write_state(struct wick_writer *writer, const struct profile *profile,
                                 bool with_times)
{
    put(writer, (profile->truncated ? STATE_TRUNCATED : 0U) |
                    (profile->merged ? STATE_MERGED : 0U) |
                    (profile->differential ? STATE_DIFFERENTIAL : 0U));
    put(writer, profile->start_time);
    put(writer, with_times ? profile->end_time : profile->start_time);
    put(writer, profile->events.count);
    vector_for_each (event, &profile->events)
        put_event(writer, event, with_times);
    put(writer, profile->attributes.count);
    vector_for_each (attribute, &profile->attributes) {
        put_text(writer, profile_string(profile, attribute->key));
        put_text(writer, profile_string(profile, attribute->value));
    }
    put(writer, profile->problems.count);
    vector_for_each (problem, &profile->problems) {
        put_text(writer, profile_string(profile, problem->key));
        put_text(writer, profile_string(profile, problem->what));
        put_text(writer, profile_string(profile, problem->fix));
    }
    return end_block(writer, BLOCK_STATE);
}

static struct error *write_definitions(struct wick_writer *writer, const struct profile *profile)
{
    size_t *written = writer->written;
    TRY(write_rows(writer, profile, BLOCK_STRINGS, put_string, &written[TABLE_STRINGS],
                   string_table_count(&profile->strings)));
    TRY(write_rows(writer, profile, BLOCK_MODULES, put_module, &written[TABLE_MODULES],
                   profile->modules.count));
    TRY(write_rows(writer, profile, BLOCK_FRAMES, put_renaming, &writer->renamed,
                   profile->renamed.count));
    TRY(write_rows(writer, profile, BLOCK_LOCATIONS, put_location, &written[TABLE_LOCATIONS],
                   profile->locations.count));
    TRY(write_rows(writer, profile, BLOCK_STACKS, put_stack, &written[TABLE_STACKS],
                   profile->stacks.count));
    TRY(write_rows(writer, profile, BLOCK_LABELS, put_label, &written[TABLE_LABELS],
                   profile->labels.count));
    size_t next_thread = written[TABLE_THREADS];
    TRY(write_rows(writer, profile, BLOCK_THREAD_LABELS, put_thread_labels, &next_thread,
                   profile->threads.count));
    return write_rows(writer, profile, BLOCK_THREADS, put_thread, &written[TABLE_THREADS],
                      profile->threads.count);
}

static void put_samples(struct wick_writer *writer, const struct event *event, size_t begin,
                        size_t end)
{
    put(writer, end - begin);
    for (size_t i = begin; i < end; i++)
        put_step(writer, i > begin ? event->times[i - 1] : 0, event->times[i]);
    for (size_t i = begin; i < end; i++)
        if (event->flags & EVENT_CURVE)
            put_step(writer, 0, event->weights[i]);
        else
            put(writer, event->weights[i]);
    for (size_t i = begin; i < end; i++)
        put_step(writer, i > begin ? event->stacks[i - 1] : 0, event->stacks[i]);
    for (size_t i = begin; i < end; i++)
        put(writer, event->threads[i]);
    for (size_t i = begin; i < end; i++)
        put(writer, (uint16_t)(event->cpus[i] + 1));
}

static void put_provisional(struct wick_writer *writer, const sample_vector *samples)
{
    uint64_t time = 0;
    put(writer, samples->count);
    vector_for_each (sample, samples) {
        put_step(writer, time, sample->time);
        time = sample->time;
        put(writer, sample->weight);
        put(writer, sample->stack);
        put(writer, sample->thread);
        put(writer, (uint16_t)(sample->cpu + 1));
    }
}

/* The end of a Samples block, which is left out where it would say nothing. */
static void put_optional_fields(struct wick_writer *writer, const struct event *event, size_t begin,
                                size_t end, const sample_vector *provisional)
{
    bool labelled = event->labels || event->wakers;
    vector_for_each (sample, provisional)
        labelled |= sample->labels != 0;
    if (labelled || provisional->count)
        put_provisional(writer, provisional);
    if (!labelled)
        return;
    for (size_t i = begin; i < end; i++)
        put(writer, event_labels(event, i));
    vector_for_each (sample, provisional)
        put(writer, sample->labels);
    for (size_t i = begin; event->wakers && i < end; i++)
        put(writer, event->wakers[i]);
}

static struct error *write_samples(struct wick_writer *writer, const struct profile *profile,
                                   size_t index)
{
    const struct event *event = &profile->events.items[index];
    struct event_progress *progress = &writer->events.items[index];
    if (progress->revision != event->revision) {
        *progress = (struct event_progress){0, event->revision};
        put(writer, index);
        TRY(end_block(writer, BLOCK_CLEAR));
    }
    size_t begin = progress->samples > event->expired ? progress->samples - event->expired : 0;
    /* They share a block with the samples that replace the last ones, so no cut parts the two. */
    sample_vector provisional = provisional_of(profile, index);
    for (bool more = begin < event->count || provisional.count || progress->has_provisional;
         more;) {
        size_t end = MIN(begin + BLOCK_ROWS, event->count);
        put(writer, index);
        put_samples(writer, event, begin, end);
        more = end < event->count;
        put_optional_fields(writer, event, begin, end, more ? &(sample_vector){0} : &provisional);
        begin = end;
        TRY(end_block(writer, BLOCK_SAMPLES));
    }
    progress->has_provisional = provisional.count;
    progress->samples = event->expired + event->count;
    return NULL;
}

static void forget_definitions(struct wick_writer *writer)
{
    for (size_t table = 0; table < TABLE_COUNT; table++)
        writer->written[table] = 1;
    writer->renamed = writer->functions_seen = writer->sources_seen = 0;
}

/* A reader of version 1 would add a curve's changes up as if they were samples. */
static void write_header(struct buffer *out, const struct profile *profile)
{
    uint32_t version = profile_has_curve(profile) ? 2 : 1;
    buffer_append(out, WICK_FILE_MAGIC, WICK_MAGIC_SIZE);
    buffer_append_little_endian(out, version, 4);
    buffer_append_little_endian(out, ~version, 4);
}

struct error *wick_writer_update(struct wick_writer *writer, const struct profile *profile)
{
    if (!writer->sequence)
        write_header(&writer->output->buffer, profile);
    if (writer->sequence && writer->epoch != profile->epoch) {
        forget_definitions(writer);
        TRY(end_block(writer, BLOCK_RESET));
    }
    writer->epoch = profile->epoch;
    /* Events go ahead of their samples, and times behind them, so a cut file claims no more. */
    if (writer->events.count < profile->events.count)
        TRY(write_state(writer, profile, false));
    TRY_ALLOC(vector_resize(&writer->events, profile->events.count));
    TRY(write_definitions(writer, profile));
    for (size_t i = 0; i < profile->events.count; i++)
        TRY(write_samples(writer, profile, i));
    /* On a disk that is filling up, the samples matter more. */
    TRY(write_code(writer, profile));
    return write_state(writer, profile, true);
}

struct error *wick_writer_end(struct wick_writer *writer)
{
    return end_block(writer, BLOCK_END);
}

struct error *wick_writer_create(struct output *output, struct wick_writer **result)
{
    cleanup(wick_writer_destroy_pointer) struct wick_writer *writer = calloc(1, sizeof(*writer));
    TRY_ALLOC(writer && (writer->compressor = ZSTD_createCCtx()));
    writer->output = output;
    forget_definitions(writer);
    *result = TAKE(writer);
    return NULL;
}

void wick_writer_destroy(struct wick_writer *writer)
{
    if (!writer)
        return;
    ZSTD_freeCCtx(writer->compressor);
    buffer_deinit(&writer->payload);
    vector_deinit(&writer->events);
    map_deinit(&writer->code_written);
    free(writer);
}

struct error *write_wick_file(const struct profile *profile, struct output *output)
{
    cleanup(wick_writer_destroy_pointer) struct wick_writer *writer = NULL;
    TRY(wick_writer_create(output, &writer));
    TRY(wick_writer_update(writer, profile));
    return wick_writer_end(writer);
}
