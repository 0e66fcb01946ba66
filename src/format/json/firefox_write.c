/*
 * Writes the Firefox Profiler's processed format, whose tables are objects of columns. The app
 * upgrades every older version, so the one written here never has to change.
 */
#include "base/clock.h"
#include "base/text.h"
#include "format/export.h"
#include "format/json/track_origin.h"
#include "object/search.h"

enum { PROCESSED_VERSION = 70, GECKO_VERSION = 36, MILLISECOND_DIGITS = 6, RESOURCE_LIBRARY = 1 };

/* A frame's category is its kind. The app needs one grey category, as its default. */
static const struct {
    const char *name, *color;
} categories[FRAME_KIND_COUNT] = {
    [FRAME_USER] = {"User", "yellow"},     [FRAME_LIBRARY] = {"Library", "brown"},
    [FRAME_KERNEL] = {"Kernel", "orange"}, [FRAME_JIT] = {"JIT", "green"},
    [FRAME_MARKER] = {"Other", "grey"},    [FRAME_WAIT] = {"Waiting", "lightblue"},
    [FRAME_GROUP] = {"Task", "darkgrey"},
};

typedef VECTOR(int64_t) column;

struct writer {
    const struct profile *profile;
    struct output *output;
    struct buffer *out;
    struct export_tables tables;
    struct string_table strings;
    /* By the profile's ids: one more than the row in the file, or 0. */
    u32_vector libraries, stacks;
    struct map sources; /* the same, by a file name's string id */
    struct map tids;    /* how many tracks have had each */
    column cells;       /* of the column being written */
    uint64_t origin;    /* the time of the first sample */
    struct buffer text;
    bool out_of_memory;
};

static void writer_deinit(struct writer *writer)
{
    export_tables_deinit(&writer->tables);
    string_table_deinit(&writer->strings);
    vector_deinit(&writer->libraries);
    vector_deinit(&writer->stacks);
    map_deinit(&writer->sources);
    map_deinit(&writer->tids);
    vector_deinit(&writer->cells);
    buffer_deinit(&writer->text);
}

static void add_cell(struct writer *writer, int64_t value)
{
    writer->out_of_memory |= !vector_push(&writer->cells, value);
}

static void add_string_cell(struct writer *writer, const char *text)
{
    add_cell(writer, string_table_intern(&writer->strings, text, strlen(text)));
}

/* Writes the cells that were added. ABSENT stands for the negative ones. */
static void write_column(struct writer *writer, const char *key, const char *absent)
{
    buffer_printf(writer->out, ",\"%s\":[", key);
    for (size_t i = 0; i < writer->cells.count; i++) {
        buffer_append_string(writer->out, i ? "," : "");
        if (writer->cells.items[i] < 0)
            buffer_append_string(writer->out, absent);
        else
            buffer_append_decimal(writer->out, (uint64_t)writer->cells.items[i]);
        output_spill(writer->output);
    }
    buffer_append_byte(writer->out, ']');
    writer->cells.count = 0;
}

static void write_constant_column(struct writer *writer, const char *key, const char *value,
                                  size_t length)
{
    for (size_t i = 0; i < length; i++)
        add_cell(writer, -1);
    write_column(writer, key, value);
}

static void begin_table(struct writer *writer, const char *key, size_t length)
{
    buffer_printf(writer->out, "\n\"%s\":{\"length\":%zu", key, length);
}

static void end_table(struct writer *writer)
{
    buffer_append_string(writer->out, "},");
}

static uint64_t sampling_interval(const struct profile *profile)
{
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct event *event = &profile->events.items[i];
        if (event->frequency)
            return MAX(SECOND / event->frequency, 1);
        if (event->period && string_equal(event->unit, UNIT_NANOSECONDS))
            return event->period;
    }
    return MILLISECOND;
}

static void write_meta(struct writer *writer)
{
    const char *target = profile_attribute(writer->profile, ATTRIBUTE_TARGET);
    struct buffer *out = writer->out;
    buffer_printf(out, "{\"meta\":{\"version\":%d,\"preprocessedProfileVersion\":%d,\"interval\":",
                  GECKO_VERSION, PROCESSED_VERSION);
    decimal_append(out, sampling_interval(writer->profile), MILLISECOND_DIGITS);
    buffer_append_string(out, ",\"startTime\":");
    decimal_append(out, profile_start_date(writer->profile), MILLISECOND_DIGITS);
    text_append_member(writer->out, ",", "product", target ? target : "wick");
    buffer_append_string(out, ",\"importedFrom\":\"wick\",\"processType\":0,\"stackwalk\":1,"
                              "\"symbolicated\":true,\"symbolicationNotSupported\":true,"
                              "\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
                              "\"keepProfileThreadOrder\":true,\"markerSchema\":[],");
    if (writer->tables.tracks.count)
        buffer_append_string(out, "\"initialSelectedThreads\":[0],");
    buffer_append_string(out, "\"categories\":[");
    for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
        buffer_printf(out, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
                      i ? "," : "", categories[i].name, categories[i].color);
    buffer_append_string(out, "]},");
}

static void write_library(struct writer *writer, uint32_t id)
{
    /* A Breakpad id is the build id's first 16 bytes, read as a little-endian GUID, and a zero. */
    static const uint8_t guid_order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    const struct profile *profile = writer->profile;
    const struct module *module = &profile->modules.items[id];
    const char *architecture = profile_attribute(profile, ATTRIBUTE_ARCHITECTURE);
    struct buffer *out = writer->out;
    buffer_append_string(out, "\n{\"breakpadId\":\"");
    for (size_t i = 0; i < ARRAY_SIZE(guid_order); i++)
        buffer_printf(out, "%02X",
                      guid_order[i] < module->build_id_size ? module->build_id[guid_order[i]] : 0);
    struct build_id_text code = format_build_id(module->build_id, module->build_id_size);
    text_append_member(out, "0\",", "codeId", module->build_id_size ? code.text : NULL);
    text_append_member(writer->out, ",", "arch", architecture ? architecture : "");
    text_append_member(writer->out, ",", "name", profile_module_name(profile, id));
    text_append_member(writer->out, ",", "debugName", profile_module_name(profile, id));
    text_append_member(writer->out, ",", "path", profile_string(profile, module->path));
    text_append_member(writer->out, ",", "debugPath", profile_string(profile, module->path));
    buffer_append_byte(out, '}');
}

/* Each library is also the resource with the same index. */
static void write_libraries(struct writer *writer)
{
    buffer_append_string(writer->out, "\n\"libs\":[");
    uint32_t count = 0;
    for (uint32_t id = 1; id < writer->profile->modules.count; id++) {
        if (!writer->tables.module_reached.items[id])
            continue;
        buffer_append_string(writer->out, count ? "," : "");
        writer->libraries.items[id] = ++count;
        write_library(writer, id);
        add_string_cell(writer, profile_module_name(writer->profile, id));
    }
    buffer_append_string(writer->out, "],\n\"shared\":{");
    begin_table(writer, "resourceTable", count);
    write_column(writer, "name", "null");
    write_constant_column(writer, "host", "null", count);
    for (uint32_t i = 0; i < count; i++)
        add_cell(writer, RESOURCE_LIBRARY);
    write_column(writer, "type", "null");
    end_table(writer);
}

static struct error *write_sources(struct writer *writer)
{
    vector_for_each (function, &writer->tables.functions) {
        if (!function->file || map_find(&writer->sources, function->file))
            continue;
        add_string_cell(writer, profile_string(writer->profile, function->file));
        TRY_ALLOC(map_set(&writer->sources, function->file, writer->cells.count));
    }
    size_t count = writer->cells.count;
    begin_table(writer, "sources", count);
    write_column(writer, "filename", "null");
    write_constant_column(writer, "id", "null", count);
    write_constant_column(writer, "startLine", "1", count);
    write_constant_column(writer, "startColumn", "1", count);
    write_constant_column(writer, "sourceMapURL", "null", count);
    write_constant_column(writer, "content", "null", count);
    end_table(writer);
    return NULL;
}

static int64_t library_of(const struct writer *writer, uint32_t module)
{
    return (int64_t)writer->libraries.items[module] - 1;
}

static void write_functions(struct writer *writer)
{
    size_t count = writer->tables.functions.count;
    begin_table(writer, "funcTable", count);
    vector_for_each (function, &writer->tables.functions)
        add_string_cell(writer, exported_function_name(writer->profile, function));
    write_column(writer, "name", "null");
    vector_for_each (function, &writer->tables.functions)
        add_cell(writer, library_of(writer, function->module));
    write_column(writer, "resource", "-1");
    vector_for_each (function, &writer->tables.functions) {
        const uint64_t *source = map_find(&writer->sources, function->file);
        add_cell(writer, source ? (int64_t)*source - 1 : -1);
    }
    write_column(writer, "source", "null");
    write_constant_column(writer, "isJS", "false", count);
    write_constant_column(writer, "relevantForJS", "false", count);
    write_constant_column(writer, "lineNumber", "null", count);
    write_constant_column(writer, "columnNumber", "null", count);
    write_constant_column(writer, "originalLocation", "null", count);
    end_table(writer);
}

static void write_frames(struct writer *writer)
{
    struct export_tables *tables = &writer->tables;
    size_t count = tables->frames.count;
    begin_table(writer, "frameTable", count);
    vector_for_each (frame, &tables->frames)
        add_cell(writer, frame->function);
    write_column(writer, "func", "null");
    vector_for_each (frame, &tables->frames)
        add_cell(writer, library_of(writer, tables->functions.items[frame->function].module));
    write_column(writer, "lib", "-1");
    vector_for_each (frame, &tables->frames)
        add_cell(writer, MIN(frame->depth, UINT8_MAX));
    write_column(writer, "inlineDepth", "null");
    vector_for_each (frame, &tables->frames)
        add_cell(writer, frame->kind);
    write_column(writer, "category", "null");
    vector_for_each (frame, &tables->frames)
        add_cell(writer, frame->line ? (int64_t)frame->line : -1);
    write_column(writer, "line", "null");
    /* The app's addresses count from the image's base, which a file offset does not tell. */
    write_constant_column(writer, "address", "-1", count);
    write_constant_column(writer, "subcategory", "0", count);
    write_constant_column(writer, "nativeSymbol", "null", count);
    write_constant_column(writer, "innerWindowID", "null", count);
    write_constant_column(writer, "column", "null", count);
    write_constant_column(writer, "originalLocation", "null", count);
    end_table(writer);
}

/* A location with inlined functions takes one row for each. */
static void write_stacks(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct frame_range *locations = writer->tables.locations.items;
    const bool *reached = writer->tables.stack_reached.items;
    uint32_t rows = 0;
    for (size_t id = 1; id < profile->stacks.count; id++) {
        if (!reached[id])
            continue;
        struct stack stack = profile->stacks.items[id];
        uint32_t parent = writer->stacks.items[stack.parent];
        for (uint32_t i = 0; i < locations[stack.location].count; i++, parent = rows) {
            rows++;
            add_cell(writer, parent ? rows - parent : 0);
        }
        writer->stacks.items[id] = rows;
    }
    begin_table(writer, "stackTable", rows);
    write_column(writer, "prefixOffset", "null");
    for (size_t id = 1; id < profile->stacks.count; id++) {
        struct frame_range range = locations[profile->stacks.items[id].location];
        for (uint32_t i = 0; reached[id] && i < range.count; i++)
            add_cell(writer, range.first + i);
    }
    write_column(writer, "frame", "null");
    end_table(writer);
}

static void write_strings(struct writer *writer)
{
    buffer_append_string(writer->out,
                         "\n\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],"
                         "\"name\":[],\"functionSize\":[]},\"sourceLocationTable\":{\"length\":0,"
                         "\"source\":[],\"line\":[],\"column\":[]},\n\"stringArray\":[");
    for (uint32_t id = 0; id < string_table_count(&writer->strings); id++) {
        buffer_append_string(writer->out, id ? "," : "");
        text_append_json(writer->out, string_table_text(&writer->strings, id));
        output_spill(writer->output);
    }
    buffer_append_string(writer->out, "]},");
}

/* The app counts time in milliseconds. */
static void append_weight(struct buffer *out, const struct event *event, uint64_t weight)
{
    unsigned scale = event->scale;
    uint64_t unit = nanoseconds_in(event->unit);
    for (; unit && unit < MILLISECOND; unit *= 10)
        scale++;
    decimal_append(out, weight, scale);
    if (unit == SECOND)
        buffer_append_string(out, "e3");
}

/* Samples without times are laid end to end, since the app needs a time for each. */
static void write_samples(struct writer *writer, const struct track *track)
{
    const struct event *event = &writer->profile->events.items[track->event];
    bool is_time = nanoseconds_in(event->unit) != 0;
    bool is_bytes = string_equal(event->unit, UNIT_BYTES);
    struct buffer *out = writer->out;
    begin_table(writer, "samples", track->samples.count);
    text_append_member(writer->out, ",", "weightType",
                       is_time    ? "tracing-ms"
                       : is_bytes ? "bytes"
                                  : "samples");
    for (size_t i = 0; i < track->samples.count; i++)
        add_cell(writer, (int64_t)writer->stacks.items[event->stacks[track->samples.items[i]]] - 1);
    write_column(writer, "stack", "null");
    buffer_append_string(out, ",\"time\":[");
    uint64_t interval = sampling_interval(writer->profile);
    for (size_t i = 0; i < track->samples.count; i++) {
        uint64_t time = event->times[track->samples.items[i]];
        buffer_append_string(out, i ? "," : "");
        decimal_append(out, event->flags & EVENT_TIMED ? time - writer->origin : i * interval,
                       MILLISECOND_DIGITS);
        output_spill(writer->output);
    }
    buffer_append_string(out, "],\"weight\":[");
    for (size_t i = 0; i < track->samples.count; i++) {
        buffer_append_string(out, i ? "," : "");
        append_weight(out, event, event->weights[track->samples.items[i]]);
        output_spill(writer->output);
    }
    buffer_append_byte(out, ']');
    end_table(writer);
}

static struct error *write_track(struct writer *writer, const struct track *track)
{
    const struct thread *thread = &writer->profile->threads.items[track->thread];
    uint64_t *earlier = map_insert(&writer->tids, thread->tid);
    TRY_ALLOC(earlier);
    buffer_append_byte(writer->out, '{');
    write_samples(writer, track);
    /* A task has a track for each event and each name that it had, and the app wants unique ids. */
    buffer_printf(writer->out, "\n\"pid\":\"%u\",\"isMainThread\":%s,\"tid\":\"%u", thread->pid,
                  thread->pid == thread->tid && !*earlier ? "true" : "false", thread->tid);
    if ((*earlier)++)
        buffer_printf(writer->out, ".%u", (unsigned)*earlier);
    buffer_append_byte(writer->out, '"');
    buffer_clear(&writer->text);
    track_append_title(&writer->text, writer->profile, track);
    text_append_member(writer->out, ",", "name", buffer_string(&writer->text));
    append_track_origin(writer->out, writer->profile, track);
    if (thread->process_name)
        text_append_member(writer->out, ",", "processName",
                           profile_string(writer->profile, thread->process_name));
    buffer_append_string(writer->out,
                         ",\"processType\":\"default\",\"processStartupTime\":0,"
                         "\"processShutdownTime\":null,\"registerTime\":0,\"unregisterTime\":null,"
                         "\"pausedRanges\":[],\"markers\":{\"length\":0,\"data\":[],\"name\":[],"
                         "\"startTime\":[],\"endTime\":[],\"phase\":[],\"category\":[]}}");
    return NULL;
}

struct error *write_firefox(const struct profile *profile, struct output *output)
{
    cleanup(writer_deinit) struct writer writer = {profile, output, &output->buffer};
    uint64_t last;
    TRY(export_tables_init(profile, &writer.tables));
    TRY_ALLOC(vector_resize(&writer.libraries, profile->modules.count) &&
              vector_resize(&writer.stacks, profile->stacks.count));
    profile_time_span(profile, &writer.origin, &last);
    write_meta(&writer);
    write_libraries(&writer);
    TRY(write_sources(&writer));
    write_functions(&writer);
    write_frames(&writer);
    write_stacks(&writer);
    write_strings(&writer);
    buffer_append_string(writer.out, "\n\"threads\":[");
    for (size_t i = 0; i < writer.tables.tracks.count; i++) {
        buffer_append_string(writer.out, i ? "," : "");
        TRY(write_track(&writer, &writer.tables.tracks.items[i]));
    }
    buffer_append_string(writer.out, "]}\n");
    TRY_ALLOC(!writer.out_of_memory && !writer.strings.failed && !writer.text.failed);
    return buffer_check(writer.out);
}
