#include "base/clock.h"
#include "base/text.h"
#include "cli/record/summary.h"
#include "cli/remedies.h"
#include "cli/view_flags.h"
#include "query/table/waiting.h"

#include <inttypes.h>

static struct error *append_json_event(const struct profile *profile, const struct event *event,
                                       struct buffer *text)
{
    struct quality quality;
    TRY(measure_quality(profile, event, &quality));
    text_append_member(text, "\n  {", "name", event->name);
    text_append_member(text, ", ", "unit", event->unit);
    buffer_printf(text, ", \"samples\": %" PRIu64 ", \"weight\": ", quality.samples);
    decimal_append(text, event_amount(event), event->scale);
    if (event->flags & EVENT_CURVE)
        append_json_peak(text, event_amount(event), peak_in_profile(profile, event).time);
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"lost", event->lost},
        {"complete", quality.complete},
        {"derived", quality.derived},
        {"throttled", event->throttled},
        {"frames", quality.frames},
        {"named_frames", quality.named_frames},
        {"frequency", event->frequency},
        {"cpu_time_ns", event->cpu_time},
        {"sampled_time_ns", event->sampled_time},
    };
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        buffer_printf(text, ", \"%s\": %" PRIu64, counts[i].key, counts[i].value);
    buffer_append_byte(text, '}');
    return NULL;
}

static void append_json_problem(struct buffer *text, bool first, const char *what, const char *fix)
{
    text_append_member(text, first ? "\n  {" : ",\n  {", "what", what);
    text_append_member(text, ", ", "fix", fix);
    buffer_append_byte(text, '}');
}

static struct error *append_json(const struct profile *profile, struct buffer *text)
{
    static const char *const attributes[] = {ATTRIBUTE_BACKEND, ATTRIBUTE_TARGET,
                                             ATTRIBUTE_ARCHITECTURE, ATTRIBUTE_KERNEL,
                                             ATTRIBUTE_RUNTIMES};
    text_append_member(text, "{", "format", profile->format);
    for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
        text_append_member(text, ", ", attributes[i], profile_attribute(profile, attributes[i]));
    buffer_printf(text, ", \"duration_ns\": %" PRIu64 ", \"truncated\": %s,\n \"events\": [",
                  profile_duration(profile), profile->truncated ? "true" : "false");
    vector_for_each (event, &profile->events) {
        buffer_append_string(text, event == profile->events.items ? "" : ",");
        TRY(append_json_event(profile, event, text));
    }
    buffer_append_string(text, "],\n \"problems\": [");
    if (profile->truncated)
        append_json_problem(text, true, TRUNCATED_WHAT, TRUNCATED_FIX);
    vector_for_each (problem, &profile->problems)
        append_json_problem(
            text, problem == profile->problems.items && !profile->truncated,
            profile_string(profile, problem->what),
            remedy_worded(command_line_wording, profile_string(profile, problem->fix)));
    buffer_append_string(text, "]}\n");
    return NULL;
}

static void append_row(struct buffer *text, const char *label, const char *value)
{
    if (!value || !*value)
        return;
    buffer_printf(text, "%-10s", label);
    text_append_printable(text, value);
    buffer_append_byte(text, '\n');
}

static void append_start(const struct profile *profile, struct buffer *text)
{
    time_t seconds = (time_t)(profile_start_date(profile) / SECOND);
    struct tm parts;
    char date[64];
    if (seconds && gmtime_r(&seconds, &parts) && strftime(date, sizeof(date), "%F %T UTC", &parts))
        append_row(text, "Started", date);
}

static struct error *append_tasks(const struct profile *profile, struct buffer *text)
{
    cleanup(map_deinit) struct map processes = {0}, threads = {0};
    cleanup_free bool *sampled = calloc(profile->threads.count, sizeof(*sampled));
    TRY_ALLOC(sampled);
    vector_for_each (event, &profile->events)
        for (size_t i = 0; i < event->count; i++)
            sampled[event->threads[i]] = true;
    cleanup_buffer struct buffer commands = {0};
    for (size_t id = 1; id < profile->threads.count; id++) {
        const struct thread *thread = &profile->threads.items[id];
        if (!sampled[id] || (!thread->pid && !thread->tid))
            continue;
        size_t known = processes.count;
        TRY_ALLOC(map_insert(&processes, thread->pid) && map_insert(&threads, thread->tid));
        if (processes.count > known)
            append_row(&commands, "Command", profile_string(profile, thread->command_line));
    }
    if (threads.count)
        buffer_printf(text, "%-10s%zu %s in %zu %s\n", "Tasks", threads.count,
                      threads.count == 1 ? "thread" : "threads", processes.count,
                      processes.count == 1 ? "process" : "processes");
    buffer_append(text, commands.data, commands.length);
    return NULL;
}

static struct error *append_event(const struct profile *profile, const struct event *event,
                                  struct buffer *text)
{
    struct quality quality;
    cleanup_buffer struct buffer line = {0};
    TRY(measure_quality(profile, event, &quality));
    buffer_printf(&line, "%s: %s", event->name,
                  format_weight((double)event_amount(event), event->unit, event->scale).text);
    bool aggregated = event->flags & EVENT_AGGREGATED;
    if (event->flags & EVENT_CURVE)
        append_peak_time(&line, peak_in_profile(profile, event).time);
    else if (aggregated || !string_equal(event->unit, UNIT_SAMPLES) || event->total != event->count)
        buffer_printf(&line, " in %s %s%s", format_count(event->count).text,
                      aggregated ? "record" : "sample", event->count == 1 ? "" : "s");
    if (event->frequency)
        buffer_printf(&line, " at %u Hz", event->frequency);
    append_row(text, "Event", buffer_string(&line));
    buffer_clear(&line);
    append_trust(&line, event, &quality);
    append_row(text, "", buffer_string(&line));
    buffer_clear(&line);
    if (quality.derived)
        buffer_printf(&line, "%s of the stacks (%s) rest on rows derived from instructions",
                      format_share((double)quality.derived, (double)quality.samples).text,
                      format_count(quality.derived).text);
    append_row(text, "", buffer_string(&line));
    buffer_clear(&line);
    TRY(describe_waiting(profile, event, &line));
    append_row(text, "", buffer_string(&line));
    return NULL;
}

static void append_problem(struct buffer *text, const char *what, const char *fix)
{
    append_row(text, "Problem", what);
    append_row(text, "  remedy", fix);
}

static struct error *append_text(const struct profile *profile, struct buffer *text)
{
    append_row(text, "Format", profile->format);
    append_row(text, "Back end", backend_title(profile_attribute(profile, ATTRIBUTE_BACKEND)));
    append_row(text, "Target", profile_attribute(profile, ATTRIBUTE_TARGET));
    append_row(text, "Machine", profile_attribute(profile, ATTRIBUTE_ARCHITECTURE));
    append_row(text, "Kernel", profile_attribute(profile, ATTRIBUTE_KERNEL));
    append_row(text, "Runtimes", profile_attribute(profile, ATTRIBUTE_RUNTIMES));
    append_start(profile, text);
    uint64_t duration = profile_duration(profile);
    append_row(text, "Duration", duration ? format_duration((double)duration).text : NULL);
    TRY(append_tasks(profile, text));
    vector_for_each (event, &profile->events)
        TRY(append_event(profile, event, text));
    if (profile->truncated)
        append_problem(text, TRUNCATED_WHAT, TRUNCATED_FIX);
    vector_for_each (problem, &profile->problems)
        append_problem(text, profile_string(profile, problem->what),
                       remedy_worded(command_line_wording, profile_string(profile, problem->fix)));
    return NULL;
}

static struct error *info(const struct invocation *invocation)
{
    cleanup_console struct console console;
    cleanup_view_flags struct view_flags flags = {0};
    console_init(&console);
    TRY(view_flags_init(&flags, invocation, &console));
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(load_inputs_quietly(&flags, invocation->operands.items, invocation->operands.count,
                            &profile));
    cleanup_buffer struct buffer text = {0};
    TRY((option_given(invocation, "json") ? append_json : append_text)(profile, &text));
    return print_result(&text);
}

static int run(const struct invocation *invocation)
{
    return exit_status_of(info(invocation));
}

static const struct option_group options = {
    "Output",
    (const struct option_row[]){{"json", 0, NULL, "print one JSON object"}, {0}},
};

const struct command info_command = {
    .name = "info",
    .operands = "FILE",
    .summary = "Say what a profile holds, and how far it can be trusted.",
    .description =
        "Says what a profile of any format holds: its events, the shares of whole stacks "
        "and of named frames, lost samples, and each shortfall with its remedy.",
    .examples =
        {
            {"wick info profile.wick", "Is this recording sound?"},
            {"wick info perf.data --json", "The same facts, for a script."},
        },
    .groups = {&options, &input_option_group, &symbol_option_group},
    .run = run,
};
