#include "agent/agent.h"

#include "base/clock.h"
#include "cli/record/closing.h"
#include "cli/record/record_flags.h"
#include "cli/record/recording.h"
#include "cli/record/signals.h"

#include <malloc.h>

#define DEFAULT_INTERVAL (15 * SECOND)
#define SHORTEST_INTERVAL (100 * MILLISECOND)
/* An interval is dated by its start, and Pyroscope refuses what is an hour old. */
#define LONGEST_INTERVAL (SECOND * 30 * 60)

enum { DEFAULT_SPOOL_SIZE = 128 << 20, SMALLEST_SPOOL_SIZE = 4 << 10 };

static const struct option_group agent_option_group = {
    "Sending",
    (const struct option_row[]){
        {"push", 0, "URL", "the server's base, such as http://localhost:4040"},
        {"protocol", 0, "PROTOCOL", "how to talk to it (default: pyroscope)", "pyroscope|otlp"},
        {"every", 0, "TIME", "the length of an interval (default: 15s)"},
        {"label", 0, "KEY=VALUE", "a label for every series", .repeatable = true},
        {"header-file", 0, "FILE", "HTTP headers, such as credentials, one to a line"},
        {"spool", 0, "DIR", "where unsent profiles wait (default: in ~/.local/state/wick)"},
        {"spool-size", 0, "SIZE", "past this, the oldest are dropped (default: 128M)"},
        {"inline", 0, NULL, "read DWARF for inlined frames and lines, at some cost"},
        {0},
    },
};

struct run {
    struct console console;
    struct view_flags view;
    struct record_flags flags;
    struct agent_options options;
    struct agent *agent;
    struct session *session;
    const struct record_summary *summary;
};

static void run_deinit(struct run *run)
{
    release_signals();
    session_destroy(run->session);
    agent_destroy(run->agent);
    user_labels_deinit(&run->options.labels);
    record_flags_deinit(&run->flags);
    view_flags_deinit(&run->view);
    console_deinit(&run->console);
}

static struct error *refuse_unfit_options(const struct invocation *invocation)
{
    static const char *const unfit[][2] = {
        {"rotate", "--every sets the length of an interval"},
        {"window", "--every sets the length of an interval"},
        {"from", "every interval is sent whole"},
        {"to", "every interval is sent whole"},
        {"event", "-e chooses the events"},
        {"weight", "a server expects each event in its own unit"},
        {"annotate", "a server shows plain names"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(unfit); i++)
        if (option_given(invocation, unfit[i][0]))
            return error_create(ERROR_USAGE, "--%s is not for the agent: %s", unfit[i][0],
                                unfit[i][1]);
    return NULL;
}

static struct error *read_agent_options(struct run *run, const struct invocation *invocation)
{
    struct agent_options *options = &run->options;
    options->sender = (struct sender_options){
        option_value(invocation, "push"), option_value(invocation, "header-file"),
        option_value(invocation, "spool"), DEFAULT_SPOOL_SIZE, &run->console.reporter};
    if (!options->sender.url)
        return error_create(ERROR_USAGE, "name the server, as in --push http://localhost:4040");
    TRY(option_size(invocation, "spool-size", &options->sender.spool_size));
    if (options->sender.spool_size < SMALLEST_SPOOL_SIZE)
        return error_create(ERROR_USAGE, "--spool-size must be at least 4k");
    options->protocol = protocol_named(option_value(invocation, "protocol") ?: "pyroscope");
    options->view = run->view.export.view;
    cleanup_vector string_vector labels = {0};
    TRY(option_values(invocation, "label", &labels));
    vector_for_each (label, &labels)
        TRY(user_labels_add(&options->labels, *label));
    return NULL;
}

static struct error *prepare(struct run *run, const struct invocation *invocation)
{
    struct record_options *options = &run->flags.options;
    struct capture_options *capture = &options->capture;
    TRY(refuse_unfit_options(invocation));
    TRY(view_flags_init(&run->view, invocation, &run->console));
    TRY(record_flags_init(&run->flags, invocation, &run->view, false));
    if (capture->command_output)
        return error_create(ERROR_USAGE, "each interval is a file of its own; give -o a name");
    if (run->view.export.view.group == GROUP_CPU &&
        (records_event(capture, "heap") || records_event(capture, "leaks")))
        return error_create(ERROR_USAGE, "held blocks belong to no CPU; choose another --group");
    options->rotate = DEFAULT_INTERVAL;
    TRY(option_duration(invocation, "every", &options->rotate));
    if (options->rotate < SHORTEST_INTERVAL || options->rotate > LONGEST_INTERVAL)
        return error_create(ERROR_USAGE, "--every must be from 100ms to 30m");
    TRY(read_agent_options(run, invocation));
    capture->all |= !capture->command && !names_target(invocation);
    if (!capture->frequency && !capture->period)
        capture->frequency = AGENT_FREQUENCY;
    TRY(option_refuse_both(invocation, "inline", "no-inline"));
    /* Reading it again and again, as programs come and go, would cost more than all the rest. */
    capture->symbols.no_inline = !option_given(invocation, "inline");
    capture->symbols.bounded_memory = true;
    capture->symbols.for_server = !options->output_count;
    /* Intervals of ever new sizes would leave each thread's heap full of holes. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    TRY(agent_create(&run->options, &run->agent));
    options->sink = agent_sink(run->agent);
    return NULL;
}

static void say_totals(const struct sender_totals *totals)
{
    cleanup_buffer struct buffer line = {0};
    buffer_printf(&line, "sent %s profile%s (%s)", format_count(totals->sent).text,
                  totals->sent == 1 ? "" : "s", format_bytes((double)totals->sent_bytes).text);
    if (totals->refused)
        buffer_printf(&line, "; the server refused %s", format_count(totals->refused).text);
    if (totals->dropped)
        buffer_printf(&line, "; the spool dropped %s, of %s interval%s",
                      format_count(totals->dropped).text,
                      format_count(totals->dropped_intervals).text,
                      totals->dropped_intervals == 1 ? "" : "s");
    if (totals->waiting)
        buffer_printf(&line, "; %s left in the spool %s, for the next start",
                      format_count(totals->waiting).text, totals->spool);
    say("%s", buffer_string(&line));
}

static struct error *record_and_send(struct run *run)
{
    const struct record_options *options = &run->flags.options;
    struct sender *sender = agent_sender(run->agent);
    TRY(record_with_signals(options, &run->session));
    TRY(sender_start(sender));
    if (!options->capture.command)
        say("recording, and sending to %s every %s", run->options.sender.url,
            format_duration((double)options->rotate).text);
    cleanup_profile struct profile *last = NULL;
    struct error *error = session_wait(run->session, &last, &run->summary);
    /* All is in the spool now, so a further signal may end wick at once. */
    release_signals();
    say_closing_summary(&(struct ending){options, run->summary, last,
                                         session_status(run->session).triggered, error != NULL});
    struct sender_totals totals = sender_finish(sender);
    say_totals(&totals);
    return error;
}

static int run_agent(const struct invocation *invocation)
{
    cleanup(run_deinit) struct run run = {0};
    console_init(&run.console);
    struct error *error = prepare(&run, invocation) ?: record_and_send(&run);
    return recording_status(invocation, error, run.summary);
}

const struct command agent_command = {
    .name = "agent",
    .operands = "[--] [COMMAND...]",
    .summary = "Record all the time, and send the profiles to a server.",
    .description =
        "Records the whole system, or a target, until it is stopped or the target ends. Each "
        "interval goes to Pyroscope or an OpenTelemetry collector, as one series for each event "
        "and service. What can't be sent waits in the spool, also for the next start. It needs "
        "curl.\n\n"
        "Without -F it takes 19 samples a second. The view options choose the stacks and frames "
        "to send, and -o keeps each interval in a numbered file as well.",
    .examples =
        {
            {"wick agent --push http://localhost:4040", "The whole system, to Pyroscope."},
            {"wick agent --push http://localhost:4318 --protocol otlp --label env=test -- ./server",
             "One program, to a collector."},
        },
    .groups = {&agent_option_group, &record_option_group, &view_option_group, &symbol_option_group},
    .first_operand_ends_options = true,
    .run = run_agent,
};
