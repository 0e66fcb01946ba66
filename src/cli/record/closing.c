#include "cli/record/closing.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/record/summary.h"

#include <errno.h>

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
    size_t written = ending->summary->files_written;
    if (ending->failed && !written)
        return;
    if (options->rotate) {
        buffer_printf(line, "; wrote %zu numbered file%s beside %s", written,
                      written == 1 ? "" : "s", options->outputs[0].path);
    } else if (ending->failed) {
        buffer_printf(line, "; completed %zu other file%s", written, written == 1 ? "" : "s");
    } else {
        for (size_t i = 0; i < options->output_count; i++) {
            const char *path = options->outputs[i].path;
            buffer_printf(line, "%s%s", i ? ", " : "; wrote ",
                          string_equal(path, "-") ? "standard output" : path);
        }
    }
}

void say_closing_lines(const struct ending *ending)
{
    const struct profile *profile = ending->profile;
    cleanup_buffer struct buffer line = {0}, printable = {0};
    say_problems(profile);
    say_if_idle(ending);
    if (!ending->failed)
        say_if_outputs_are_empty(ending);
    append_cause(ending, &line);
    for (size_t i = 0; i < profile->events.count; i++) {
        const struct quality *quality = &ending->summary->events[i];
        if (profile->events.count > 1)
            buffer_printf(&line, "%s%s: ", i ? "; " : "", profile->events.items[i].name);
        buffer_printf(&line, "%s, ", format_weight((double)quality->samples, UNIT_SAMPLES, 0).text);
        append_trust(&line, &profile->events.items[i], quality);
    }
    const char *backend = backend_title(profile_attribute(profile, ATTRIBUTE_BACKEND));
    if (backend)
        buffer_printf(&line, " (%s)", backend);
    append_destination(ending, &line);
    text_append_printable(&printable, buffer_string(&line));
    say("%s", buffer_string(&printable));
}

static bool write_recording(const struct profile *profile, const char *path)
{
    const struct exporter *exporter = exporter_named("wick");
    cleanup_output struct output output = {0};
    cleanup(error_destroy_pointer) struct error *error = export_open(exporter, path, &output);
    if (!error)
        error = export_profile(exporter, profile, &(struct export_options){0}, &output);
    return !error;
}

static char *folder_of_first_file(const struct record_options *options)
{
    for (size_t i = 0; i < options->output_count; i++) {
        const char *path = options->outputs[i].path, *base = path_base(path);
        if (!string_equal(path, "-") && !starts_with(path, "/dev/"))
            return base > path ? strndup(path, (size_t)(base - path) - 1) : strdup(".");
    }
    return NULL;
}

struct error *rescue_samples(const struct ending *ending, struct error *failure)
{
    const struct record_options *options = ending->options;
    /* Whoever closes a pipe wants no more. Numbered files hold other times than the last. */
    if (!options->output_count || failure->number == EPIPE ||
        (ending->summary->files_written && !options->rotate))
        return failure;
    uint64_t count = 0;
    bool part = false;
    vector_for_each (event, &ending->profile->events) {
        count += event->count;
        part |= event->expired != 0;
        if (event->expired)
            event->cpu_time = event->sampled_time = 0;
    }
    /* /tmp is often on the disk that has just filled up. A recording is smaller than a picture. */
    cleanup_free char *beside = folder_of_first_file(options);
    const char *folders[] = {getenv("TMPDIR") ?: "/tmp", "/dev/shm", beside};
    for (size_t i = 0; count && i < ARRAY_SIZE(folders) && folders[i]; i++) {
        cleanup_free char *path =
            string_printf("%s/wick-%lld-%d.wick", folders[i], (long long)time(NULL), getpid());
        if (path && write_recording(ending->profile, path))
            return error_add_remedy(failure, "%s is saved in %s",
                                    part ? "the recording's last part" : "the whole recording",
                                    path);
    }
    return failure;
}
