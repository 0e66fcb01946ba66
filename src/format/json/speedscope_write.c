/* Writes speedscope's JSON: a sampled profile for each event and thread. */
#include "base/text.h"
#include "format/export.h"
#include "format/json/track_origin.h"

struct writer {
    const struct profile *profile;
    struct output *output;
    struct export_tables tables;
    u32_vector path;
    struct buffer title;
};

static void writer_deinit(struct writer *writer)
{
    export_tables_deinit(&writer->tables);
    vector_deinit(&writer->path);
    buffer_deinit(&writer->title);
}

static void write_frames(struct writer *writer)
{
    struct buffer *out = &writer->output->buffer;
    buffer_append_string(out, ",\n\"shared\":{\"frames\":[");
    vector_for_each (function, &writer->tables.functions) {
        buffer_printf(out, "%s\n{\"name\":", function == writer->tables.functions.items ? "" : ",");
        text_append_json(out, exported_function_name(writer->profile, function));
        const char *file = exported_function_file(writer->profile, function);
        if (*file)
            text_append_member(out, ",", "file", file);
        buffer_append_byte(out, '}');
        output_spill(writer->output);
    }
    buffer_append_string(out, "]}");
}

static struct error *write_stack(struct writer *writer, uint32_t stack)
{
    const struct stack *stacks = writer->profile->stacks.items;
    struct buffer *out = &writer->output->buffer;
    writer->path.count = 0;
    for (; stack; stack = stacks[stack].parent) {
        struct frame_range range = writer->tables.locations.items[stacks[stack].location];
        for (uint32_t i = range.count; i--;)
            TRY_ALLOC(
                vector_push(&writer->path, writer->tables.frames.items[range.first + i].function));
    }
    buffer_append_byte(out, '[');
    for (size_t i = writer->path.count; i--;) {
        buffer_append_decimal(out, writer->path.items[i]);
        if (i)
            buffer_append_byte(out, ',');
    }
    buffer_append_byte(out, ']');
    output_spill(writer->output);
    return NULL;
}

static struct error *write_track(struct writer *writer, const struct track *track)
{
    const struct event *event = &writer->profile->events.items[track->event];
    struct buffer *out = &writer->output->buffer;
    bool known_unit = nanoseconds_in(event->unit) || string_equal(event->unit, UNIT_BYTES);
    buffer_clear(&writer->title);
    track_append_title(&writer->title, writer->profile, track);
    buffer_append_string(out, "\n{\"type\":\"sampled\"");
    text_append_member(out, ",", "name", buffer_string(&writer->title));
    text_append_member(out, ",", "unit", known_unit ? event->unit : "none");
    append_track_origin(out, writer->profile, track);
    buffer_append_string(out, ",\"startValue\":0,\"endValue\":");
    decimal_append(out, track->weight, event->scale);
    buffer_append_string(out, ",\n\"samples\":[");
    for (size_t i = 0; i < track->samples.count; i++) {
        buffer_append_string(out, i ? "," : "");
        TRY(write_stack(writer, event->stacks[track->samples.items[i]]));
    }
    buffer_append_string(out, "],\n\"weights\":[");
    for (size_t i = 0; i < track->samples.count; i++) {
        buffer_append_string(out, i ? "," : "");
        decimal_append(out, event->weights[track->samples.items[i]], event->scale);
        output_spill(writer->output);
    }
    buffer_append_string(out, "]}");
    return buffer_check(&writer->title);
}

struct error *write_speedscope(const struct profile *profile, struct output *output)
{
    cleanup(writer_deinit) struct writer writer = {.profile = profile, .output = output};
    struct buffer *out = &output->buffer;
    const char *target = profile_attribute(profile, ATTRIBUTE_TARGET);
    TRY(export_tables_init(profile, &writer.tables));
    buffer_append_string(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\""
                              ",\"exporter\":\"wick\",\"activeProfileIndex\":0");
    if (target)
        text_append_member(out, ",", "name", target);
    write_frames(&writer);
    buffer_append_string(out, ",\n\"profiles\":[");
    for (size_t i = 0; i < writer.tables.tracks.count; i++) {
        buffer_append_string(out, i ? "," : "");
        TRY(write_track(&writer, &writer.tables.tracks.items[i]));
    }
    buffer_append_string(out, "]}\n");
    return buffer_check(out);
}
