#include "cli/record/closing.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/record/summary.h"

/* Someone who asks why a program hangs gets an empty graph from the default event. */
static void say_if_idle(const struct ending *ending)
{
    const struct profile *profile = ending->profile;
    const struct event *event = profile->events.items;
    if (profile->events.count == 1 && string_equal(event->name, "cpu") &&
        !ending->summary->events[0].samples && !event->lost && event->cpu_time < 10 * MILLISECOND &&
        profile->end_time > profile->start_time + 500 * MILLISECOND)
        say("no sample was taken, since the target hardly ran; -e wall shows where it waits");
}

/* With --rotate, only the last files can still be judged, and they may cover a mere moment. */
static void say_if_outputs_are_empty(const struct ending *ending)
{
    const struct record_options *options = ending->options;
    for (size_t i = 0; i < options->output_count; i++)
        if (!exporter_is_native(options->outputs[i].exporter))
            say_if_filtered_empty(ending->profile, &options->export.view,
                                  options->rotate ? "the last numbered file"
                                                  : options->outputs[i].path);
}

static void append_cause(const struct ending *ending, struct buffer *line)
{
    const char *trigger = ending->options->capture.trigger;
    if (trigger)
        buffer_printf(line, "%s %s; ", trigger, ending->triggered ? "fired" : "did not fire");
    if (!ending->triggered && ending->summary->target_ended)
        buffer_append_string(line, "the target has exited; ");
    if (ending->failed && ending->summary->command_stopped)
        buffer_append_string(line, "the command was stopped; ");
}

static void append_destination(const struct ending *ending, struct buffer *line)
{
    const struct record_options *options = ending->options;
    const struct record_summary *summary = ending->summary;
    size_t written = summary->files.count;
    if ((ending->failed && !written) || !options->output_count)
        return;
    if (options->rotate) {
        buffer_printf(line, "; wrote %zu numbered file%s beside %s", written,
                      written == 1 ? "" : "s", options->outputs[0].path);
        if (summary->files_gone)
            buffer_printf(line, ", and %zu more that %s no longer there", summary->files_gone,
                          summary->files_gone == 1 ? "is" : "are");
    } else if (ending->failed) {
        buffer_printf(line, "; completed %zu other file%s", written, written == 1 ? "" : "s");
    } else {
        for (size_t i = 0; i < written; i++)
            buffer_printf(line, "%s%s", i ? ", " : "; wrote ", summary->files.items[i]);
    }
}

/* An event that counts blocks has the samples of the one that counts their bytes. */
static void append_events(const struct ending *ending, struct buffer *line)
{
    const struct profile *profile = ending->profile;
    size_t count = 0, written = 0;
    vector_for_each (event, &profile->events)
        count += !string_equal(event->unit, UNIT_BLOCKS);
    vector_for_each (event, &profile->events) {
        const struct quality *quality = &ending->summary->events[event - profile->events.items];
        if (string_equal(event->unit, UNIT_BLOCKS))
            continue;
        if (count > 1)
            buffer_printf(line, "%s%s: ", written++ ? "; " : "", event->name);
        /* Of rotated files, only the last is still known. */
        if (event->flags & EVENT_CURVE && !ending->options->rotate)
            buffer_printf(line, "a peak of %s, ", format_bytes((double)event_amount(event)).text);
        else if (!(event->flags & EVENT_CURVE))
            buffer_printf(line, "%s, ",
                          format_weight((double)quality->samples, UNIT_SAMPLES, 0).text);
        append_trust(line, event, quality);
    }
}

void say_closing_summary(const struct ending *ending)
{
    const struct profile *profile = ending->profile;
    cleanup_buffer struct buffer line = {0}, printable = {0};
    append_cause(ending, &line);
    append_events(ending, &line);
    const char *backend = backend_title(profile_attribute(profile, ATTRIBUTE_BACKEND));
    if (backend)
        buffer_printf(&line, " (%s)", backend);
    append_destination(ending, &line);
    text_append_printable(&printable, buffer_string(&line));
    say("%s", buffer_string(&printable));
}

void say_closing_lines(const struct ending *ending)
{
    say_problems(ending->profile);
    say_if_idle(ending);
    if (!ending->failed)
        say_if_outputs_are_empty(ending);
    say_closing_summary(ending);
}
