#include "cli/bench/bench_flags.h"

static int run(const struct invocation *invocation)
{
    cleanup_bench_flags struct bench_flags flags = {0};
    cleanup_bench_results struct bench_results results = {0};
    struct error *error = bench_flags_init(&flags, invocation, BENCH_RUN);
    if (!error && flags.revision_count > 1)
        error =
            error_create(ERROR_USAGE, "name at most one commit; a command to time goes after --");
    if (!error)
        error =
            bench_run(&flags.options, flags.revision_count ? flags.revisions[0] : NULL, &results);
    return error ? exit_status_of(error) : bench_conclude(&flags, invocation, &results);
}

static const struct option_group options = {
    "Output",
    (const struct option_row[]){
        {"output", 'o', "FILE", "write the profile, in any format of `wick export`",
         .repeatable = true},
        {"open", 0, NULL, "show the profile in the viewer"},
        {0},
    },
};

const struct command bench_run_command = {
    .name = "bench run",
    .operands = "[COMMIT] [-- CMD...]",
    .summary = "Build, time and profile the working tree.",
    .description = "Builds the working tree, or COMMIT, in a checkout of its own, times each "
                   "benchmark of wick.json there, and profiles it in further runs.",
    .examples =
        {
            {"wick bench run", "Every benchmark of wick.json."},
            {"wick bench run --bench parse -o parse.svg", "One of them, with its flame graph."},
        },
    .groups = {&bench_option_group, &options},
    .run = run,
};
