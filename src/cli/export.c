#include "cli/view_flags.h"
#include "model/difference.h"
#include "query/view.h"

static struct error *export(const struct invocation *invocation)
{
    cleanup_console struct console console;
    cleanup_view_flags struct view_flags flags = {0};
    console_init(&console);
    TRY(view_flags_init(&flags, invocation, &console));

    const char *path = option_value(invocation, "output");
    const struct exporter *exporter;
    cleanup_output struct output output = {0};
    TRY(exporter_choose(option_value(invocation, "format"), path, &exporter));
    TRY(export_open(exporter, path, &output));

    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(load_inputs(&flags, invocation->operands.items, invocation->operands.count, &profile));
    bool is_difference = profile_find_difference(profile, flags.export.view.event);
    if (exporter->write_query && !exporter->queries_every_event && !is_difference)
        say_event_choice(profile, flags.export.view.event);
    output.reporter = isatty(output.fd) ? NULL : &console.reporter;
    flags.export.reporter = &console.reporter;
    TRY(export_profile(exporter, profile, &flags.export, &output));
    if (is_difference && !profile->differential)
        return NULL;
    size_t event;
    TRY(view_find_event(profile, flags.export.view.event, &event));
    if (!profile->events.items[event].count)
        say("the event %s has no samples", profile->events.items[event].name);
    say_if_filtered_empty(profile, &flags.export.view, output.name);
    return NULL;
}

static int run(const struct invocation *invocation)
{
    return exit_status_of(export(invocation));
}

static const struct option_group options = {
    "Output",
    (const struct option_row[]){
        {"output", 'o', "FILE", "where to write (default: standard output)"},
        {"format", 'f', "FORMAT", "what to write (default: by the ending, else folded)",
         OUTPUT_FORMATS},
        {0},
    },
};

const struct command export_command = {
    .name = "export",
    .operands = "FILE...",
    .summary = "Convert profiles, or draw them as SVG or HTML.",
    .description =
        "Converts a profile of any format that wick reads; several inputs are merged. The ending "
        "of the output tells its format: .wick, .folded, .svg, .html, .pb.gz (pprof), "
        ".speedscope.json or .firefox.json. A file that is already there is replaced only by a "
        "complete new one.",
    .examples =
        {
            {"wick export profile.wick -o flame.svg", "Draw a flame graph."},
            {"wick export perf.data -f folded --annotate",
             "Folded stacks, with kernel frames marked."},
            {"wick export a.wick b.wick -o both.pb.gz", "Merge two recordings for pprof."},
            {"wick export profile.wick --from 2s --to 3s -o second.html",
             "One second, as a web page."},
        },
    .groups = {&options, &view_option_group, &side_option_group, &picture_option_group,
               &input_option_group, &symbol_option_group},
    .run = run,
};
